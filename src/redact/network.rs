//! Hosts, email addresses, and IP and MAC addresses.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use super::mark::{Findings, Mark};
use super::text::{
    behind, has_digit, is_among, is_cjk, is_digits, is_han, is_lowercase, occurrences, run_end,
    run_start, runs, runs_near, starts_word, within,
};
use super::{Genre, credential, lexicon};

/// Sites that say nothing about who uses them. Only the subdomains below are as harmless.
const PUBLIC: &str = "github.com githubusercontent.com gitlab.com bitbucket.org codeberg.org \
    sr.ht crates.io docs.rs rust-lang.org npmjs.com npmjs.org nodejs.org pypi.org python.org \
    go.dev golang.org mozilla.org wikipedia.org stackoverflow.com w3.org ietf.org rfc-editor.org \
    kernel.org debian.org ubuntu.com apache.org docker.com docker.io ghcr.io kubernetes.io k8s.io \
    openai.com chatgpt.com anthropic.com claude.ai claude.com google.com googleapis.com \
    microsoft.com apple.com amazon.com cloudflare.com stripe.com slack.com discord.com \
    huggingface.co arxiv.org sqlite.org postgresql.org git-scm.com react.dev typescriptlang.org \
    youtube.com example.com example.org socket.io asp.net";
const PUBLIC_SUBDOMAINS: &str = "www api docs doc raw gist developer developers learn en pkg \
    registry hub platform code blog help support hooks proxy cloud aws datatracker git";

/// Endings that only a private network uses.
const PRIVATE_ENDINGS: &str =
    "internal local localdomain corp lan intra intranet private svc consul arpa onion priv";
const ENDINGS: &str = "com net org edu gov io co cn kr jp uk de fr ru br au eu nl ca ch tw hk sg \
    xyz biz ai test invalid example prod";
/// Endings that code uses too, as in `logger.info`.
const AMBIGUOUS_ENDINGS: &str = "dev app cloud info tech site online home office us in me it es \
    se no int ad dmz vpc mgmt lab staging stage stg qa cluster default \
    pl dk fi cz pt nz za mx ar il ie vn tr ua ro ph";
/// Words that, with a number, name a machine: `db-prod-3`, `web01`.
const ROLES: &str = "db prod prd stg staging srv web bastion jump vm ci dc ip gw nas mail smtp \
    proxy jenkins host server master replica pg redis kafka mysql desktop laptop uat preprod";
/// Words that do so only between a name and a number: `nyc-app-07`, unlike `worker-2`.
const WEAK_ROLES: &str = "app api node worker dev qa cache edge lb";

pub(super) fn find(found: &mut Findings, genre: Genre) {
    let text = found.text();
    for at in occurrences(text, "://") {
        authority(found, at + "://".len());
    }
    for at in occurrences(text, "\\\\") {
        let host = at + 2..run_end(text, at + 2, is_host_char);
        if starts_word(text, at)
            && !text[..at].ends_with([':', ']', '.'])
            && text[host.end..].starts_with('\\')
        {
            found.mask(host, Mark::Host);
        }
    }
    find_emails(found);
    find_spelled_emails(found);
    for at in occurrences(text, "@") {
        login(found, at);
    }
    for range in runs_near(text, |byte| byte == b':', |c| c.is_ascii_alphanumeric() || c == ':') {
        colon_address(found, range);
    }
    // A bare host has a domain, a number or a port.
    let is_clue = |byte| matches!(byte, b'.' | b'0'..=b':');
    for range in runs_near(text, is_clue, |c| is_host_char(c) || c == '_') {
        let name = text[range.clone()].trim_end_matches(['.', '-']);
        bare_host(found, range.start..range.start + name.len(), genre);
    }
}

pub(super) fn find_emails(found: &mut Findings) {
    let text = found.text();
    for at in memchr::memchr_iter(b'@', text.as_bytes()) {
        let (user, host) = around(text, at);
        let ending = text[host.clone()].rsplit_once('.').map_or("", |(_, ending)| ending);
        let is_domain = ending.len() >= 2
            && ending.chars().all(char::is_alphabetic)
            && !is_among(ending, "png jpg svg js");
        let before = behind(text, user.start, 64).rsplit(|c: char| !c.is_ascii_graphic()).next();
        let is_in_url = before
            .and_then(|url| url.rsplit_once("://"))
            .is_some_and(|(_, rest)| rest.ends_with(':') && !rest.contains('/'));
        if is_domain && !is_in_url && !user.is_empty() && &text[user.clone()] != "git" {
            found.mask(user.start..host.end, Mark::Email);
        }
    }
}

