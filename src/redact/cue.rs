//! Words that announce a sensitive value: `password is`, `--token`, `密码是`, `비밀번호는`.

use std::ops::Range;
use std::sync::LazyLock;

use super::keywords::Keywords;
use super::mark::{Findings, Mark};
use super::text::{
    behind, is_among, is_han, is_hangul, occurrences, opening, run_end, run_start, starts_word,
    within, word_before,
};
use super::value::{self, Value};

/// What a cue announces, which decides what its value may look like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cue {
    /// Anything at all, even a dictionary word.
    Password,
    /// A word that means a password when it is assigned to, and often something else.
    Pass,
    /// Several words.
    Phrase,
    /// A few digits.
    Pin,
    /// An opaque string, or whatever is assigned.
    Token,
    /// An opaque string only, since the word has other uses.
    Key,
    /// A user and a password together.
    Login,
    /// An HTTP header whose whole value is sensitive.
    Header,
    /// A program that takes a password after this flag.
    Program(&'static str),
    /// A command that takes a password after this many other arguments.
    Positional(usize),
    User,
    Host,
    Birth,
    /// The number of a document, account or vehicle.
    Document,
}

/// Each cue with the comma-separated words that give it.
const CUES: &[(Cue, &str)] = &[
    (Cue::Password, "password,passwd,passcode,identified by,requirepass,masterauth"),
    (Cue::Password, "密码,密碼,口令,비밀번호,패스워드,암호,비번"),
    (Cue::Password, "storepass,keypass,admin /"),
    (Cue::Pass, "pass,pwd,pw,psk,root /"),
    (Cue::Phrase, "passphrase,pass phrase,seed phrase,recovery phrase,seed words,mnemonic"),
    (Cue::Phrase, "security answer,maiden name,助记词,복구 문구"),
    (Cue::Pin, "pin,otp,totp,cvv,cvc,2fa,mfa,code"),
    (Cue::Pin, "验证码,校验码,安全码,动态码,인증번호,인증 번호,코드,핀"),
    (Cue::Token, "token,secret,apikey,api_key,api-key,api key,accesskey,accountkey,privatekey"),
    (
        Cue::Token,
        "access_key,private_key,signing_key,encryption_key,master_key,license_key,app_key",
    ),
    (Cue::Token, "密钥,秘钥,令牌,토큰,시크릿"),
    (Cue::Key, "key,auth,bearer,sig,signature,salt,session,sessionid,키"),
    (Cue::Login, "credential,credentials,creds,login,凭据,凭证,账号,계정"),
    (Cue::Header, "authorization,cookie"),
    (Cue::Program("-p"), "mysql,mysqldump,mariadb,sshpass,docker login,mongo,mongosh,7z"),
    (Cue::Program("-p"), "az login,oc login,podman login,registry login"),
    (Cue::Program("-P"), "sqlcmd,zip,unzip,ipmitool,mosquitto_pub,mosquitto_sub"),
    (Cue::Program("-N"), "ssh-keygen"),
    (Cue::Program("-k"), "openssl enc"),
    (Cue::Program("-c"), "snmpwalk,snmpget"),
    (Cue::Program("--body"), "secret set"),
    (Cue::Program("BY"), "identified with"),
    (Cue::Program("-U"), "smbclient"),
    (Cue::Program("-a"), "redis-cli"),
    (Cue::Program("-w"), "ldapsearch"),
    (Cue::Program("-u"), "curl"),
    (Cue::Positional(0), "/user:,vault login,convertto-securestring"),
    (Cue::Positional(1), "htpasswd -nb,rabbitmqctl add_user,rabbitmqctl change_password"),
    (Cue::Positional(2), "htpasswd -b,htpasswd -cb"),
    (Cue::Program("with"), "log in as,login as,sign in as"),
    (Cue::User, "user,username,uid,用户名,아이디"),
    (Cue::Host, "host,hostname,server,ssh,主机,服务器,호스트,서버"),
    (Cue::Birth, "birth,birthday,birthdate,born,dob,生日,出生,생년월일,생일"),
    (
        Cue::Document,
        "passport,plate,licence,license,ssn,account,phone,zip code,postcode,employee,patient",
    ),
    (Cue::Document, "护照,车牌,身份证,工号,여권,차량번호,사번"),
];

static WORDS: LazyLock<Keywords<Cue>> = LazyLock::new(|| Keywords::new(CUES, ','));

