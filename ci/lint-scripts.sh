#!/bin/sh
# Runs shellcheck and actionlint. Where one is missing, both come from conda-forge.
set -eu
cd "$(dirname "$0")/.."
linters="$PWD/.asv/linters"
PATH="$PATH:$linters/bin"
if ! { command -v shellcheck && command -v actionlint; } >/dev/null; then
    if ! conda="$(command -v micromamba || command -v mamba || command -v conda)"; then
        echo "Install shellcheck and actionlint, or micromamba to fetch them, and run again." >&2
        exit 1
    fi
    rm -rf "$linters"
    "$conda" create --quiet --yes --prefix "$linters" --override-channels --channel conda-forge \
        actionlint shellcheck
fi
shellcheck .ci/run ci/*.sh
actionlint .github/workflows/*.yml docs/callers/*.yml
