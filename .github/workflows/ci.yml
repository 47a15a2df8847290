name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # One check installs Cephalo with git from this clone.
      - uses: actions/setup-python@v5
        with:
          # Slicer runs 3.12. The last one listed becomes "python", the oldest that Cephalo supports.
          python-version: |
            3.12
            3.11
      - run: bash .ci/run
