//! `vault connect` and `vault disconnect`, with a script in the place of Codex.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use audit_vault::connect;
use audit_vault::model::Client;

use crate::support::{Run, Sandbox, VAULT, Value, assert_has, items, json, text};

const SETTINGS: &str = ".claude/settings.json";
const HOOKS: &str = ".codex/hooks.json";
const CONFIG: &str = ".codex/config.toml";

/// Lists a hook in first place for each event, trusted if `config.toml` names it.
const FAKE_CODEX: &str = r#"#!/bin/sh
PATH=/usr/bin:/bin home=${CODEX_HOME:-$HOME/.codex}
case $1 in
--version) echo "codex-cli VERSION" ;;
debug) echo '{"models": [{"slug": "new", "multi_agent_version": "v2"}, {"slug": "old"}]}' ;;
app-server)
    read -r hello && read -r list
    for event in pre_tool_use session_start subagent_stop stop session_end; do
        key=$home/hooks.json:$event:0:0 status=untrusted
        grep -qF "$key" "$home/config.toml" && [ ! -e "$HOME/distrust" ] && status=trusted
        hooks=$hooks${hooks:+,}$(printf \
            '{"key": "%s", "currentHash": "hash of %s", "enabled": true, "trustStatus": "%s"}' \
            "$key" $event $status)
    done
    echo '{"id": 1, "result": {}}'
    echo "{\"id\": 2, \"result\": {\"data\": [{\"hooks\": [$hooks]}]}}" ;;
esac
"#;

