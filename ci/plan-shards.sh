#!/bin/sh
# Usage: ci/plan-shards.sh SHARDS
# Prints a job's outputs: the matrix, and the commit of the suite that every shard is to use.
set -eu
case "${1:-}" in
    [1-9] | [1-9][0-9] | 1[0-9][0-9] | 2[0-4][0-9] | 25[0-6]) ;;
    *)
        echo "The number of shards must be from 1 to 256, the most that a matrix holds." >&2
        exit 2
        ;;
esac
echo "shards=[$(seq 1 "$1" | paste -s -d , -)]"
echo "suite=$(git -C "$(dirname "$0")" rev-parse HEAD)"
