# Calls the scripts that a contributor runs.  Each installs what it needs.
name: CI

on:
  push:
  pull_request:
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  test:
    name: PostgreSQL ${{ matrix.major }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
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
      # The tests of upgrades take the last release from that history.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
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

  assert:
    name: Assert build of ${{ matrix.major }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        major: [15, 18, 19]
    container: debian:12
    env:
      MAJOR: ${{ matrix.major }}
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Build the server
        id: server
        run: |
          status=0
          config=$(scripts/assert-server "$MAJOR") || status=$?
          if [ "$MAJOR:$status" = 19:3 ]; then
            echo "::warning::PostgreSQL 19 was not tested: Debian's source of it cannot be downloaded"
            exit 0
          fi
          echo "PG_CONFIG=$config" >>"$GITHUB_ENV"
          echo "built=yes" >>"$GITHUB_OUTPUT"
          exit "$status"
      - if: steps.server.outputs.built
        run: |
          scripts/server-suites --major "$MAJOR"
          scripts/test
          scripts/judge --seed 1 --minutes 1
      # Only the weekly run fails for a server release that nobody has read yet.
      - if: steps.server.outputs.built
        env:
          LENIENCE: ${{ github.event_name != 'schedule' && '--tolerate-unrecorded' || '' }}
        run: scripts/check-imitated ${LENIENCE:+"$LENIENCE"} --major "$MAJOR"
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-assert-${{ matrix.major }}
          path: build/failed

  image:
    name: Image of ${{ matrix.major }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        major: [15, 16, 17, 18]
    steps:
      - uses: actions/checkout@v4
      - run: docker build --build-arg POSTGRES_TAG=${{ matrix.major }} --tag postgres-fastdrop .
      - name: Drop a table in it
        run: |
          docker run --detach --name db --network none --env POSTGRES_PASSWORD=unused postgres-fastdrop
          # The server that sets up the cluster does not listen on TCP.
          timeout 60 sh -c 'until docker exec db pg_isready --host 127.0.0.1; do sleep 1; done'
          sql() { docker exec --user postgres db psql -XAtq --command "$1"; }
          sql 'CREATE EXTENSION pg_fastdrop; CREATE TABLE t AS SELECT 1'
          docker exec --user postgres db pg_fastdrop drop --table t --yes
          test "$(sql "SELECT relations > 0 FROM fastdrop.stats WHERE path = 'drop'")" = t
