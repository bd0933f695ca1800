#!/usr/bin/env bash
# Installs Bellman Lab into the autograder's image, and grades the solution once.
set -euo pipefail
root=${AUTOGRADER_ROOT:-/autograder}

python=python3
if ! python3 -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))'; then
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || python=python3.11
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y "$python" "$python-venv"
fi
"$python" -m venv "$root/venv"
"$root/venv/bin/pip" install --quiet --requirement "$root/source/requirements.txt"
cp -r "$root"/source/packages/* "$root"/venv/lib/python3*/site-packages

"$root/venv/bin/python" -I -m bellman_lab.assignments.autograder setup "$root"
