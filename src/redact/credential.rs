//! Credentials in a known form: vendors' keys, private key blocks, JWTs and passwords in URLs.

use std::ops::Range;
use std::sync::LazyLock;

use super::keywords::Keywords;
use super::mark::{Findings, Mark};
use super::text::{
    behind, has_digit, is_among, is_digits, run_end, run_start, starts_word, within,
};

#[derive(Clone, Copy)]
enum Form {
    /// A prefix and then at least this many characters of key.
    Key(usize),
    /// The same, where the key also has dots.
    Dotted(usize),
    /// A prefix and then exactly 16 capitals and digits.
    AwsKeyId,
    Jwt,
    PrivateKey,
    UrlPassword,
    /// A host and path, after which the rest of the URL is the credential.
    Webhook,
    /// A bot's number, a colon and a key.
    Telegram,
}

/// Each form with the space-separated strings that announce it.
const FORMS: &[(Form, &str)] = &[
    (
        Form::Key(30),
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ hf_ npm_ pypi- AIza dapi dop_v1_ doo_v1_",
    ),
    (
        Form::Key(30),
        "gsk_ xai- r8_ pplx- ntn_ lin_api_ shpat_ shpss_ sbp_ nvapi- figd_ ATATT PMAK-",
    ),
    (
        Form::Key(20),
        "sk- sk_live_ sk_test_ rk_live_ whsec_ glpat- glrt- glsa_ dckr_pat_ GOCSPX- tskey-",
    ),
    (Form::Key(20), "xoxb- xoxp- xoxa- xoxs- xapp- sq0atp- sq0csp- sntrys_ AGE-SECRET-KEY-"),
    (Form::Key(12), "LTAI AKID"),
    (Form::Dotted(24), "hvs. hvb. ya29. SG. dp.pt. dp.st."),
    (Form::AwsKeyId, "AKIA ASIA"),
    (Form::Jwt, "eyJ"),
    (Form::PrivateKey, "-----BEGIN"),
    (Form::UrlPassword, "://"),
    (Form::Webhook, "hooks.slack.com/services/ discord.com/api/webhooks/ office.com/webhookb2/"),
    (Form::Webhook, "/bot/v2/hook/"),
    (Form::Telegram, ":AA"),
];

static ANNOUNCERS: LazyLock<Keywords<Form>> = LazyLock::new(|| Keywords::new(FORMS, ' '));

/// Masks every credential in a known form, examples included.
pub(super) fn find(found: &mut Findings) {
    for range in credentials(found.text()) {
        found.mask(range, Mark::Secret);
    }
}

/// Whether `text` holds a credential that is not an example.
pub(super) fn holds_real(text: &str) -> bool {
    credentials(text).any(|range| !is_example(&text[range]))
}

fn credentials(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let (prefix, spelling, form) = ANNOUNCERS.find(text, at)?;
            at = prefix.end;
            if &text[prefix.clone()] == spelling
                && let Some(credential) = form.read(text, prefix)
            {
                at = credential.end;
                return Some(credential);
            }
        }
    })
}

impl Form {
    fn read(self, text: &str, prefix: Range<usize>) -> Option<Range<usize>> {
        let Range { start, end: body } = prefix;
        match self {
            Self::PrivateKey => private_key(text, start),
            Self::UrlPassword => url_password(text, body),
            Self::Webhook => {
                key(text, body, 20, |c| is_key_char(c) || "/@".contains(c)).map(|end| body..end)
            }
            Self::Telegram => {
                let number = behind(text, start, 12);
                let digits = number.len() - run_start(number, number.len(), |c| c.is_ascii_digit());
                let end = key(text, body, 30, is_key_char).filter(|_| digits >= 8)?;
                Some(start - digits..end)
            }
            _ if !starts_word(text, start) => None,
            Self::Key(shortest) => key(text, body, shortest, is_key_char).map(|end| start..end),
            Self::Dotted(shortest) => {
                key(text, body, shortest, |c| is_key_char(c) || c == '.').map(|end| start..end)
            }
            Self::AwsKeyId => {
                let is_id_char = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit();
                let end = run_end(within(text, body, 17), body, is_id_char);
                (end - body == 16).then_some(start..end)
            }
            Self::Jwt => {
                let header = run_end(within(text, body, 4096), body, is_key_char);
                text[header..].starts_with(".ey").then_some(())?;
                key(text, body, 30, |c| is_key_char(c) || c == '.').map(|end| start..end)
            }
        }
    }
}

