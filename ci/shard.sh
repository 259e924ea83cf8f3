#!/bin/sh
# Usage: ci/shard.sh I/N BASE HEAD FOLDER [OPTION of asv continuous...]
# Compares HEAD with its merge base on one shard, and puts the report and its flame graphs in FOLDER.
# It fails only when there is no report: the verdict is that of `torchrl-asv merge FOLDER`.
set -eu
usage="Usage: ci/shard.sh I/N BASE HEAD FOLDER [OPTION...]"
shard="${1:?$usage}" range="${2:?$usage}...${3:?$usage}" folder="${4:?$usage}"
report=.asv/reports/latest.json copy="$folder/shard-${shard%%/*}.json"
shift 4
rm -f "$report" "$copy"
started=$(mktemp)
trap 'rm -f "$started"' EXIT
TORCHRL_ASV_SHARD="$shard" asv continuous "$@" -- "$range" || true
if [ ! -f "$report" ]; then
    echo "Shard $shard left no report. The cause is above." >&2
    exit 2
fi
mkdir -p "$folder"
cp "$report" "$copy"
mkdir -p .asv/reports/profiles "$folder/profiles"
find .asv/reports/profiles -name '*.html' -newer "$started" -exec cp {} "$folder/profiles" \;