/// `ana at mail dot com`, `ana [at] mail.com`, `ana%40mail.com`
fn find_spelled_emails(found: &mut Findings) {
    let text = found.text();
    for at in occurrences(text, "%40") {
        let (user, _) = around(text, at);
        if !user.is_empty() {
            found.mask(user.start..run_end(text, at + "%40".len(), is_host_char), Mark::Email);
        }
    }
    let is_spelled = memchr::memchr2_iter(b't', b'T', text.as_bytes()).any(|at| {
        matches!(
            text.as_bytes()[..at],
            [.., b'd' | b'D', b'o' | b'O'] | [.., b'[' | b'(', b'a' | b'A']
        )
    });
    if !is_spelled {
        return;
    }
    let words: Vec<_> = runs(text, 0..text.len(), |c| is_host_char(c) || c == '_').collect();
    let word = |index: usize| words.get(index).map_or("", |range| &text[range.clone()]);
    for at in (1..words.len()).filter(|&index| word(index).eq_ignore_ascii_case("at")) {
        let mut last = at + 1;
        while word(last + 1).eq_ignore_ascii_case("dot") {
            last += 2;
        }
        let is_bracketed = text[..words[at].start].ends_with(['[', '('])
            && text[words[at].end..].starts_with([']', ')']);
        if last < words.len() && (last > at + 1 || is_bracketed) {
            found.mask(words[at - 1].start..words[last].end, Mark::Email);
        }
    }
}

fn is_host_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '.' || c == '-'
}

/// The user before the `@` at `at`, and the host after it.
fn around(text: &str, at: usize) -> (Range<usize>, Range<usize>) {
    let is_letter = |c: char| c.is_alphanumeric() && !is_cjk(c);
    let before = behind(text, at, 64);
    let user = &before[run_start(before, before.len(), |c| is_letter(c) || "._%+-'".contains(c))..];
    let user = user.trim_start_matches(|c: char| !c.is_alphanumeric());
    let near = within(text, at, 256);
    let is_chinese = near[run_end(near, at + 1, is_han)..]
        .strip_prefix('.')
        .is_some_and(|ending| ending.starts_with(is_han));
    let end =
        run_end(near, at + 1, |c| is_letter(c) || is_host_char(c) || (is_chinese && is_han(c)));
    (at - user.len()..at, at + 1..text[..end].trim_end_matches(['.', '-']).len())
}

/// The user and host of a URL.
fn authority(found: &mut Findings, mut start: usize) {
    let text = found.text();
    let user_end = run_end(text, start, |c| c.is_ascii_graphic() && !"/@".contains(c));
    let user_end = credential::url_password(text, start).map_or(user_end, |password| password.end);
    if text[user_end..].starts_with('@') {
        if &text[start..user_end] != "git" {
            found.mask(start..user_end, Mark::Secret);
        }
        start = user_end + 1;
    }
    let name =
        text[start..run_end(text, start, |c| is_host_char(c) || c == '_')].trim_end_matches('.');
    host(found, start..start + name.len());
}

/// `user@host`, unlike `package@latest`; and `user:password@host` without a scheme.
fn login(found: &mut Findings, at: usize) {
    let text = found.text();
    let (user, name) = around(text, at);
    let target = &text[name.clone()];
    let is_address = target.parse::<Ipv4Addr>().is_ok();
    let is_version = target.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    let is_commit = target.len() >= 7 && target.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_tag = is_among(target, "latest next main master stable beta nightly head sha256");
    if user.is_empty() || target.is_empty() || (!is_address && (is_version || is_commit || is_tag))
    {
        return;
    }
    let start = run_start(text, user.start, |c| c.is_ascii_graphic() && !"\"'`(=/<[]".contains(c));
    if text[start..at].contains(':') && !text[start..].starts_with("mailto:") {
        found.mask(start..at, Mark::Secret);
    } else if &text[user.clone()] != "git" {
        found.mask(user, Mark::User);
    }
    host(found, name);
}

/// Masks what is known to be a host, with its port, unless it is public or this machine.
fn host(found: &mut Findings, name: Range<usize>) {
    let text = found.text();
    let host = &text[name.clone()];
    if is_public(host) || is_among(host, "localhost 127.0.0.1 0.0.0.0") {
        found.spare(name);
    } else if !host.is_empty() {
        let mark = if host.parse::<Ipv4Addr>().is_ok() { Mark::Ip } else { Mark::Host };
        found.mask(name.start..port_end(text, name.end), mark);
    }
}

fn port_end(text: &str, at: usize) -> usize {
    let Some(rest) = text[at..].strip_prefix(':') else {
        return at;
    };
    let port = &rest[..run_end(rest, 0, |c| c.is_ascii_alphanumeric())];
    // `node:20-alpine` and `python:3.12` are images.
    let is_tag = rest[port.len()..]
        .strip_prefix(['-', '.'])
        .is_some_and(|tag| port.len() == 2 && tag.starts_with(char::is_alphanumeric));
    if is_digits(port) && (2..=5).contains(&port.len()) && !is_tag {
        at + 1 + port.len()
    } else {
        at
    }
}

