name: ci

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

defaults:
  run:
    shell: bash # with pipefail, so that `tee` cannot hide a failed gate

jobs:
  pipeline:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the gate reads the base revision's metrics
      - uses: actions/setup-python@v5
        with:
          python-version: '3.11'
      - name: Install
        run: |
          python -m venv .venv
          .venv/bin/pip install -r requirements.txt
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      - name: Test
        id: tests
        run: make lint test
      - name: Run the pipeline
        run: dvc repro
      - name: Compare with the base revision
        env:
          BASE: ${{ github.event.pull_request.base.sha || 'HEAD' }}
        run: subalign check "$BASE" 2>&1 | tee -a "$GITHUB_STEP_SUMMARY"
