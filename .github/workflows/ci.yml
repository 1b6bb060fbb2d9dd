# Calls the scripts that a contributor runs.  Each installs what it needs.
name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    name: PostgreSQL ${{ matrix.major }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        major: [15, 16, 17, 18]
    container: postgres:${{ matrix.major }}-bookworm
    env:
      PG_CONFIG: /usr/lib/postgresql/${{ matrix.major }}/bin/pg_config
    steps:
      # Without git, the checkout would be an archive with no history to clone.
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: scripts/lint
      - run: scripts/test
      - run: scripts/torture
      - run: scripts/check-neighbours
      - run: scripts/check-install
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-${{ matrix.major }}
          path: build/failed

  server-suites:
    name: Server suites on ${{ matrix.major }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        major: [15, 18]
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - run: scripts/server-suites --major ${{ matrix.major }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-suites-${{ matrix.major }}
          path: build/failed
