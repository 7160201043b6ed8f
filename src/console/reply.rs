//! What a page answers with, and how it puts an error.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};

use super::Visit;
use crate::error::{Error, ErrorKind};
use crate::ops::Export;

pub enum Reply {
    Page(StatusCode, String),
    Redirect(String),
    /// To be run, and sent as a file of this name.
    Download {
        name: String,
        export: Box<Export>,
    },
}

#[derive(Template)]
#[template(path = "console/problem.html")]
struct Problem<'a> {
    visit: &'a Visit<'a>,
    heading: &'static str,
    error: &'a Error,
}

/// The same for someone who is not known to be signed in.
#[derive(Template)]
#[template(path = "console/problem-outside.html")]
struct ProblemOutside<'a> {
    heading: &'static str,
    error: &'a Error,
}

impl Reply {
    /// A page, which has the status of the `error` that it tells of.
    pub(super) fn page(page: &impl Template, error: Option<&Error>) -> Self {
        Self::with_status(error.map_or(StatusCode::OK, Error::status), page)
    }

    fn with_status(status: StatusCode, page: &impl Template) -> Self {
        match page.render() {
            Ok(html) => Self::Page(status, html),
            Err(_) => {
                Self::Page(StatusCode::INTERNAL_SERVER_ERROR, "The page could not be drawn.".into())
            }
        }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        match self {
            Self::Page(status, html) => (status, Html(html)).into_response(),
            Self::Redirect(address) => Redirect::to(&address).into_response(),
            Self::Download { .. } => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }
}

/// A page that tells of nothing but an error.
pub fn failure(visit: Option<&Visit<'_>>, error: &Error) -> Reply {
    problem(visit, error.status(), error)
}

/// The same, with a status of its own.
pub fn problem(visit: Option<&Visit<'_>>, status: StatusCode, error: &Error) -> Reply {
    let heading = match error.kind {
        _ if status == StatusCode::NOT_FOUND => "Not found",
        ErrorKind::Refused => "Refused",
        ErrorKind::Usage => "Not understood",
        ErrorKind::Unverified => "The vault failed a check",
        _ => "That did not work",
    };
    match visit {
        Some(visit) => Reply::with_status(status, &Problem { visit, heading, error }),
        None => Reply::with_status(status, &ProblemOutside { heading, error }),
    }
}

impl Error {
    /// The cause and the next step, less a step that takes the command line.
    pub(super) fn sentences(&self) -> String {
        let hint =
            self.hint.iter().filter(|hint| !hint.contains("`vault ") && !hint.contains("--"));
        let sentences = [&self.message].into_iter().chain(hint).map(|clause| sentence(clause));
        sentences.collect::<Vec<_>>().join(" ")
    }
}

/// A clause, with a capital and a full stop.
pub(super) fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters.filter(|letter| *letter != '`')).chain(['.']).collect()
}
