#!/bin/sh
# Usage: ci/apt.sh PACKAGE...
# Installs system packages, as root or where sudo asks no password.
set -eu
sudo=""
[ "$(id -u)" = 0 ] || sudo="sudo --non-interactive"
if ! { command -v apt-get >/dev/null && $sudo true; }; then
    echo "The tests need these programs. Install them and run again: $*" >&2
    exit 1
fi
$sudo apt-get update --quiet
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends "$@"
