name: Tests
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_INDEX_URL }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cpu-torch: ${{ vars.TORCH_INDEX_URL == '' }}
      - run: .ci/run

  # The path without fork, on real TorchRL. The other tests lean on Linux.
  macos:
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: make setup demo
      - run: .venv/bin/python -m pytest tests/stats tests/search tests/history tests/changes
