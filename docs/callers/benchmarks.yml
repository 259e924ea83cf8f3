name: Benchmarks
on: pull_request
permissions:
  contents: read
concurrency:
  group: benchmarks-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  compare:
    uses: OWNER/torchrl-asv/.github/workflows/compare.yml@main
    with:
      suite: OWNER/torchrl-asv
