#!/usr/bin/env bash
# Every check that runs no factord. Warnings are errors. Start it with ./run lint.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

sources() { git ls-files -z --cached --others --exclude-standard -- "$@"; }
step() { echo "lint: $*"; }

step layers
python3 scripts/check_layers.py

step clang-format
sources '*.c' '*.cc' '*.cu' '*.h' | xargs -0 clang-format --dry-run --Werror

step buf
buf lint proto
buf breaking proto --against proto/released.binpb
buf format --diff --exit-code proto

step shellcheck
shellcheck -x run .ci/run scripts/*.sh examples/*.sh helm/factord/files/*.sh packaging/p*

step ruff
ruff check -q .
ruff format -q --diff .

step mypy
python python/build_backend.py # The stubs of the messages.
mypy

step clang-tidy
# Its units join several files each. Generated code and nvcc's are left out.
sed -n 's/^ *"file": "\(.*\.\(cc\|cxx\)\)",\?$/\1/p' build/lint/compile_commands.json |
  grep -v '\.pb\.cc$\|/factord_grpc\.dir/' | sort -u |
  xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy -p build/lint --quiet 2>&1 |
  sed '/^[0-9]* warnings\? generated\.$/d'

step "all is well"
