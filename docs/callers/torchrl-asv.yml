name: torchrl-asv
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
permissions:
  contents: read
concurrency:
  group: torchrl-asv-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  compare:
    # Delete this condition to measure every pull request.
    if: contains(github.event.pull_request.labels.*.name, 'benchmarks/asv')
    uses: OWNER/torchrl-asv/.github/workflows/compare.yml@main
    with:
      suite: OWNER/torchrl-asv
