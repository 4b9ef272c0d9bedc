name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Select Rust
        run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - uses: actions/setup-go@v5
        with:
          go-version-file: tests/go/go.mod
          cache-dependency-path: tests/go/go.sum
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "22"
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/rewire
            ~/.cargo/registry
            target
          key: ${{ runner.os }}-${{ hashFiles('**/Cargo.lock', 'tests/harness/src/*.rs') }}
      - run: .ci/run
      - name: Build the crates from their packages
        run: cargo package --locked --package 'kube-rewire*'
