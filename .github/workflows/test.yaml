name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # The real node's guest is made of Debian's packages, and buildah must mount.
    container:
      image: node:${{ matrix.node }}-bookworm
      options: --privileged --init
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { node: '20.20', kubernetes: 1.29.4 }
          - { node: '24', kubernetes: 1.34.3 }
    env:
      CONFIGHASH_TEST_KUBERNETES: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The upgrade tests build an earlier release from the history.
          fetch-depth: 0
      # In a container the checkout belongs to another user, and git would refuse to read it.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # The tests fetch the control plane, Helm and kustomize with it.
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker build --tag confighash .
      - run: docker run --rm --read-only --cap-drop ALL confighash --version
