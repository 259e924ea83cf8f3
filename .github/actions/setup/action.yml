name: Set up torchrl-asv
description: Puts asv and torchrl-asv on the path, and restores cached Builds.
inputs:
  builds:
    description: The key to restore Builds under, and later to save them. Empty restores nothing.
    default: ""
  cpu-torch:
    description: With true, torch comes without CUDA's 3 GB of libraries.
    default: "false"
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
    - shell: bash
      run: make install && echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
    - if: inputs.cpu-torch == 'true' && runner.os == 'Linux'
      shell: bash
      run: .venv/bin/python -m pip install --quiet uv && echo UV_TORCH_BACKEND=cpu >> "$GITHUB_ENV"
    - if: inputs.builds != ''
      uses: actions/cache/restore@v5
      with:
        path: .asv/cache/entries
        key: ${{ inputs.builds }}-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.builds }}-${{ runner.os }}-${{ runner.arch }}-
