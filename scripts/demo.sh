#!/usr/bin/env bash
# Finds the nodules planted in a generated chest phantom. Writes to the given folder, or to demo/.
set -euo pipefail
[[ $# -eq 0 || $1 == /* ]] || set -- "$PWD/$1"
source "$(dirname "$0")/environment.sh"
use_environment

python scripts/demo.py "${1:-demo}"
