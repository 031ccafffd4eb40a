#!/bin/sh
# Installs PostgreSQL's programs, which the demo, the tests and the benchmark start for themselves.
set -eu

if command -v apt-get >/dev/null; then
    [ "$(id -u)" = 0 ] && sudo="" || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql
elif command -v brew >/dev/null; then
    brew install postgresql@17
else
    echo "Install PostgreSQL's server programs, put initdb on PATH, and run make again." >&2
    exit 1
fi
