//! A scratch machine to run `vault` on, and logs to give it.

#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod claude;
mod codex;
mod log;
pub mod sample;
mod sandbox;

pub use claude::Claude;
pub use codex::Codex;
pub use log::Log;
pub use sandbox::{Run, Sandbox, VAULT, contains, files_below};
pub use serde_json::{Value, json};

/// Asserts that a JSON value has these fields, whatever else it has.
#[track_caller]
pub fn assert_has(found: &Value, wanted: Value) {
    for (field, value) in wanted.as_object().unwrap() {
        assert_eq!(found.get(field), Some(value), "field `{field}` of {found}");
    }
}

/// One field of each row, as text.
pub fn column(rows: &[Value], field: &str) -> Vec<String> {
    rows.iter().map(|row| text(&row[field])).collect()
}

/// A string without its quotes, or any other value as JSON.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
