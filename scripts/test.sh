#!/usr/bin/env bash
# Lint, types, the import contract and the tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
use_environment "[dev]"

ruff check .
ruff format --check .
# The report's script. Deno would otherwise ask the network for its latest release.
export DENO_NO_UPDATE_CHECK=1
deno lint --quiet
deno fmt --check --quiet
deno check --quiet custom_components/outputs/report/js/main.js
mypy
lint-imports
pytest "$@"
