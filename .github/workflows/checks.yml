name: checks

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
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Make room for torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc
      - uses: actions/setup-python@v5
        with: {python-version: "3.11", cache: pip, cache-dependency-path: constraints.txt}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - name: Allow the user namespaces that bubblewrap needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # As `.ci/run`, but without chaos, and the reference data, whose tests skip.
      - name: Install, lint and test
        run: |
          sudo --preserve-env env "PATH=$PATH" bash -euo pipefail -c '
            for script in .ci/setup/*.sh; do source "$script"; done
            make lint test'

  containers:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      TORCH_INDEX_URL: ${{ vars.TORCH_INDEX_URL }}
    steps:
      # With the last release, from which a test upgrades.
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - name: Make room for torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - name: Allow the user namespaces that bubblewrap needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install, build and test
        run: sudo --preserve-env env "PATH=$PATH" .ci/containers

  cuda-image:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Make room for CUDA
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc /opt/hostedtoolcache
      - run: docker compose build gpu-worker
      - run: docker run --rm kernelfeed-gpu-worker --version
