#!/bin/sh
# Runs shellcheck and actionlint. Missing ones come from conda-forge, or else from Go and apt.
set -eu
cd "$(dirname "$0")/.."
linters="$PWD/.asv/linters"
PATH="$PATH:$linters/bin"
if ! { command -v shellcheck && command -v actionlint; } >/dev/null; then
    if conda="$(command -v micromamba || command -v mamba || command -v conda)"; then
        rm -rf "$linters"
        "$conda" create --quiet --yes --prefix "$linters" --override-channels \
            --channel conda-forge actionlint shellcheck
    else
        command -v shellcheck >/dev/null || ci/apt.sh shellcheck
        if ! command -v actionlint >/dev/null; then
            command -v go >/dev/null || ci/apt.sh golang-go
            GOBIN="$linters/bin" go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.7
        fi
    fi
fi
shellcheck .ci/run ci/*.sh
actionlint .github/workflows/*.yml docs/callers/*.yml
