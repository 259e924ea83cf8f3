name: History
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: write
  issues: write
  pages: write
concurrency: history
jobs:
  measure:
    if: vars.TORCHRL_REPO != ''
    runs-on: ${{ vars.BENCHMARK_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 350
    env:
      TORCHRL_REPO: ${{ vars.TORCHRL_REPO }}
      TORCHRL_ASV_SET: ${{ vars.TORCHRL_ASV_SET }}
      TORCHRL_ASV_DEVICE: ${{ vars.TORCHRL_ASV_DEVICE }}
      PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_INDEX_URL }}
      BUILDS: builds-${{ vars.TORCHRL_ASV_DEVICE || 'cpu' }}
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/setup
        with:
          builds: ${{ env.BUILDS }}
          cpu-torch: ${{ vars.TORCHRL_ASV_DEVICE != 'cuda' && vars.TORCH_INDEX_URL == '' }}
      # With exec, a cancellation's signal reaches the command, which then pushes what it has.
      - run: exec torchrl-asv schedule --machine github --minutes "$MINUTES" --backfill "$BACKFILL"
        env:
          MINUTES: ${{ vars.BENCHMARK_MINUTES || 240 }}
          TORCHRL_ASV_ALERTS: ${{ vars.TORCHRL_ASV_ALERTS }}
          TORCHRL_ASV_SITE_URL: ${{ vars.TORCHRL_ASV_SITE_URL }}
          GITHUB_TOKEN: ${{ secrets.ALERTS_TOKEN || github.token }}
          BACKFILL: ${{ vars.BENCHMARK_BACKFILL || 3 }}
      - if: failure() || cancelled()
        run: torchrl-asv results push
      - if: always()
        uses: actions/cache/save@v5
        with:
          path: .asv/cache/entries
          key: ${{ env.BUILDS }}-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}-${{ github.run_attempt }}
      # A push with the workflow's own token starts no Pages build.
      - if: ${{ !cancelled() }}
        run: gh api --method POST "repos/$GITHUB_REPOSITORY/pages/builds"
        env:
          GH_TOKEN: ${{ github.token }}
