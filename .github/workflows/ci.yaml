name: CI

on:
  push: {branches: [main]}
  pull_request:

permissions: {contents: read}

jobs:
  test:
    runs-on: ubuntu-latest
    # Debian 12, with the CUDA toolkit left out. The tests that need it, the public data sets, or
    # more rights than a container has, are listed as skipped.
    container: debian:12
    timeout-minutes: 90
    env: {FACTORD_CI_LACKS: "cuda,data,root"}
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with: {micromamba-binary-path: /usr/local/bin/micromamba, init-shell: none}
      - run: .ci/run

  latest:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env: {FACTORD_CI_LACKS: "cuda,data,root"}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - run: ./run test latest

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: hadolint/hadolint-action@v3.1.0
        with: {dockerfile: "Dockerfile*", recursive: true}
      - run: docker build -f docker/Dockerfile -t factord .
      - run: docker run -d --name server factord serve --allow-anonymous
      - run: timeout 60 sh -c 'until docker exec server factord models; do sleep 1; done'
      - run: printf 'ann,tea\nann,pot\nbo,tea\n' | docker exec -i server factord fit shop -
      - run: docker exec server factord recommend shop bo
      - run: docker exec server factord checkpoint save shop first
