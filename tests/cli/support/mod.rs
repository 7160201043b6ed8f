//! A scratch machine to run `vault` on, and logs to give it.

#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod browser;
mod bundle;
mod claude;
mod codex;
mod fleet;
mod forgery;
mod log;
pub mod sample;
mod sandbox;
mod server;
mod storm;
mod trial;

pub use browser::{Browser, Page, between};
pub use bundle::Bundle;
pub use claude::Claude;
pub use codex::Codex;
pub use fleet::Wire;
pub use log::Log;
pub use sandbox::{Run, Sandbox, VAULT, contains, files_below};
pub use serde_json::{Value, json};
pub use server::{Reviewer, Server, grant};
pub use storm::storm;
pub use trial::each_trial;

/// Asserts that a JSON value has these fields, whatever else it has.
#[track_caller]
pub fn assert_has(found: &Value, wanted: Value) {
    for (field, value) in wanted.as_object().unwrap() {
        assert_eq!(found.get(field), Some(value), "field `{field}` of {found}");
    }
}

/// Asserts that two [`Sandbox::contents`] are equal, and names the first field that is not.
#[track_caller]
pub fn assert_same(found: &[Value], wanted: &[Value], case: &str) {
    assert_eq!(column(found, "native_id"), column(wanted, "native_id"), "{case}");
    for (found, wanted) in found.iter().zip(wanted) {
        for (field, value) in wanted.as_object().unwrap() {
            let (id, found) = (&wanted["native_id"], &found[field]);
            assert!(found == value, "{case}: `{field}` of {id}\n found: {found}\nwanted: {value}");
        }
    }
}

/// The items of an array.
#[track_caller]
pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

/// One field of each row, as text.
pub fn column(rows: &[Value], field: &str) -> Vec<String> {
    rows.iter().map(|row| text(&row[field])).collect()
}

/// The rows in which a field has this value.
pub fn having(rows: &[Value], field: &str, value: impl Into<Value>) -> Vec<Value> {
    let value = value.into();
    rows.iter().filter(|row| row[field] == value).cloned().collect()
}

/// A string without its quotes, or any other value as JSON.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
