//! The credentials that the protocol itself carries. They are cut out before anything is sealed.

use std::borrow::Cow;

use serde_json::json;

use crate::source::json::{Json, splice};

/// Deeper than any place that the protocol has for one.
const MOST_DEPTH: usize = 12;

/// The same JSON, byte for byte, but for push-notification secrets and those in URLs.
pub(super) fn remove(text: &str) -> String {
    let mut edits = Vec::new();
    find(Json::parse(text), false, 0, &mut edits);
    splice(text, edits.into_iter().map(|(old, new)| (old, json!(new).to_string())))
}

/// Lists, in order, each value to replace and the string that replaces it.
fn find<'a>(json: Json<'a>, in_part: bool, depth: usize, edits: &mut Vec<(Json<'a>, String)>) {
    if depth == MOST_DEPTH {
        return;
    }
    json.items().for_each(|item| find(item, in_part, depth + 1, edits));
    for (name, value) in json.members() {
        match (&*name, value.text()) {
            // What one agent tells another is evidence, whatever it holds.
            ("data", _) if in_part => {}
            ("token" | "credentials", Some(_)) => edits.push((value, "[removed]".into())),
            ("url" | "uri", Some(url)) => {
                let bare = without_userinfo(&url);
                // A webhook's query may be its password; a file's says which file is meant.
                let bare = bare.split_once('?').filter(|_| !in_part).map_or(&*bare, |url| url.0);
                edits.extend((bare != url).then(|| (value, bare.to_owned())));
            }
            _ => find(value, in_part || name == "parts", depth + 1, edits),
        }
    }
}

fn without_userinfo(url: &str) -> Cow<'_, str> {
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    authority.rfind('@').map_or(url.into(), |at| format!("{scheme}://{}", &rest[at + 1..]).into())
}
