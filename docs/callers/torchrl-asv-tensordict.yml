# Copy to .github/workflows of tensordict, and replace OWNER.
name: torchrl-asv
on: pull_request
permissions:
  contents: read
concurrency:
  group: torchrl-asv-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  compare:
    uses: OWNER/torchrl-asv/.github/workflows/compare.yml@main
    with:
      suite: OWNER/torchrl-asv
      torchrl-repository: pytorch/rl
      tensordict-repository: ${{ github.repository }}
      # The pull request as it would be merged, against the branch that it is merged into.
      tensordict: ${{ github.sha }}
      base-tensordict: ${{ github.sha }}^