/// How a value is tied to its cue, from the firmest to the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Link {
    /// `password=x`, `--password x`, `"password": x`, `<password>x`
    Assigned,
    /// `password = x`, where code would have an expression
    Declared,
    /// `password: x`
    Labelled,
    /// `the password for the database is x`
    Stated,
    /// `password x`
    Adjacent,
}

/// Masks the values of all cues.
pub(super) fn find_all(found: &mut Findings) {
    find(found, |_| true);
}

/// Masks the values of the cues that announce secrets.
pub(super) fn find_secrets(found: &mut Findings) {
    find(found, |cue| cue.mark() == Mark::Secret);
}

/// Whether `value` is a secret when it is that of the JSON field `name`.
pub(super) fn is_secret_field(name: &str, value: &str) -> bool {
    cues(name).any(|(cue, word)| {
        // Clients keep their own ids in fields such as `sessionId` and `key`.
        cue.mark() == Mark::Secret
            && cue != Cue::Key
            && name_end(name, cue, word.end) == Some(name.len())
            && (cue != Cue::Pin || is_pin(&name[word.clone()], "", &name[..word.start]))
            && Value::field(value).fits(cue, Link::Assigned)
    })
}

fn find(found: &mut Findings, is_wanted: impl Fn(Cue) -> bool) {
    let text = found.text();
    for pipe in occurrences(text, "|") {
        if let Some(range) = value::piped(text, pipe) {
            found.mask(range, Mark::Secret);
        }
    }
    let mut done = 0;
    for (cue, word) in cues(text) {
        if word.start < done || !is_wanted(cue) {
            continue;
        }
        if let Some(range) =
            phrase_start(text, cue, &word).and_then(|at| value::preceding(text, at, cue))
        {
            found.mask(range, Mark::Secret);
        }
        if let Some(range) = announced(within(text, word.end, 4096), cue, word) {
            // The text was cut to bound the search; the value must not be.
            let is_cut =
                text.len() > range.end && text.as_bytes()[range.end].is_ascii_alphanumeric();
            done = if is_cut { run_end(text, range.end, value::is_bare) } else { range.end };
            found.mask(range.start..done, cue.mark());
        }
    }
}

/// Where the name of a secret that may follow its value starts: `code` needs the word before it.
fn phrase_start(text: &str, cue: Cue, word: &Range<usize>) -> Option<usize> {
    match cue {
        Cue::Pin if is_among(&text[word.clone()], "code 코드") => {
            let kind = word_before(text, word.start);
            is_pin("code", kind, "").then(|| word.start - kind.len() - 1)
        }
        Cue::Password | Cue::Phrase | Cue::Pin | Cue::Token => Some(word.start),
        _ => None,
    }
}

fn cues(text: &str) -> impl Iterator<Item = (Cue, Range<usize>)> {
    let hits = std::iter::successors(WORDS.find(text, 0), |(word, ..)| WORDS.find(text, word.end));
    hits.map(|(word, _, cue)| (cue, word)).filter(|(cue, word)| {
        let bytes = text.as_bytes();
        let is_suffix = matches!(cue, Cue::Password | Cue::Token | Cue::Phrase);
        let is_in_capitals = matches!(cue, Cue::Pass | Cue::Host | Cue::User)
            && bytes[word.end - 1].is_ascii_uppercase();
        let is_camel = word.start > 0 && bytes[word.start - 1].is_ascii_lowercase();
        is_suffix
            || !bytes[word.start].is_ascii()
            || starts_word(text, word.start)
            || (bytes[word.start].is_ascii_uppercase() && is_camel)
            || (is_in_capitals && text[word.end..].starts_with('='))
    })
}

