//! What a browser's request must pass before the console sees it, and what every answer carries.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Path, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio_rustls::rustls::client::verify_server_name;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::server::ParsedCertificate;
use zeroize::Zeroizing;

use super::App;
use super::routes::read_body;
use crate::console::{self, Fields, Reply};
use crate::error::Error;
use crate::gate::Origin;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // With `no-referrer`, a browser would send `Origin: null` with our own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

/// The names that are ours. Any other may be a stranger's that was made to resolve to us.
pub(super) struct OwnNames {
    pub named: Vec<String>,
    pub certificate: Option<CertificateDer<'static>>,
}

/// A request that has passed the [`guard`].
pub(super) struct Asked {
    pub origin: Origin,
    /// From the body of a POST, and else from the query; `id` is from the path.
    pub fields: Fields,
    pub is_post: bool,
    /// Its path and query.
    pub address: String,
    headers: HeaderMap,
}

/// The console's cookies.
#[derive(Clone, Copy)]
pub(super) enum Cookie {
    Session,
    /// Marks a browser in which someone has signed in before.
    Device,
}

impl OwnNames {
    fn include(&self, host: &str) -> bool {
        let host = host.trim_matches(['[', ']']);
        let is_certified = |certificate| {
            let parsed = ParsedCertificate::try_from(certificate).ok();
            let both = parsed.zip(ServerName::try_from(host).ok());
            both.is_some_and(|(parsed, name)| verify_server_name(&parsed, &name).is_ok())
        };
        host.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"))
            || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
            || self.named.iter().any(|name| name.eq_ignore_ascii_case(host))
            || self.certificate.as_ref().is_some_and(is_certified)
    }
}

pub(super) async fn guard(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let mut response = match objection(&app.names, &request) {
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    response
}

fn objection(names: &OwnNames, request: &Request) -> Option<Reply> {
    let headers = request.headers();
    let Some(host) = host(headers).filter(|host| names.include(host.host())) else {
        let error = Error::refused("this server does not answer to that name")
            .hint("if the name is right, the operator must add it to those of the server");
        return Some(console::problem(None, StatusCode::MISDIRECTED_REQUEST, &error));
    };
    let sender = text(headers, "origin").and_then(|origin| {
        let plain = origin.strip_prefix("http://").filter(|_| names.certificate.is_none());
        origin.strip_prefix("https://").or(plain)
    });
    let is_ours = sender.is_some_and(|sender| sender.eq_ignore_ascii_case(host.as_str()))
        && text(headers, "sec-fetch-site").is_none_or(|site| site == "same-origin");
    // A link from elsewhere may be followed. Nothing else may come from there, even from another port.
    let is_embedded = text(headers, "sec-fetch-site")
        .is_some_and(|site| site != "same-origin" && site != "none")
        && text(headers, "sec-fetch-dest") != Some("document");
    let passes = if request.method().is_safe() { !is_embedded } else { is_ours };
    (!passes).then(forged)
}

pub(super) fn forged() -> Reply {
    let error = Error::refused("that request did not come from a current page of this console")
        .hint("nothing was done; load the page again, and send the form from there");
    console::problem(None, StatusCode::FORBIDDEN, &error)
}

impl<S: Send + Sync> FromRequest<S> for Asked {
    type Rejection = Reply;

    async fn from_request(request: Request, state: &S) -> Result<Self, Reply> {
        let (mut head, body) = request.into_parts();
        let refuse = |(status, error)| console::problem(None, status, &error);
        let (origin, body) = read_body(&head, body).await.map_err(refuse)?;
        let is_post = head.method == Method::POST;
        let query = head.uri.query().unwrap_or_default().as_bytes();
        let mut fields = Fields::parse(if is_post { &body } else { query });
        if let Ok(Path(id)) = Path::<String>::from_request_parts(&mut head, state).await {
            fields.set("id", &id);
        }
        let address = head.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
        Ok(Self { origin, fields, is_post, address, headers: head.headers })
    }
}

impl Asked {
    pub fn header(&self, name: &str) -> Option<&str> {
        text(&self.headers, name)
    }

    pub fn cookie(&self, cookie: Cookie) -> Option<Zeroizing<String>> {
        let name = self.name_of(cookie);
        let lines = self.headers.get_all(header::COOKIE).into_iter().flat_map(HeaderValue::to_str);
        let mut pairs = lines.flat_map(|line| line.split(';')).flat_map(|it| it.split_once('='));
        pairs.find(|(found, _)| found.trim() == name).map(|(_, value)| value.to_owned().into())
    }

    /// Has a response set a cookie, or with an empty `value` remove it.
    pub fn set_cookie(&self, response: &mut Response, cookie: Cookie, value: &str) {
        const DEVICE_LASTS: Duration = Duration::from_hours(365 * 24);

        let age = match cookie {
            _ if value.is_empty() => "; Max-Age=0".to_owned(),
            Cookie::Session => String::new(),
            Cookie::Device => format!("; Max-Age={}", DEVICE_LASTS.as_secs()),
        };
        // The browser's word, which holds behind a proxy too.
        let is_secure = self.header("origin").is_some_and(|origin| origin.starts_with("https:"));
        let (name, secure) = (self.name_of(cookie), if is_secure { "; Secure" } else { "" });
        let line = format!("{name}={value}; Path=/console; HttpOnly; SameSite=Strict{secure}{age}");
        response.headers_mut().extend(line.parse().map(|line| (header::SET_COOKIE, line)));
    }

    /// Browsers share cookies among a host's ports, and two servers must not replace each other's.
    fn name_of(&self, cookie: Cookie) -> String {
        let port = host(&self.headers).and_then(|host| host.port_u16()).unwrap_or_default();
        match cookie {
            Cookie::Session => format!("vault-session-{port}"),
            Cookie::Device => format!("vault-device-{port}"),
        }
    }
}

fn host(headers: &HeaderMap) -> Option<Authority> {
    text(headers, "host").filter(|host| !host.contains('@'))?.parse().ok()
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
