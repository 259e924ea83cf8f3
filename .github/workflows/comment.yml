# Holds a write token, so it runs none of the pull request's code and restores no cache.
# Call it `on: workflow_run`, after the workflow that calls compare.yml.
name: Comment
on:
  workflow_call:
    inputs:
      suite:
        description: The repository of torchrl-asv, as owner/name
        type: string
        required: true
      suite-ref:
        type: string
        default: main
permissions:
  actions: read
  contents: read
  pull-requests: write
jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request'
      && github.event.workflow_run.conclusion != 'skipped'
      && github.event.workflow_run.conclusion != 'cancelled'
      && github.event.workflow_run.conclusion != 'action_required'
    runs-on: ubuntu-latest
    timeout-minutes: 90 # a rate limit can last an hour
    concurrency: torchrl-asv-comment-${{ github.event.workflow_run.workflow_id }}-${{ github.event.workflow_run.head_sha }}
    steps:
      - uses: actions/checkout@v6
        with:
          repository: ${{ inputs.suite }}
          ref: ${{ inputs.suite-ref }}
          persist-credentials: false
      - uses: ./.github/actions/setup
      # Outside the checkout, where its files can replace none of ours.
      - uses: actions/download-artifact@v6
        continue-on-error: true # the next step reports a missing report, and fails
        with:
          name: torchrl-asv-report
          path: ${{ runner.temp }}/report
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - run: torchrl-asv comment "$RUNNER_TEMP/report/latest.json"
        env:
          GITHUB_TOKEN: ${{ github.token }}
