#!/bin/sh
# Installs what the site's tests need beyond Python, where it is missing: Chromium and npm.
set -eu
missing=""
command -v chromium >/dev/null ||
    command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null ||
    missing="chromium"
command -v npm >/dev/null || missing="$missing npm"
# shellcheck disable=SC2086 # one word for each package
[ -z "$missing" ] || "$(dirname "$0")/apt.sh" $missing
