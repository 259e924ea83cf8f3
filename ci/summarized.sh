#!/bin/sh
# Usage: ci/summarized.sh COMMAND...
# Runs a command that writes a report, and adds that report to the job's summary.
# The exit status is the command's, or 2 when it left no report.
set -eu
report=.asv/reports/latest.md status=0
rm -f "$report"
"${@:?Usage: ci/summarized.sh COMMAND...}" || status=$?
if [ ! -f "$report" ]; then
    echo "No answer: the command left no report. The cause is above." >&2
    exit 2
fi
head -c 1000000 "$report" >> "${GITHUB_STEP_SUMMARY:-/dev/null}" # a summary holds 1 MiB
exit "$status"