#[test]
fn nothing_changes_without_a_vault_or_consent() {
    assert!(home(Sandbox::bare()).fails(1, "connect claude --yes").contains("vault init"));

    let sandbox = home(Sandbox::new());
    let asked = sandbox.run("connect claude").exits(2);
    assert!(asked.text().contains(r#"+    "PreToolUse": ["#) && asked.stderr.contains("--yes"));
    assert!(!sandbox.path(".claude").exists());
}

#[test]
fn twice_is_once_and_disconnecting_leaves_no_trace() {
    let sandbox = with_codex("0.177.4");
    for client in ["codex", "claude"] {
        assert_has(&sandbox.row(&format!("connect {client} --yes")), json!({"changed": true}));
        assert_has(&sandbox.row(&format!("connect {client}")), json!({"changed": false}));
    }
    assert_eq!(trusted(&sandbox, "stop:0:0"), "hash of stop");
    assert_eq!(sandbox.row("disconnect --yes")["disconnected"], json!(["codex", "claude"]));
    assert!(!sandbox.path(".codex").exists() && !sandbox.path(".claude").exists());
    assert_has(&sandbox.row("disconnect"), json!({"changed": false}));
}

#[test]
fn settings_come_back_byte_for_byte() {
    let sandbox = home(Sandbox::new());
    for settings in [
        "",
        "{ }",
        r#"{"hooks":{"Stop":[]},"z":1.50,"a":"\u00e9"}"#,
        "\u{feff}{\r\n\t// mine\r\n\t\"model\": \"opus\",\r\n}\r\n",
    ] {
        sandbox.write(SETTINGS, settings);
        sandbox.ok("connect claude --yes");
        let connected = read(&sandbox, SETTINGS);
        assert_eq!(connected.starts_with('\u{feff}'), settings.starts_with('\u{feff}'));
        assert!(!settings.contains('\r') || !connected.replace("\r\n", "").contains('\n'));
        sandbox.ok("disconnect claude --yes");
        assert_eq!(read(&sandbox, SETTINGS), settings);
    }
}

#[test]
fn lines_stay_as_written_and_later_edits_are_kept() {
    let sandbox = with_codex("0.177.4");
    for config in [
        "\u{feff}features.apps = false\r\nmodel = 'a' # mine\r\nfeatures.x = true\n# end\r\n",
        "model = 'a'\n\n[features]\nmulti_agent_v2 = true # on\n\n# mine\n[tui]\nx = 1\n",
        "model = 'a'\nfeatures = { apps = false }\nhooks = { state = {} }\n",
        "model = 'a'\n[features.multi_agent_v2]\nroot_agent_usage_hint_text = '''\nMine\n'''\n",
        "model = 'a'\nmodel_catalog_json = 'mine.json' # mine\n",
    ] {
        for route in ["exec", "v1"] {
            sandbox.write(CONFIG, config);
            sandbox.ok(&format!("connect codex --readable {route} --yes"));
            assert_has(&sandbox.row("connect codex"), json!({"changed": false, "readable": route}));
            sandbox.write(CONFIG, read(&sandbox, CONFIG).replace("'a'", "'b'"));
            sandbox.ok("disconnect --yes");
            assert_eq!(read(&sandbox, CONFIG), config.replace("'a'", "'b'"), "{route}");
        }
    }

    let settings = "{\n    \"model\": \"a\", // mine\n    \"hooks\": {\n        \"Stop\": [\n            {}\n        ]\n    }\n}";
    sandbox.write(SETTINGS, settings);
    sandbox.ok("connect claude --yes");
    sandbox.write(SETTINGS, read(&sandbox, SETTINGS).replace("\"a\"", "\"b\""));
    sandbox.ok("disconnect --yes");
    assert_eq!(read(&sandbox, SETTINGS), settings.replace("\"a\"", "\"b\""));
}

#[test]
fn links_modes_and_the_clients_variables_are_respected() {
    let mut sandbox = home(Sandbox::new());
    sandbox.set("CLAUDE_CONFIG_DIR", "other");
    sandbox.set("CODEX_HOME", "other");
    sandbox.write("dotfile", "{}");
    fs::set_permissions(sandbox.path("dotfile"), Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(sandbox.path("other")).unwrap();
    symlink("../dotfile", sandbox.path("other/settings.json")).unwrap();

    sandbox.ok("connect claude --yes");
    sandbox.ok("connect codex --yes");
    let mode = |name| sandbox.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert!(read(&sandbox, "dotfile").contains("hook claude"));
    assert!(read(&sandbox, "other/hooks.json").contains("hook codex"));
    assert_eq!([mode("dotfile"), mode("other/audit-vault/receipt.json")], [0o640, 0o600]);
}

#[test]
fn only_a_delegation_is_blocked_when_the_program_fails() {
    let sandbox = home(Sandbox::new());
    sandbox.ok("connect claude --yes");
    script(&sandbox, "confused", "#!/bin/sh\nexit 2");
    for program in ["./missing", "./confused"] {
        for (event, groups) in parse(&sandbox, SETTINGS)["hooks"].as_object().unwrap() {
            let command = text(&groups[0]["hooks"][0]["command"]);
            let command = format!("{program}{}", &command[command.find(" hook ").unwrap()..]);
            let run = Run::of(sandbox.program("/bin/sh").args(["-c", &command]));
            let run = run.exits(if event == "PreToolUse" { 2 } else { 1 });
            assert_eq!(run.stderr.contains("vault status"), event == "PreToolUse");
        }
    }
}

#[test]
fn the_users_own_hooks_keep_their_trust_and_gain_none() {
    let sandbox = home(Sandbox::new());
    sandbox.ok("connect codex --yes");
    let mut hooks = parse(&sandbox, HOOKS);
    for command in ["trusted", "untrusted"] {
        let group = json!({"hooks": [{"type": "command", "command": command}]});
        hooks["hooks"]["Stop"].as_array_mut().unwrap().push(group);
    }
    sandbox.write(HOOKS, hooks.to_string());
    let trust = format!("[hooks.state.'{}']\ntrusted_hash = 'mine'\n", key(&sandbox, "stop:1:0"));
    sandbox.write(CONFIG, read(&sandbox, CONFIG) + &trust);
    let stops = || [0, 1, 2].map(|group| trusted(&sandbox, &format!("stop:{group}:0")));

    // Another vault's hooks replace ours, and go last.
    let other = sandbox.path("$other vault");
    Run::of(sandbox.command("init --identity key --vault").arg(&other)).exits(0);
    Run::of(sandbox.command("connect codex --yes --vault").arg(&other)).exits(0);
    assert_eq!(items(&parse(&sandbox, HOOKS)["hooks"]["Stop"]).len(), 3);
    assert!(stops()[..2] == ["mine", ""] && stops()[2].starts_with("sha256:"));

    sandbox.ok("disconnect --yes");
    assert_eq!(stops(), ["mine", "", ""]);
    assert!(!read(&sandbox, HOOKS).contains("vault") && !read(&sandbox, CONFIG).contains("sha256"));
}

#[test]
fn a_failure_changes_nothing() {
    let sandbox = with_codex("0.145.0");
    let refuses = |config: &str, options: &str, why: &str| {
        sandbox.write(CONFIG, config);
        let complaint = sandbox.fails(1, &format!("connect codex --yes --json {options}"));
        assert!(complaint.contains(why) && complaint.contains("hint:"), "{complaint}");
        assert_eq!(read(&sandbox, CONFIG), config);
        assert_eq!(fs::read_dir(sandbox.path(".codex")).unwrap().count(), 1);
    };
    refuses("", "--readable exec", "needs Codex 0.164");
    refuses("", "--codex ./missing", "missing --version");
    refuses("a = 1\nb =", "", "config.toml: line 2");
    refuses("hooks = 1", "", "not a table");
    refuses("features.hooks = false", "", "turns every hook off");
    sandbox.write("distrust", "");
    refuses("# mine", "--readable v1", "would skip the hooks");

    sandbox.write(SETTINGS, "{ oops");
    assert!(sandbox.fails(1, "connect claude --yes").contains("settings.json"));
    assert_has(&sandbox.row("disconnect"), json!({"changed": false}));
}

#[test]
fn on_failure_is_only_given_to_a_codex_that_hashes_it() {
    for (version, wanted) in [("0.145.0", Value::Null), ("0.177.4", json!("block"))] {
        let sandbox = with_codex(version);
        sandbox.ok("connect codex --yes");
        let hooks = parse(&sandbox, HOOKS);
        assert_eq!(hooks["hooks"]["PreToolUse"][0]["hooks"][0]["onFailure"], wanted);
    }
}

#[test]
fn the_catalog_selects_v1_and_follows_an_upgrade() {
    let sandbox = with_codex("0.145.0");
    let said = sandbox.run("connect codex --readable v1 --yes").exits(0).stderr;
    assert!(said.contains("not with the provider's service"));
    let old = ".codex/audit-vault/models-0.145.0.json";
    let catalog = parse(&sandbox, old);
    assert!(items(&catalog["models"]).iter().all(|model| model["multi_agent_version"] == "v1"));

    script(&sandbox, "bin/codex", &FAKE_CODEX.replace("VERSION", "0.177.4"));
    assert_problem(&sandbox, "codex", "copied from Codex 0.145.0");
    sandbox.ok("connect codex --readable v1 --yes");
    assert_has(&inspect(&sandbox)["codex"], json!({"readable": "v1", "problems": []}));
    assert!(!sandbox.path(old).exists());
}

#[test]
fn managed_settings_are_only_printed() {
    let sandbox = home(Sandbox::new());
    let codex: Value = toml::from_str(&sandbox.ok("connect codex --print")).unwrap();
    assert_eq!(codex["features"]["hooks"], true);
    assert_eq!(codex["hooks"]["PreToolUse"][0]["hooks"][0]["onFailure"], "block");
    let claude: Value = serde_json::from_str(&sandbox.ok("connect claude --print")).unwrap();
    assert_eq!(claude["hooks"]["SessionEnd"][0]["hooks"][0]["timeout"], 3);
    assert!(!sandbox.path(".codex").exists() && !sandbox.path(".claude").exists());
}

#[test]
fn inspection_finds_what_would_stop_recording() {
    let sandbox = home(Sandbox::new());
    assert_has(&inspect(&sandbox)["claude"], json!({"installed": false, "connected": false}));
    for client in ["codex", "claude"] {
        sandbox.ok(&format!("connect {client} --yes"));
        assert_has(&inspect(&sandbox)[client], json!({"connected": true, "problems": []}));
    }
    let program = fs::canonicalize(VAULT).unwrap();
    for (file, old, new, problem) in [
        (SETTINGS, program.to_str().unwrap(), "/missing", "/missing, which is gone"),
        (SETTINGS, "--vault ", "--vault /other", "another vault"),
        (SETTINGS, "StopFailure", "Other", "lacks our hook for StopFailure"),
        (SETTINGS, "exit 2", "exit 0", "goes on if the hook crashes"),
        (SETTINGS, "{\n  \"hooks", "{\"disableAllHooks\": true, \"hooks", "disableAllHooks"),
        (SETTINGS, "]", "", "settings.json"),
        (HOOKS, "\"timeout\": 3", "\"timeout\": 2", "untrusted or disabled hook for SessionEnd"),
        (CONFIG, ":stop:0:0\"]", ":stop:0:0\"]\nenabled = false", "disabled hook for Stop"),
    ] {
        let sound = read(&sandbox, file);
        sandbox.write(file, sound.replace(old, new));
        assert_problem(&sandbox, if file == SETTINGS { "claude" } else { "codex" }, problem);
        sandbox.write(file, sound);
    }
}

/// The library reads the environment, so [`inspect`] runs this in a process with a scratch home.
#[test]
fn inspector() {
    if let Some(report) = std::env::var_os("INSPECTION") {
        let [codex, claude] = [Client::Codex, Client::Claude]
            .map(|client| connect::inspect(client, Path::new("vault")));
        fs::write(report, json!({"codex": codex, "claude": claude}).to_string()).unwrap();
    }
}

fn inspect(sandbox: &Sandbox) -> Value {
    let mut tests = sandbox.program(std::env::current_exe().unwrap().to_str().unwrap());
    Run::of(tests.args(["--exact", "connect::inspector"]).env("INSPECTION", "report")).exits(0);
    parse(sandbox, "report")
}

#[track_caller]
fn assert_problem(sandbox: &Sandbox, client: &str, wanted: &str) {
    let problems = &inspect(sandbox)[client]["problems"];
    assert!(matches!(items(problems), [one] if text(&one["what"]).contains(wanted)), "{problems}");
}

/// An empty `PATH` would fall back on the system's, where a real Codex may be.
fn home(mut sandbox: Sandbox) -> Sandbox {
    sandbox.set("PATH", sandbox.path("bin").to_str().unwrap());
    sandbox
}

fn with_codex(version: &str) -> Sandbox {
    let sandbox = home(Sandbox::new());
    script(&sandbox, "bin/codex", &FAKE_CODEX.replace("VERSION", version));
    sandbox
}

/// Another process writes it: one that a parallel test forked could else hold it open, and busy.
fn script(sandbox: &Sandbox, name: &str, text: &str) {
    let write = r#"mkdir -p bin && printf %s "$1" > "$0" && chmod +x "$0""#;
    let mut shell = sandbox.program("/bin/sh");
    Run::of(shell.env("PATH", "/usr/bin:/bin").args(["-c", write, name, text])).exits(0);
}

fn read(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.read(name)).unwrap()
}

fn parse(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_slice(&sandbox.read(name)).unwrap()
}

fn key(sandbox: &Sandbox, place: &str) -> String {
    format!("{}:{place}", sandbox.path(HOOKS).display())
}

/// The hash that Codex is to trust for the hook in this place, or nothing.
fn trusted(sandbox: &Sandbox, place: &str) -> String {
    let config: Value = toml::from_str(&read(sandbox, CONFIG)).unwrap();
    config["hooks"]["state"][key(sandbox, place)]["trusted_hash"].as_str().unwrap_or("").to_owned()
}
