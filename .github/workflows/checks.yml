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
      - uses: actions/setup-python@v5
        with: {python-version: "3.11", cache: pip, cache-dependency-path: constraints.txt}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - name: Allow the user namespaces that bubblewrap needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # As `.ci/run`, but without the reference data, whose tests skip.
      - name: Install, lint and test
        run: |
          sudo --preserve-env env "PATH=$PATH" bash -euo pipefail -c '
            for script in .ci/setup/*.sh; do source "$script"; done
            make lint test'

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      TORCH_INDEX_URL: ${{ vars.TORCH_INDEX_URL }}
    steps:
      - uses: actions/checkout@v4
      - name: Make room for torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc
      - name: Allow the user namespaces that bubblewrap needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: deploy/smoke-test.sh

  cuda-image:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Make room for CUDA
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc /opt/hostedtoolcache
      - run: docker compose build gpu-worker
      - run: docker run --rm kernelfeed-gpu-worker --version
