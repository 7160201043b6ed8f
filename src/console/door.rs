//! The forms for signing in and for enrolling.

use askama::Template;

use super::{Fields, HOME, Reply};
use crate::error::Error;

/// Why someone was sent to sign in: their sign-in lapsed,
pub const ENDED: &str = "ended";
/// they signed out,
pub const LEFT: &str = "left";
/// or they followed a link from another site, with which a browser sends no cookie.
pub const LINKED: &str = "linked";

#[derive(Template)]
#[template(path = "console/sign-in.html")]
struct SignIn<'a> {
    next: &'a str,
    why: &'a str,
    error: Option<&'a Error>,
}

#[derive(Template)]
#[template(path = "console/enrol.html")]
struct Enrol<'a> {
    fields: &'a Fields,
    error: Option<&'a Error>,
}

/// The name is not filled in again, since people type passphrases there.
pub fn sign_in(fields: &Fields, error: Option<&Error>) -> Reply {
    Reply::page(&SignIn { next: next(fields), why: fields.text("why"), error }, error)
}

pub fn enrol(fields: &Fields, error: Option<&Error>) -> Reply {
    Reply::page(&Enrol { fields, error }, error)
}

/// The address of the form, which then leads on to `next`.
pub fn address(next: &str, why: &str) -> String {
    let mut fields = Fields::default();
    fields.set("next", if next == HOME { "" } else { next });
    format!("{HOME}sign-in{}", fields.with("why", why).trim_end_matches('?'))
}

/// Where to go once signed in. It is never outside the console.
pub fn next(fields: &Fields) -> &str {
    let next = fields.text("next");
    let is_ours = next.starts_with(HOME) && next.bytes().all(|byte| byte.is_ascii_graphic());
    if is_ours { next } else { HOME }
}
