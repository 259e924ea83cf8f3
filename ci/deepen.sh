#!/bin/sh
# Usage: ci/deepen.sh FOLDER
# Gives a shallow checkout its history, and every branch but the site's, which is over a gigabyte.
set -eu
cd "${1:?Usage: ci/deepen.sh FOLDER}"
[ "$(git rev-parse --is-shallow-repository)" = true ] || exit 0
git fetch --quiet --unshallow origin "$(git rev-parse HEAD)" \
    '+refs/heads/*:refs/remotes/origin/*' '^refs/heads/gh-pages'
