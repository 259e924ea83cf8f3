name: torchrl-asv comment
on:
  workflow_run:
    workflows: [torchrl-asv]
    types: [completed]
permissions:
  actions: read
  contents: read
  pull-requests: write
jobs:
  comment:
    uses: OWNER/torchrl-asv/.github/workflows/comment.yml@main
    with:
      suite: OWNER/torchrl-asv
