#!/bin/sh
# Installs what the site's tests need beyond Python, where it is missing: Chromium and npm.
set -eu
missing=""
command -v chromium >/dev/null ||
    command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null ||
    missing="chromium"
command -v npm >/dev/null || missing="$missing npm"
[ -n "$missing" ] || exit 0
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "The tests need these programs. Install them and run again: $missing" >&2
    exit 1
fi
apt-get update --quiet
# shellcheck disable=SC2086 # one word for each package
DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends $missing
