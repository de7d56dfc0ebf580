name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: setup.cfg
      # The tests that need real CT skip here, since no scan is in the repository. The MONAI Label test is
      # left out because its second environment would leave little of a runner's disk.
      - run: bash scripts/test.sh -m "not monai_label"