fn announced(text: &str, cue: Cue, word: Range<usize>) -> Option<Range<usize>> {
    /// Cues that take the next word as their value, with nothing in between.
    const COMMANDS: [&str; 6] =
        ["ssh", "masterauth", "requirepass", "identified by", "admin /", "pw"];
    /// Commands that take a name and a value with only a space in between.
    const SETTERS: [&str; 4] = ["ENV ", "setenv ", "config set ", "configure set "];

    if let Cue::Positional(skipped) = cue {
        return value::argument(text, word.end, skipped);
    }
    let end = name_end(text, cue, word.end)?;
    let before = behind(text, word.start, 48);
    let name = run_start(before, before.len(), is_name_char);
    let (before, prefix) = before.split_at(name);
    match cue {
        Cue::Program(flag) => return value::after_flag(text, end, flag),
        Cue::Pin if !is_pin(&text[word.clone()], before, prefix) => return None,
        // A test runner's verdict.
        Cue::Pass if prefix.is_empty() && text[word.start..].starts_with("PASS:") => return None,
        _ => {}
    }

    if (cue == Cue::Login || text[word.clone()].eq_ignore_ascii_case("auth"))
        && let Some(range) = value::second_of_pair(text, end)
    {
        return Some(range);
    }

    let is_setting = prefix.starts_with('-')
        || (cue != Cue::Key
            && prefix.contains('_')
            && SETTERS.iter().any(|setter| before.ends_with(setter)));
    let is_flag = is_setting && text[end..].starts_with(' ');
    let is_element = before.ends_with('<') && text[end..].starts_with('>');
    let is_command =
        COMMANDS.iter().any(|command| text[word.clone()].eq_ignore_ascii_case(command));
    let direct =
        if is_flag || is_element { Some((Link::Assigned, end + 1)) } else { operator(text, end) };
    if let Some((link, at)) = direct {
        // In code a key is seldom secret; in the environment, as `SHOP_KEY=x`, it mostly is.
        let is_variable = link == Link::Assigned && prefix.ends_with('_') && &text[word] == "KEY";
        return value::read(text, at, if is_variable { Cue::Token } else { cue }, link);
    }
    if let Some(at) = paired(text, word.start - prefix.len()..end, cue) {
        return value::read(text, at, cue, Link::Assigned);
    }
    if end > word.end {
        return None;
    }

    // In `with password x` the next word is the value, whatever it looks like.
    let mut earlier = before.split_whitespace().rev();
    let is_offered = earlier.next().is_some_and(|word| is_among(word, "with using use and"))
        || earlier
            .next()
            .is_some_and(|word| is_among(word, "login user username try use enter with using"));
    let link =
        if is_command || (cue == Cue::Password && (is_offered || !text[word.clone()].is_ascii())) {
            Link::Stated
        } else {
            Link::Adjacent
        };
    let next = run_end(text, end, |c| c == ' ' || c == '(');
    if let Some(aside) = aside_end(text, end) {
        return value::read(text, aside, cue, Link::Stated);
    }
    let is_joined =
        next == end && text[word].is_ascii() && text[end..].starts_with(|c: char| c.is_ascii());
    if is_joined {
        return None;
    }
    value::read(text, next, cue, link)
        .or_else(|| value::read(text, statement(text, end)?, cue, Link::Stated))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// The end of the name that has a cue in it, unless the rest of it changes its meaning: this is
/// how `DB_PASSWORD_PROD` differs from `password_file` and `tokenizer`.
fn name_end(text: &str, cue: Cue, at: usize) -> Option<usize> {
    const QUALIFIERS: &str = "prod production staging dev test live base value key old new admin \
        root plain string str b64 base64 number no code confirmation";

    if !text.as_bytes()[at - 1].is_ascii() {
        return Some(at);
    }
    let end = run_end(within(text, at, 32), at, is_name_char);
    let rest = text[at..end].trim_matches(|c: char| !c.is_ascii_alphabetic());
    let is_qualifier = |word: &str| word.is_empty() || is_among(word, QUALIFIERS);
    (end == at || (cue != Cue::Key && rest.split(['_', '-']).all(is_qualifier))).then_some(end)
}

/// A code is a secret only if it is the kind that lets someone in; an exit code is not.
fn is_pin(word: &str, before: &str, prefix: &str) -> bool {
    const KINDS: &str = "verification security access recovery backup auth authentication \
        authenticator sms time login confirmation door gate alarm unlock reset activation invite \
        factor 2fa mfa otp totp your 인증 보안 복구";

    let mut kind =
        before.split_whitespace().chain([prefix]).flat_map(|word| word.split(['-', '_']));
    !is_among(word, "code 코드")
        || kind.rfind(|word| !word.is_empty()).is_some_and(|kind| is_among(kind, KINDS))
}

/// The assignment that follows a name, and where its value starts.
fn operator(text: &str, name_end: usize) -> Option<(Link, usize)> {
    let closed = run_end(within(text, name_end, 8), name_end, |c| "\\\"'`]*".contains(c));
    let at = run_end(text, closed, |c| c == ' ');
    let at = if text[at..].starts_with("value=") { at + "value".len() } else { at };
    let operator = opening(&text[at..], ":: => := == = : ：").filter(|&found| found != "::")?;
    let after = at + operator.len();
    let start = run_end(text, after, |c| c == ' ' || c == '\t');
    let is_tight = operator == "=" && at == closed;
    if is_tight {
        return Some((Link::Assigned, after));
    }
    // A value alone on the next line still belongs to its label.
    let below = run_end(text, start, char::is_whitespace);
    let is_alone = below > start
        && !text[run_end(text, below, |c| !" :\n".contains(c))..].starts_with([' ', ':']);
    let link = if operator.contains('=') { Link::Declared } else { Link::Labelled };
    Some((link, if is_alone { below } else { start }))
}

/// Where the value starts when its name is data too: `define('DB_PASSWORD', 'x')`, or
/// `name: DB_PASSWORD` and then `value: x`.
fn paired(text: &str, name: Range<usize>, cue: Cue) -> Option<usize> {
    matches!(cue, Cue::Password | Cue::Pass | Cue::Token | Cue::Phrase).then_some(())?;
    let is_gap = |c: char| matches!(c, '"' | '\'' | '\\' | ',' | ' ' | '\n');
    let next = run_end(within(text, name.end, 32), name.end, is_gap);
    let gap = &text[name.end..next];
    if gap.contains([',', '\n']) && text[next..].starts_with("value") {
        return operator(text, next + "value".len()).map(|(_, at)| at);
    }
    let setter = text[..name.start].strip_suffix(['"', '\''])?.strip_suffix('(')?;
    let setter = &setter[run_start(setter, setter.len(), is_name_char)..];
    let is_setter = is_among(setter, "define put putenv set setenv set_var setProperty setItem");
    (is_setter && gap.contains(',') && gap.ends_with(['"', '\''])).then(|| next - 1)
}

/// Where the value starts in `password's x`, `password - x` and `password (staging): x`.
fn aside_end(text: &str, cue_end: usize) -> Option<usize> {
    let rest = &within(text, cue_end, 40)[cue_end..];
    let short = ["'s ", "’s ", " - ", " — ", "（", ", enter ", ", type "]
        .into_iter()
        .find(|link| rest.starts_with(link));
    let bracketed = || rest.strip_prefix(" (").and(rest.find("): ")).map(|at| at + "): ".len());
    Some(cue_end + short.map(str::len).or_else(bracketed)?)
}

/// Where the value starts in a sentence such as `password for the database is x`.
fn statement(text: &str, cue_end: usize) -> Option<usize> {
    const VERBS: &str = "is was are to be as reads remains becomes";
    const ADVERBS: &str = "now still just set currently always simply literally probably to";
    const CHANGES: &str = "changed reset updated rotated";
    const OPENERS: &str =
        "for of on to in at has should will must changed reset set number no i we you";
    const MOST_WORDS: usize = 6;

    let is_filler = |c: char| is_han(c) || is_hangul(c);
    let text = within(text, cue_end, 96);
    let first = run_end(text, cue_end, |c| c == ' ');
    if text[first..].starts_with(is_filler) {
        // The verb or particle is the last letter before the value.
        let mut end = run_end(text, first, |c| is_filler(c) || c == ' ');
        if let Some(sequel) = opening(&text[end..], "，现在是 ，新的是 ，改成了 ，改成 ，改为")
        {
            end += sequel.len();
        }
        let said = text[first..end].trim_end();
        let is_linked = said.ends_with(|c| "是为為成了于는은가이를을로".contains(c))
            || (said.chars().count() <= 2 && !said.ends_with('用'))
            || text[end..].starts_with([':', '：']);
        return is_linked.then(|| run_end(text, end, |c| ":： ".contains(c)));
    }

    let mut at = first;
    for index in 0..MOST_WORDS {
        let end = run_end(text, at, |c| is_name_char(c) || c == '@' || c == '\'');
        let word = &text[at..end];
        let mut next = run_end(text, end, |c| c == ' ' || c == ':');
        if word.is_empty()
            || next == end
            || (index == 0 && !is_among(word, OPENERS) && !is_among(word, VERBS))
        {
            return None;
        }
        let is_preposition = word == "to" && text[next..].starts_with("the ");
        if (is_among(word, VERBS) && !is_preposition) || text[end..next].contains(':') {
            let is_skipped = |(word, rest): &(&str, &str)| {
                is_among(word, ADVERBS) || (is_among(word, CHANGES) && rest.starts_with("to "))
            };
            while let Some((skipped, _)) = text[next..].split_once(' ').filter(is_skipped) {
                next += skipped.len() + 1;
            }
            return Some(next);
        }
        at = next;
    }
    None
}

impl Cue {
    fn mark(self) -> Mark {
        match self {
            Self::User => Mark::User,
            Self::Host => Mark::Host,
            Self::Birth => Mark::Date,
            Self::Document => Mark::Id,
            _ => Mark::Secret,
        }
    }
}
