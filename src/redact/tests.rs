//! Examples of each rule, and properties that hold for any input.

use fastrand::Rng;

use super::{Clear, Redactor, holds_credential};

/// Random texts for each property.
const ROUNDS: usize = 3000;
const BASE62: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

/// Keys are put together at run time, so that secret scanners find none in this file.
fn random(rng: &mut Rng, alphabet: &str, length: usize) -> String {
    (0..length).map(|_| char::from(alphabet.as_bytes()[rng.usize(..alphabet.len())])).collect()
}

fn credentials(rng: &mut Rng) -> Vec<String> {
    let mut key = |length| random(rng, BASE62, length);
    let kind = "PRIVATE";
    vec![
        format!("ghp_{}", key(36)),
        format!("sk-ant-api03-{}", key(80)),
        format!("AKIA{}", key(16).to_uppercase()),
        format!("eyJ{}.eyJ{}.{}", key(20), key(30), key(43)),
        format!("postgres://app:{}@db.test/shop", key(14)),
        format!("https://hooks.slack.com/services/T01/B02/{}", key(24)),
        format!("-----BEGIN {kind} KEY-----\n{}\n{}\n-----END {kind} KEY-----", key(64), key(64)),
    ]
}

#[track_caller]
fn check(method: fn(&Redactor, &str) -> Clear, cases: &[(&str, &str)]) {
    let redactor = Redactor::default();
    let wrong: Vec<_> = cases
        .iter()
        .map(|&(text, expected)| (method(&redactor, text), expected))
        .filter(|(actual, expected)| actual.as_str() != *expected)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[track_caller]
fn check_kept(method: fn(&Redactor, &str) -> Clear, texts: &[&str]) {
    check(method, &texts.iter().map(|&text| (text, text)).collect::<Vec<_>>());
}

#[test]
fn ordinary_tasks_are_kept() {
    check_kept(
        Redactor::summary,
        &[
            "Fix the rounding bug in src/cart/total.rs:42:7 and rerun `cargo test --workspace`.",
            "Mark the test as flaky. The password is hashed with argon2id, so check the token count.",
            "Bump @shop/core@3.13.3 to v4.0.0-rc.1 before 2026-08-14T08:14:14Z (see #7309, CVE-2025-88206).",
            "Revert 4a60277a: parseHttpHeader fails with E0308 when max_tokens=128000.",
            "Read https://github.com/tokio-rs/tokio/issues/4521 and tell /root/fixer.",
            "Serve on localhost:3000 with node:20-alpine and $GITHUB_TOKEN; exit code 137 is fine.",
            "请检查这张表的高亮方法，并修改程序文件。",
            "이미지 업로드 오류를 조사하고 최소한으로 수정하세요.",
        ],
    );
}

#[test]
fn values_after_cues_are_masked() {
    check(
        Redactor::summary,
        &[
            ("The password for staging is welcome.", "The password for staging is [secret]."),
            ("Use summer as the password.", "Use [secret] as the password."),
            (
                "The passphrase is open silver window, keep it.",
                "The passphrase is [secret], keep it.",
            ),
            ("Password (staging): window", "Password (staging): [secret]"),
            ("Try silver-window-38 or Wind0w.", "Try [secret] or [secret]."),
            ("The PIN is 4821.", "The PIN is [secret]."),
            ("mysql -u root -pwelcome shop", "mysql -u root -p[secret] shop"),
            ("curl -u admin:welcome localhost", "curl -u [secret] localhost"),
            ("DB_PASSWORD_PROD='open the door' make", "DB_PASSWORD_PROD='[secret]' make"),
            ("Cookie: a=one; b=two", "Cookie: [secret]"),
            ("密码是welcome，请登录。", "密码是[secret]，请登录。"),
            ("비밀번호는 welcome입니다.", "비밀번호는 [secret]입니다."),
        ],
    );
}

#[test]
fn passwords_made_of_words_are_masked_wherever_they_are_announced() {
    let frames = [
        "echo {} | sudo -S ls",
        "echo -n '{}' | docker login --password-stdin",
        r#"auth=("admin", "{}")"#,
        "define('DB_PASSWORD', '{}');",
        r#"{"name": "DB_PASSWORD", "value": "{}"}"#,
        "SECRET_KEY_BASE={}",
        "SHOP_KEY={}",
        "X-Api-Key: {}",
        "htpasswd -b users admin {}",
        "net use Z: /user:admin {}",
        "oc login -u dev -p {}",
        "ssh-keygen -N '{}'",
        "vault login {}",
        "ENV APP_SECRET {}",
        "npm config set _authToken {}",
        "ConvertTo-SecureString '{}'",
        "IDENTIFIED WITH sha256_password BY '{}'",
        "The password was changed to {} yesterday.",
        "When prompted for a password, enter {}.",
        "Type {} when it asks for the password.",
        "The creds are dev / {}.",
        "user admin, pw {}",
        "The secret is {}.",
        "Use {} as the token.",
        "用{}作为密码登录。",
        "初始密码（{}）请尽快修改。",
        "密码我改了，现在是{}。",
        "{}를 비밀번호로 사용하세요.",
    ];
    for text in frames.map(|frame| frame.replace("{}", "silver_window")) {
        let summary = Redactor::default().summary(&text);
        assert!(!summary.as_str().contains("window"), "{summary}");
    }
}

#[test]
fn harmless_looking_values_are_masked_by_their_context() {
    check(
        Redactor::summary,
        &[
            ("Enter 4821 as the PIN.", "Enter [secret] as the PIN."),
            ("4821 is your verification code.", "[secret] is your verification code."),
            ("The 2FA code is 4821.", "The 2FA code is [secret]."),
            ("4821是您的验证码。", "[secret]是您的验证码。"),
            ("Look up 85.07.30-033.61 first", "Look up [number] first"),
            ("Open /data/users/will/notes", "Open /data/users/[user]/notes"),
            ("psql -h ledger-6", "psql -h [host]"),
            ("scp a.txt gateway-9:/srv", "scp a.txt [host]:/srv"),
            ("Try east-app-07, ledger-uat-4 or shop.acme.pl", "Try [host], [host] or [host]"),
            ("Grant reviewed the patch. Max cannot.", "[name] reviewed the patch. [name] cannot."),
            ("Try Qx*#!vK&Wr% today", "Try [secret] today"),
            ("Grace O'Brien left", "[name] O'[name] left"),
            ("Reviewer: Hope", "Reviewer: [name]"),
        ],
    );
    check_kept(
        Redactor::summary,
        &[
            "Grant limited access to worker-2, and run build-all.pl on /api/users/me.",
            "The password was changed yesterday, and the token is refresh_token.",
            "137 is the exit code of echo $PASSWORD | sudo -S ls",
            "Use vault login to get a token.",
            "Format as %Y-%m-%dT%H in parse(&mut Reader) for Q&A.",
        ],
    );
}

#[test]
fn personal_data_is_masked() {
    check(
        Redactor::summary,
        &[
            ("Call (415) 555-0110 or ０１０－１２３４－５６７８.", "Call [number] or [number]."),
            ("Pay GB22 ABCD 7131 1037 7838 09 now", "Pay [id] now"),
            ("发给ana+shop@mail.test吧", "发给[email]吧"),
            ("Block 203.0.113.9, 2001:db8::1 and 00:1a:2b:3c:4d:5e", "Block [ip], [ip] and [ip]"),
            ("Ship to 12 High Street, Flat 4. Then stop.", "Ship to [address]. Then stop."),
            ("She was born on 14 March 1985.", "She was born [date]."),
            ("Ask Priya Stone. Mark said so.", "Ask [name]. [name] said so."),
            ("请联系王伟确认。", "请联系[name]确认。"),
            ("김민수 님에게 보고하세요.", "[name] 님에게 보고하세요."),
        ],
    );
}

#[test]
fn internal_hosts_are_masked() {
    check(
        Redactor::summary,
        &[
            ("Try billing.corp, db-prod-3 and ledger:8443.", "Try [host], [host] and [host]."),
            ("Open http://build/job/main", "Open http://[host]/job/main"),
            (r"Copy \\files\share", r"Copy \\[host]\share"),
            ("ssh deploy@gateway", "ssh [user]@[host]"),
        ],
    );
}

#[test]
fn code_and_data_are_left_out() {
    check(
        Redactor::summary,
        &[
            (
                "## Task\n\n**Run** this:\n```sh\nmake\n```\nThen stop.",
                "Task Run this: [code] Then stop.",
            ),
            ("Load\n{\n  \"a\": [1]\n}\nand report.", "Load [data] and report."),
        ],
    );
}

#[test]
fn notes_keep_tickets() {
    check_kept(Redactor::note, &["INC-1234: refund dispute, see #123 and CHG0012345"]);
}

#[test]
fn labels_keep_names() {
    check_kept(
        Redactor::label,
        &[
            "mcp__tickets__create_issue",
            "WebFetch",
            "gpt-5.6-luna",
            "claude-opus-4-5-20251101",
            "gpt-4o-2024-08-06",
            "codex_exec",
            "2.1.358",
            "0.171.0-alpha.3",
            "general-purpose",
            "/root/fixer",
            "irrlicht",
            "shop2",
            "Nietzsche",
            "fix/password-reset",
            "worktree-agent-a1b2c3d4",
            "danger-full-access",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "claude-opus-4-6[1m]",
            "mcp__claude_ai_Gmail__search",
            "qwen2.5-coder:32b",
            "next.js",
            "支付服务",
            "xkcd-bot",
        ],
    );
    check(
        Redactor::label,
        &[("ana@mail.test", "[email]"), ("fix-4111111111111111", "fix-[number]")],
    );
}

#[test]
fn paths_lose_users_and_credentials() {
    check(
        Redactor::path,
        &[
            ("/home/ana.lima/work/irrlicht", "/home/[user]/work/irrlicht"),
            (r"C:\Users\Mary Ann\source", r"C:\Users\[user]\source"),
            ("~ana/notes", "~[user]/notes"),
            ("projects/-home-ana-lima-work-shop", "projects/-home-[user]-work-shop"),
            ("https://ci:welcome@git.corp/team/shop.git", "https://[secret]@[host]/team/shop.git"),
            ("git@git.acme.io:team/shop.git", "git@[host]:team/shop.git"),
        ],
    );
    check_kept(
        Redactor::path,
        &[
            "git@github.com:tokio-rs/tokio.git",
            "src/home/index.ts",
            "sessions/2026/03/14/rollout-2026-03-14T09-26-53-019ce0a1-5823-733e-8056-0406f7a48cf8.jsonl.zst",
            "subagents/agent-aedbf9eaea46fce56.jsonl",
        ],
    );
}

#[test]
fn identifiers_are_kept_or_replaced_whole() {
    check_kept(Redactor::identifier, &["toolu_01S2kw8Yd6p9bLrE", "task-mk3j2-ab12cd", ""]);
    check(Redactor::identifier, &[("two words", "[id]"), ("id:ana@mail.test", "[email]")]);
}

#[test]
fn terms_are_masked_by_every_method() {
    let redactor = Redactor::with_terms(&["Blue Église".into(), "term".into(), " ".into()]);
    assert_eq!(redactor.summary("Ship BLUE\nÉGLISE now").as_str(), "Ship [term] now");
    assert_eq!(redactor.label("long-TERM").as_str(), "long-[term]");
    assert_eq!(redactor.identifier("term-1").as_str(), "[term]");
    assert_eq!(redactor.mask("{\"a\":\"blue \\u00e9glise\"}"), "{\"a\":\"[term]\"}");
}

#[test]
fn known_credentials_are_found_and_masked() {
    let redactor = Redactor::default();
    for credential in credentials(&mut Rng::with_seed(1)) {
        let text = format!("请用{credential}, then stop");
        let part = &credential[credential.len() / 2..][..6];
        assert!(holds_credential(&text), "{text}");
        assert!(!redactor.summary(&text).as_str().contains(part), "{text}");
        assert!(!holds_credential(&redactor.mask(&text)), "{text}");
        assert!(redactor.identifier(&credential).as_str().starts_with('['), "{text}");
    }
}

#[test]
fn placeholders_are_not_credentials() {
    for text in [
        &format!("AKIA{}", "IOSFODNN7EXAMPLE"),
        &format!("ghp_{}", "x".repeat(36)),
        "postgres://user:password@localhost/db or https://ci:${TOKEN}@host",
        "http://localhost:8080/@scope/package",
        "sk-learn-compatible-estimator-interface and npm_config_registry_for_the_whole_team",
        "a file that starts with -----BEGIN PRIVATE KEY----- is refused",
        "the password is welcome",
    ] {
        assert!(!holds_credential(text), "{text}");
    }
}

#[test]
fn mask_keeps_code_and_ids() {
    let text = "fn login(password: &str, token: Token) {\n\tlet secret = read_secret(path)?;\n}\n\
        {\"sessionId\":\"31c28c26-5823-433e-8056-0406f7a48cf8\",\"input_tokens\":123456,\"exit_code\":127,\"a\":\"\\u00e9\"}\n\
        commit 368750cee35f31935640a34ad199e889fc60f1a8 by toolu_016tmNQR9mqpR6TxWAN31ZJ3\r\n";
    assert_eq!(Redactor::default().mask(text), text);
}

#[test]
fn mask_follows_json_within_json() {
    let line = r#"{"pin":4821,"args":"{\"password\":\"a \\\"b\\\"\"}","text":"card 4111 1111 1111 1111\npwd=abc"}"#;
    let masked = r#"{"pin":"[secret]","args":"{\"password\":\"[secret]\"}","text":"card [number]\npwd=[secret]"}"#;
    assert_eq!(Redactor::default().mask(line), masked);
}

#[test]
fn random_tokens_are_masked_whatever_their_format() {
    let (redactor, mut rng) = (Redactor::default(), Rng::with_seed(2));
    for _ in 0..2000 {
        let length = rng.usize(16..60);
        let token = random(&mut rng, BASE62, length);
        assert_eq!(redactor.summary(&format!("Try {token} now")).as_str(), "Try [secret] now");
    }
}

#[test]
fn no_cut_shows_part_of_a_value() {
    let redactor = Redactor::default();
    for length in 0..400 {
        // A long token shrinks to a mark, which brings the end of the excerpt into view.
        for opening in ["q7".repeat(length / 2), "go ".repeat(length / 3)] {
            let text = format!("{opening} 4111 1111 1111 1111 {}", "and so on ".repeat(50));
            assert!(!redactor.summary(&text).as_str().contains("11"), "{text}");
        }
    }
}

/// Text made of the things that rules look for, in any order.
fn jumble(rng: &mut Rng) -> String {
    const PARTS: &str = "password|token|pin|is|as the|born|ssh|mysql|-p|--|=|:|::|/|\\|@|.|,|;|-|_|\"|'|`|```|(|)|[|]|{|}|\
        <|>| | | | | |\n|\t|\u{1b}|\u{202e}|\u{200b}|é|İ|…|“|密码|是|王|伟|路|号|京|비밀번호|는|김민수|로|시|１|0|12|4111|1985|\
        2026-03-14|Mark|Priya|Street|the|x7Qz|home|Users|~|://|corp|[secret]|[name]|**|# |Cookie|-----BEGIN|eyJ|😀";

    let parts: Vec<_> = PARTS.split('|').collect();
    let most = if rng.u8(..8) == 0 { 300 } else { 16 };
    (0..rng.usize(..most)).map(|_| parts[rng.usize(..parts.len())]).collect()
}

#[test]
fn clear_text_is_one_short_visible_line_and_stays_as_it_is() {
    type Method = fn(&Redactor, &str) -> Clear;
    let methods: [(Method, usize); 5] = [
        (Redactor::summary, 160),
        (Redactor::note, 500),
        (Redactor::label, 120),
        (Redactor::path, 1024),
        (Redactor::identifier, 128),
    ];
    let (redactor, mut rng) = (Redactor::with_terms(&["sec".into()]), Rng::with_seed(3));
    for _ in 0..ROUNDS {
        let text = jumble(&mut rng);
        for (method, limit) in methods {
            let clear = method(&redactor, &text);
            let is_hidden = |c: char| c.is_control() || c == '\u{202e}' || c == '\u{200b}';
            assert!(!clear.as_str().contains(is_hidden), "{text:?}");
            assert!(clear.as_str().chars().count() <= limit, "{text:?}");
            assert_eq!(method(&redactor, clear.as_str()), clear, "{text:?}");
        }
    }
}

#[test]
fn masked_text_stays_as_it_is_and_json_stays_valid() {
    let (redactor, mut rng) = (Redactor::default(), Rng::with_seed(4));
    for _ in 0..ROUNDS {
        let text = jumble(&mut rng);
        let inner = serde_json::json!({ jumble(&mut rng): text, "pin": 1234 }).to_string();
        let line = serde_json::json!({ "text": text, "arguments": inner }).to_string();
        let masked = redactor.mask(&line);
        assert!(serde_json::from_str::<serde_json::Value>(&masked).is_ok(), "{line}");
        for masked in [masked, redactor.mask(&text)] {
            assert_eq!(redactor.mask(&masked), masked, "{text:?}");
        }
    }
}

#[test]
fn a_separate_accent_changes_nothing() {
    let redactor = Redactor::with_terms(&["Cre\u{300}me".into()]);
    let apart = "Ask Zoe\u{308} Mu\u{308}ller about cre\u{300}me, and cr\u{e8}me.";
    assert_eq!(redactor.summary(apart).as_str(), "Ask [name] about [term], and [term].");
    assert!(!redactor.mask(apart).contains("me"));
}
