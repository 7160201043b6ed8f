#!/usr/bin/env bash
# Times the delegation hook beside one durable sqlite3 commit, and the hook for one more turn of a
# long session beside that session's first ingest.
#
#   cargo build --release && benches/hook.sh [RUNS]
#
# Needs hyperfine, jq, sqlite3 and age-keygen. VAULT_BIN names another binary.
set -euo pipefail

runs=${1:-100}
cd "$(dirname "$0")/.."
vault=$(realpath -e "${VAULT_BIN:-target/release/vault}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset CODEX_HOME CLAUDE_CONFIG_DIR XDG_STATE_HOME
export HOME=$scratch AUDIT_VAULT_DIR=$scratch/vault AUDIT_VAULT_IDENTITY=$scratch/key
export session=5d1c0e7a-93b4-4f60-8a2e-6b7c8d9e0f11
age-keygen -o key 2>/dev/null
"$vault" init >/dev/null

# Prints so many turns of about 20 kB, numbered from the given one.
turns() {
    jq -nc --argjson from "$1" --argjson count "$2" '
        range($from; $from + $count) as $n
        | {sessionId: env.session, cwd: "/srv/shop", timestamp: (1790000000 + $n | todate)} as $common
        | ($common + {type: "user", uuid: "u\($n)", message: {role: "user", content: "Look at part \($n)."}}),
          ($common + {type: "assistant", uuid: "a\($n)", message: {id: "m\($n)", role: "assistant",
              stop_reason: "end_turn", content: [{type: "text", text: ("Part \($n) is in order. " * 850)}]}})'
}
delegation() {
    jq -nc --arg call "toolu_$RANDOM$RANDOM" '{hook_event_name: "PreToolUse", session_id: env.session,
        cwd: "/srv/shop", tool_name: "Agent", tool_use_id: $call, tool_input: {prompt: ("Check \($call). " * 50)}}'
}
export -f turns delegation
time_it() {
    hyperfine --shell bash --export-json times.json "${@:2}" >/dev/null 2>&1
    printf '%-32s %8.1f ms\n' "$1" "$(jq '.results[0].median * 1000' times.json)"
}

sqlite3 bare.db 'PRAGMA journal_mode = WAL; CREATE TABLE t (v)' >/dev/null
time_it 'sqlite3 commit' -r "$runs" "sqlite3 bare.db 'PRAGMA synchronous = FULL; INSERT INTO t VALUES (randomblob(1000))'"
time_it 'delegation hook' -r "$runs" -p 'delegation >event' "'$vault' hook claude <event"

log=$scratch/$session.jsonl
turns 0 5000 >"$log"
jq -nc --arg log "$log" '{hook_event_name: "Stop", session_id: env.session, transcript_path: $log}' >event
time_it "first ingest of $(($(wc -c <"$log") / 1000000)) MB" -r 3 -p "rm -rf vault; '$vault' init" "'$vault' ingest '$log'"
time_it 'stop hook, one more turn' -r 10 -p "turns \$((\$(wc -l <'$log') / 2)) 1 >>'$log'" "'$vault' hook claude <event"
