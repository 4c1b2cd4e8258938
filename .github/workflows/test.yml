name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v5
        with:
          node-version-file: internal/cockpit/web/package.json
      # Root can make network namespaces and mount disks.
      - run: sudo env "PATH=$PATH" .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v5
        with:
          node-version-file: internal/cockpit/web/package.json
      - run: brew install ripgrep tmux
      - run: npm ci --prefix internal/e2e/testdata/mcpclient --ignore-scripts
      # With CI set, the tests that need Linux would fail instead of skipping.
      - run: env -u CI make test test-dist
