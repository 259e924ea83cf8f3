#!/bin/sh
# Usage: ci/pin-revisions.sh FOLDER BASE HEAD
# Prints a job's outputs: the commit of each revision that is not empty, for every shard to use.
set -eu
cd "${1:?Usage: ci/pin-revisions.sh FOLDER BASE HEAD}"
pin() {
    [ -n "$2" ] || return 0
    if ! commit=$(git rev-parse --quiet --verify --end-of-options "$2^{commit}"); then
        echo "There is no revision $2. Give a hash, a tag, or a branch as origin/NAME." >&2
        exit 2
    fi
    echo "$1=$commit"
}
pin base "${2:-}"
pin head "${3:-}"
