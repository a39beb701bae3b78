#!/usr/bin/env bash
# backup.sh DIRECTORY KEEP [MODEL...] exports the models, or all, to DIRECTORY/MODEL/TIME.ckpt, and
# keeps the latest KEEP files of each. One that fails keeps its old files, and the rest go on.
set -euo pipefail
umask 077

if [[ ! ${2:-} =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: backup.sh DIRECTORY KEEP [MODEL...], where KEEP is 1 or more" >&2
  exit 2
fi
directory=$1 keep=$2 models=${*:3} status=0
[[ $models ]] || models=$(factord models | awk 'NR > 1 && $1 !~ /:$/ { print $1 }')
for model in $models; do
  mkdir -p "$directory/$model"
  if factord export "$model" "$directory/$model/$(date -u +%Y%m%dT%H%M%S.%3NZ).ckpt"; then
    printf '%s\0' "$directory/$model"/*.ckpt | head -z -n "-$keep" | xargs -0 rm -f
  else
    status=1
  fi
done
exit "$status"
