#!/usr/bin/env bash
# Times a signed-in `open` beside a `show`, both through a server, on the demo logs.
#
#   cargo build --release && benches/open.sh [RUNS]
#
# Needs hyperfine and jq. VAULT_BIN names another binary. An open waits for the disk, so set
# TMPDIR to a folder on the disk that you mean to measure.
set -euo pipefail

runs=${1:-200}
cd "$(dirname "$0")/.."
binary=$(realpath -e "${VAULT_BIN:-target/release/vault}")
logs=$PWD/src/cli/demo
scratch=$(mktemp -d)
server=
trap '[[ -z $server ]] || { kill "$server" && wait "$server"; } || :; rm -rf "$scratch"' EXIT

cd "$scratch"
ln -s "$binary" vault
unset "${!AUDIT_VAULT_@}" "${!XDG_@}"
export HOME=$scratch
operator=(./vault --vault folder --passphrase-file operator --json --yes)
echo 'the passphrase of the operator' >operator
echo 'the passphrase of the reviewer' >reviewer
printf '%s\n' '[[grants]]' 'who = ["alice"]' 'can = ["list", "open"]' 'projects = ["*"]' >policy.toml
{
    "${operator[@]}" init
    code=$("${operator[@]}" reviewer add alice | jq -r .code)
    "${operator[@]}" policy apply policy.toml
    "${operator[@]}" ingest "$logs"
} >/dev/null

mkfifo ready
"${operator[@]}" serve --listen 127.0.0.1:0 >ready &
server=$!
AUDIT_VAULT_SERVER=$(head -n 1 ready | jq -er .url)
export AUDIT_VAULT_SERVER
./vault login --code "$code" --passphrase-file reviewer >/dev/null
task=$(./vault list --json | jq -rs 'map(select(.source == "claude" and .parent))[0].id')

hyperfine --shell none --warmup 10 --runs "$runs" --export-json times.json \
    --command-name show "./vault show $task" \
    --command-name open "./vault open $task --reason benchmark"
jq -r '.results | "Median open / median show: \(.[1].median / .[0].median * 100 | round / 100)"' times.json