fn is_key_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// The end of the key that starts at `at`, unless it is short or a name such as `npm_config_cache`.
fn key(
    text: &str,
    at: usize,
    shortest: usize,
    belongs: impl Fn(char) -> bool + Copy,
) -> Option<usize> {
    let head = &text[at..run_end(within(text, at, 96), at, belongs)];
    let is_opaque = |part: &str| {
        let capitals = part.bytes().filter(u8::is_ascii_uppercase).count();
        part.len() >= 10
            && (has_digit(part) || (4 * capitals > part.len() && capitals < part.len()))
    };
    (head.len() >= shortest && head.split(['_', '-', '.', '/']).any(is_opaque))
        .then(|| text[..run_end(text, at, belongs)].trim_end_matches('.').len())
}

/// A PEM block, to its last line or else as far as it looks like base64.
fn private_key(text: &str, start: usize) -> Option<Range<usize>> {
    const DASHES: &str = "-----";

    let label = start + DASHES.len();
    let length = within(text, label, 48)[label..].find(DASHES)?;
    text[label..label + length].contains("PRIVATE KEY").then_some(())?;
    let body = label + length + DASHES.len();

    // The headers of an encrypted key have single dashes, so five of them end the body.
    let rest = &within(text, body, 16 * 1024)[body..];
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    let has_key = |part: &str| part.split(|c| !is_base64(c)).any(|line| line.len() >= 20);
    if let Some(footer) = rest.find(DASHES).filter(|&at| rest[at..].starts_with("-----END"))
        && has_key(&rest[..footer])
    {
        let end =
            run_end(text, body + footer + DASHES.len(), |c| c.is_ascii_uppercase() || c == ' ');
        return Some(start..end + if text[end..].starts_with(DASHES) { DASHES.len() } else { 0 });
    }

    let mut end = body;
    loop {
        let line = run_end(text, end, |c| c.is_ascii_whitespace() || c == '\\');
        let line_end = run_end(text, line, is_base64);
        if line_end - line < 16 {
            return (end > body).then_some(start..end);
        }
        end = line_end;
    }
}

/// The password in `user:password@host`. People do not escape it, so it runs to the last `@`.
pub(super) fn url_password(text: &str, authority: usize) -> Option<Range<usize>> {
    let is_url_char = |c: char| c.is_ascii_graphic() && !"\"`<>\\".contains(c);
    let url = &text[authority..run_end(within(text, authority, 256), authority, is_url_char)];
    let colon = url.find([':', '/', '[']).filter(|&at| url[at..].starts_with(':'))?;
    let first_at = colon + url[colon..].find('@')?;
    let host_end = run_end(url, first_at, |c| c != '/');
    let password = &url[colon + 1..url[..host_end].rfind('@')?];
    let is_port = password.split_once(['/', ',']).is_some_and(|(port, _)| is_digits(port));
    let start = authority + colon + 1;
    (!is_port && !password.is_empty()).then_some(start..start + password.len())
}

fn is_example(credential: &str) -> bool {
    const HINTS: &str =
        "example xxxxx your_ your- placeholder redacted changeme dummy 1234567890 abcdefgh *** ...";
    const STAND_INS: &str = "password pass passwd pwd pw p secret token key apikey api_key \
        mypassword mysecretpassword postgres root admin guest user test bar x xxx x-oauth-basic";
    /// The signature of the token that JWT tutorials copy from each other.
    const TUTORIAL_JWT: &str = ".sflkxwrjsmekkf2qt4";

    let lower = credential.to_ascii_lowercase();
    let tail = &lower.as_bytes()[lower.len().saturating_sub(16)..];
    let is_variable = credential.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
        && ["pass", "token", "secret", "_"].iter().any(|hint| lower.contains(hint));
    lower.starts_with(['$', '{', '%', '[', '('])
        || is_variable
        || is_among(&lower, STAND_INS)
        || HINTS.split(' ').any(|hint| lower.contains(hint))
        || lower.contains(TUTORIAL_JWT)
        || tail.iter().all(|&byte| byte == tail[0])
}
