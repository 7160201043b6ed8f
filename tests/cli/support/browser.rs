//! As much of a browser as the console needs: cookies, forms and redirects.

use std::collections::BTreeMap;

use super::Server;

pub struct Browser<'a> {
    server: &'a Server<'a>,
    pub cookies: BTreeMap<String, String>,
    /// Each replaces the header of its name; an empty value removes it.
    pub headers: BTreeMap<&'static str, String>,
}

pub struct Page {
    pub status: u16,
    /// The status line and the headers.
    pub head: String,
    pub body: String,
}

impl<'a> Browser<'a> {
    pub fn new(server: &'a Server<'a>) -> Self {
        let host = server.url.strip_prefix("http://").unwrap().to_owned();
        let headers = [("Host", host), ("Origin", server.url.clone())].into();
        Self { server, cookies: BTreeMap::new(), headers }
    }

    /// Adds a reviewer, who enrols in a new browser.
    #[track_caller]
    pub fn enrolled(server: &'a Server<'a>, name: &str) -> Self {
        let (mut browser, code) = (Self::new(server), server.sandbox.invite(name));
        let passphrase = format!("what+only+{name}+knows");
        let form = format!("code={code}&passphrase={passphrase}&again={passphrase}");
        assert_eq!(browser.send("POST /console/enrol", &form).status, 303);
        browser
    }

    pub fn get(&mut self, page: &str) -> Page {
        self.send(&format!("GET /console/{page}"), "")
    }

    /// The body of a page that must be shown.
    #[track_caller]
    pub fn read(&mut self, page: &str) -> String {
        let Page { status, body, .. } = self.get(page);
        assert_eq!(status, 200, "{page}: {body}");
        body
    }

    /// Sends a form as it would be sent from one of the console's pages.
    #[track_caller]
    pub fn submit(&mut self, page: &str, form: &str) -> Page {
        let key = self.key();
        self.send(&format!("POST /console/{page}"), &format!("key={key}&{form}"))
    }

    #[track_caller]
    pub fn key(&mut self) -> String {
        between(&self.read("requests"), r#"name="key" value=""#, "\"").to_owned()
    }

    pub fn send(&mut self, request: &str, body: &str) -> Page {
        let cookies = self.cookies.iter().map(|(name, value)| format!("{name}={value}"));
        let cookies = ("Cookie", cookies.collect::<Vec<_>>().join("; "));
        let headers = self.headers.clone().into_iter().chain([cookies]);
        let headers = headers.filter(|(_, value)| !value.is_empty());
        let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let page = self.server.exchange(request, &headers, body.as_bytes());
        for line in page.headers("set-cookie") {
            let (name, value) = line.split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.into(), value.into());
        }
        self.cookies.retain(|_, value| !value.is_empty());
        page
    }
}

impl Page {
    pub fn headers(&self, name: &str) -> Vec<&str> {
        self.head.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).collect()
    }
}

/// The text from the first `start` to the next `end`.
#[track_caller]
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).unwrap_or_else(|| panic!("no `{start}` in {text}"));
    rest.split_once(end).unwrap().0
}
