name: Test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        # The slow targets run only at night, or when asked for.
        target: >-
          ${{ fromJSON((github.event_name == 'schedule' || github.event_name == 'workflow_dispatch')
          && '["lint", "test", "test-race", "test-firecracker", "test-long", "test-install"]'
          || '["lint", "test", "test-race", "test-firecracker"]') }}
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade test builds each release from history, and test-install clones the checkout.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
