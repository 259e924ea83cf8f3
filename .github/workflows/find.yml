name: Find a commit
on:
  workflow_dispatch:
    inputs:
      range:
        description: GOOD..BAD
        required: true
      case:
        description: A case, a family or an upstream id
        required: true
      invert:
        description: Find an improvement
        type: boolean
permissions:
  contents: read
jobs:
  find:
    runs-on: ${{ vars.BENCHMARK_RUNNER || 'ubuntu-latest' }}
    env:
      TORCHRL_REPO: ${{ vars.TORCHRL_REPO }}
      TORCHRL_ASV_DEVICE: ${{ vars.TORCHRL_ASV_DEVICE }}
      PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_INDEX_URL }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          builds: builds-${{ vars.TORCHRL_ASV_DEVICE || 'cpu' }}
          cpu-torch: ${{ vars.TORCHRL_ASV_DEVICE != 'cuda' && vars.TORCH_INDEX_URL == '' }}
      - run: ci/summarized.sh asv find ${INVERT:+--invert} -- "$RANGE" "$CASE"
        env:
          INVERT: ${{ inputs.invert && 'yes' || '' }}
          RANGE: ${{ inputs.range }}
          CASE: ${{ inputs.case }}