fn is_public(host: &str) -> bool {
    let subdomain = host.split_once('.').filter(|(first, _)| is_among(first, PUBLIC_SUBDOMAINS));
    is_among(host, PUBLIC) || subdomain.is_some_and(|(_, rest)| is_public(rest))
}

/// A host that only its own shape gives away.
fn bare_host(found: &mut Findings, range: Range<usize>, genre: Genre) {
    let text = found.text();
    let name = &text[range.clone()];
    let has_port = port_end(text, range.end) > range.end + 2;
    let is_in_path = text[..range.start].ends_with(['/', '\\']);
    let is_host = match name.rsplit_once('.') {
        Some(_) if name.starts_with('.') && !name[1..].contains('.') => false,
        Some(_) if name.starts_with(".env") => false,
        Some(_) if name.parse::<Ipv4Addr>().is_ok() => true,
        Some((stem, ending)) => {
            let is_elaborate = stem.contains(['.', '-']) || has_digit(stem);
            let is_call = text[range.end..].starts_with('(');
            let is_domain = is_among(ending, ENDINGS)
                && (genre == Genre::Prose
                    || stem.contains('.')
                    || text[range.end..].starts_with([':', '/']) && !is_in_path);
            let is_served =
                has_port && !is_in_path && !is_digits(ending) && !lexicon::has_extension(name);
            !is_call
                && (is_among(ending, PRIVATE_ENDINGS)
                    || is_domain
                    || is_served
                    || name.split('.').all(is_numbered_word)
                    || (is_elaborate
                        && is_among(ending, AMBIGUOUS_ENDINGS)
                        && (stem.contains('.') || !lexicon::has_extension(name))))
                || is_public(name)
        }
        None if genre != Genre::Prose || is_in_path || !name.starts_with(char::is_alphabetic) => {
            false
        }
        None if has_port => {
            (!name.contains('_') || name.split('_').any(|part| is_among(part, ROLES)))
                && !is_among(
                    name,
                    "line port code status error exit timeout limit Makefile Dockerfile",
                )
        }
        None => is_machine(name) || (has_digit(name) && is_dialled(text, &range)),
    };
    if is_host {
        host(found, range);
    }
}

/// Whether a command connects to the name at `range`, as in `psql -h x` or `scp a x:/srv`.
fn is_dialled(text: &str, range: &Range<usize>) -> bool {
    const COMMANDS: [&str; 8] =
        ["-h ", "-H ", "ping ", "telnet ", "sftp ", "mosh ", "nslookup ", "nc "];

    let (before, after) = (&text[..range.start], &text[range.end..]);
    COMMANDS
        .iter()
        .any(|command| before.ends_with(command) && starts_word(text, range.start - command.len()))
        || after.starts_with(":~")
        || (after.starts_with(":/") && !after.starts_with("://"))
}

/// `gateway64` or `dc7`, unlike the `v1` of a version.
fn is_numbered_word(label: &str) -> bool {
    let word = label.trim_end_matches(|c: char| c.is_ascii_digit());
    (2..label.len()).contains(&word.len()) && is_lowercase(word)
}

fn is_machine(name: &str) -> bool {
    let is_ticket = name
        .split_once('-')
        .is_some_and(|(key, number)| is_digits(number) && !key.contains(char::is_lowercase));
    if !has_digit(name) || is_ticket || name.contains('_') {
        return false;
    }
    let mut parts = name.rsplit('-');
    let is_fleet = parts.next().is_some_and(|number| number.len() > 1 && is_digits(number))
        && parts.next().is_some_and(|role| is_among(role, WEAK_ROLES))
        && parts.next().is_some();
    is_fleet
        || name
            .split('-')
            .any(|part| is_among(part.trim_end_matches(|c: char| c.is_ascii_digit()), ROLES))
}

/// An IPv6 or MAC address, or a fingerprint, unlike the time `12:30:45` and the path `Feed::add`.
fn colon_address(found: &mut Findings, range: Range<usize>) {
    let text = &found.text()[range.clone()];
    if !text.contains(':') || !has_digit(text) {
        return;
    }
    let is_hex =
        |group: &str| group.len() <= 4 && group.bytes().all(|byte| byte.is_ascii_hexdigit());
    let unlabelled =
        text.split_once(':').filter(|(label, _)| !is_hex(label)).map_or(text, |(_, rest)| rest);
    let address =
        unlabelled.strip_suffix(':').filter(|rest| !rest.ends_with(':')).unwrap_or(unlabelled);
    let is_long = address.split(':').count() >= 6 && address.split(':').all(is_hex);
    if is_long || address.parse::<Ipv6Addr>().is_ok_and(|ip| !ip.is_loopback()) {
        let start = range.end - unlabelled.len();
        found.mask(start..start + address.len(), Mark::Ip);
    }
}
