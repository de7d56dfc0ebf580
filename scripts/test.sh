#!/usr/bin/env bash
# Lint, types, the import contract and the tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
use_environment "[dev]"

ruff check .
ruff format --check .
mypy
lint-imports
pytest "$@"
