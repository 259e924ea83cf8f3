#!/bin/sh
# Usage: ci/publish.sh [REMOTE]
# Publishes the stored results' site into a folder of REMOTE's gh-pages branch (default: origin).
set -eu
program="$(dirname "$0")/../.venv/bin/torchrl-asv"
[ -x "$program" ] || program=torchrl-asv
exec "$program" pages "$@"
