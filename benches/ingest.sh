#!/usr/bin/env bash
# Times a first ingest beside its peers, on the same input in one run.
#
#   benches/ingest.sh HOME_FOLDER [RUNS]
#
# HOME_FOLDER holds .codex and .claude, and is only read. Needs GNU time, zstd and age 1.3;
# agentsview is timed too if it is on PATH. VAULT_BIN names another binary.
# Prints each command's fastest run.
set -euo pipefail

input=$(realpath "${1:?usage: benches/ingest.sh HOME_FOLDER [RUNS]}")
runs=${2:-3}
cd "$(dirname "$0")/.."
[[ -v VAULT_BIN ]] || cargo build --release --quiet
vault=$(realpath -e "${VAULT_BIN:-target/release/vault}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir "$scratch/home"
ln -s "$input/.codex" "$input/.claude" "$scratch/home/"
age-keygen -o "$scratch/key" 2>/dev/null
unset CODEX_HOME CLAUDE_CONFIG_DIR XDG_DATA_HOME
export HOME=$scratch/home AUDIT_VAULT_DIR=$scratch/vault AUDIT_VAULT_IDENTITY=$scratch/key

# measure NAME RUNS STORED PREPARE COMMAND
measure() {
    for _ in $(seq "$2"); do
        bash -c "$4" >/dev/null
        sync
        /usr/bin/time -o "$scratch/time" -f '%e %U %S %M' bash -c "$5" >/dev/null 2>"$scratch/errors" ||
            { cat "$scratch/errors" >&2; exit 1; }
        cat "$scratch/time"
    done | sort -n | awk -v name="$1" -v stored="$3" 'NR == 1 { best = $0 } END {
        split(best, run); ("du -sbL " stored) | getline size
        printf "| %s | %.2f s | %.2f s | %.0f MB | %.0f MB |\n", name, run[1], run[2] + run[3], run[4] * 1024 / 1e6, size / 1e6 }'
}

echo "Input: $(du -sbL "$HOME" | awk '{ printf "%.0f", $1 / 1e6 }') MB; $(nproc) cores"
echo '| Command | Wall | CPU | Peak memory | Stored |'
echo '|---|---|---|---|---|'
measure 'vault ingest' "$runs" "$AUDIT_VAULT_DIR" "rm -rf $AUDIT_VAULT_DIR; $vault init" "$vault ingest"
measure 'vault ingest, nothing new' "$runs" "$AUDIT_VAULT_DIR" : "$vault ingest"
measure 'vault verify' "$runs" "$AUDIT_VAULT_DIR" : "$vault verify"
measure 'tar, zstd -3, age' "$runs" "$scratch/archive" "rm -f $scratch/archive" \
    "tar -C $input -cf - .codex .claude | zstd -3 -T0 | age -e -i $scratch/key -o $scratch/archive && sync $scratch/archive"
if command -v agentsview >/dev/null; then
    measure 'agentsview sync' 1 "$HOME/.agentsview" "rm -rf $HOME/.agentsview" 'AGENTSVIEW_NO_DAEMON=1 agentsview sync'
fi
