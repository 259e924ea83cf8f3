# Runs a pull request's code, so it never holds a write token. Call it `on: pull_request`.
name: Compare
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
      shards:
        type: number
        default: 4
      set:
        description: affected, core, compiled, extended, extended-eager or all
        type: string
        default: affected
      device:
        description: cpu or cuda
        type: string
        default: cpu
      runner:
        description: The label of the machines that measure
        type: string
        default: ubuntu-latest
      tensordict:
        description: A version of tensordict, or a revision of `tensordict-repository`, for head
        type: string
        default: ""
      base-tensordict:
        description: The same for base. Without it, base has head's
        type: string
        default: ""
      tensordict-repository:
        description: As owner/name. With it, the two inputs above are its revisions
        type: string
        default: ""
      torchrl-repository:
        description: As owner/name, for a pull request elsewhere. Both sides get its default branch
        type: string
        default: ""
      torch-index-url:
        description: A further package index, for another build of torch
        type: string
        default: ""
permissions:
  contents: read
jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      suite: ${{ steps.plan.outputs.suite }}
      shards: ${{ steps.plan.outputs.shards }}
      # Shards start at different times, so each name that may move becomes one commit here.
      torchrl: ${{ steps.torchrl.outputs.commit || github.event.pull_request.head.sha }}
      tensordict: ${{ steps.tensordict.outputs.head || inputs.tensordict }}
      base-tensordict: ${{ steps.tensordict.outputs.base || inputs.base-tensordict }}
    steps:
      - uses: actions/checkout@v6
        with:
          repository: ${{ inputs.suite }}
          ref: ${{ inputs.suite-ref }}
          persist-credentials: false
      - id: plan
        run: ci/plan-shards.sh "$SHARDS" >> "$GITHUB_OUTPUT"
        env:
          SHARDS: ${{ inputs.shards }}
      - id: torchrl
        if: inputs.torchrl-repository != ''
        uses: actions/checkout@v6
        with:
          repository: ${{ inputs.torchrl-repository }}
          path: rl
          persist-credentials: false
      - if: inputs.tensordict-repository != ''
        uses: actions/checkout@v6
        with:
          repository: ${{ inputs.tensordict-repository }}
          ref: ${{ inputs.torchrl-repository && github.sha || '' }}
          path: td
          fetch-depth: ${{ github.event.repository.private && '0' || '1' }}
          persist-credentials: false
      - id: tensordict
        if: inputs.tensordict-repository != ''
        run: ci/deepen.sh td && ci/pin-revisions.sh td "$BASE" "$HEAD" >> "$GITHUB_OUTPUT"
        env:
          BASE: ${{ inputs.base-tensordict }}
          HEAD: ${{ inputs.tensordict }}

  shard:
    needs: plan
    runs-on: ${{ inputs.runner }}
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    env:
      TORCHRL_REPO: rl
      TORCHRL_ASV_SET: ${{ inputs.set }}
      TORCHRL_ASV_DEVICE: ${{ inputs.device }}
      TORCHRL_ASV_TENSORDICT: ${{ inputs.tensordict && inputs.tensordict-repository && 'td@' || '' }}${{ needs.plan.outputs.tensordict }}
      TORCHRL_ASV_BASE_TENSORDICT: ${{ inputs.base-tensordict && inputs.tensordict-repository && 'td@' || '' }}${{ needs.plan.outputs.base-tensordict }}
      PIP_EXTRA_INDEX_URL: ${{ inputs.torch-index-url }}
      BUILDS: torchrl-asv-builds-${{ inputs.device }}
    steps:
      - uses: actions/checkout@v6
        with:
          repository: ${{ inputs.suite }}
          ref: ${{ needs.plan.outputs.suite }}
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          repository: ${{ inputs.torchrl-repository || github.repository }}
          ref: ${{ needs.plan.outputs.torchrl }}
          path: rl
          # ci/deepen.sh has no token, so it cannot read a private repository.
          fetch-depth: ${{ github.event.repository.private && '0' || '1' }}
          persist-credentials: false
      - run: ci/deepen.sh rl
      - if: inputs.tensordict-repository != ''
        uses: actions/checkout@v6
        with:
          repository: ${{ inputs.tensordict-repository }}
          ref: ${{ inputs.torchrl-repository && github.sha || '' }}
          path: td
          fetch-depth: ${{ github.event.repository.private && '0' || '1' }}
          persist-credentials: false
      - if: inputs.tensordict-repository != ''
        run: ci/deepen.sh td
      - uses: ./.github/actions/setup
        with:
          builds: ${{ env.BUILDS }}
          cpu-torch: ${{ inputs.device == 'cpu' && inputs.torch-index-url == '' }}
      - run: ci/shard.sh "$SHARD" "$BASE" "$HEAD" shards
        env:
          SHARD: ${{ matrix.shard }}/${{ inputs.shards }}
          BASE: ${{ inputs.torchrl-repository && needs.plan.outputs.torchrl || github.event.pull_request.base.sha }}
          HEAD: ${{ needs.plan.outputs.torchrl }}
      - uses: actions/upload-artifact@v6
        with:
          name: torchrl-asv-shard-${{ matrix.shard }}
          path: shards
          overwrite: true
      - if: matrix.shard == 1
        uses: actions/cache/save@v5
        with:
          path: .asv/cache/entries
          key: ${{ env.BUILDS }}-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}-${{ github.run_attempt }}

  verdict:
    needs: [plan, shard]
    # A skipped job would count as a passed check.
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          repository: ${{ inputs.suite }}
          ref: ${{ needs.plan.outputs.suite || inputs.suite-ref }}
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v6
        with:
          pattern: torchrl-asv-shard-*
          merge-multiple: true
          path: shards
      - run: ci/summarized.sh torchrl-asv merge shards
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: torchrl-asv-report
          path: .asv/reports/latest.*
          include-hidden-files: true
          overwrite: true
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: torchrl-asv-profiles
          path: shards/profiles
          if-no-files-found: ignore
          overwrite: true
