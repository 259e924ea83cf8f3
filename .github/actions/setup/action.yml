name: Set up torchrl-asv
description: Puts asv and torchrl-asv on the path, and restores cached Builds.
inputs:
  builds:
    description: The key to restore Builds under, and later to save them. Empty restores nothing.
    default: ""
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
    - shell: bash
      run: make setup && echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
    - if: inputs.builds != ''
      uses: actions/cache/restore@v5
      with:
        path: .asv/cache/entries
        key: ${{ inputs.builds }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.builds }}-
