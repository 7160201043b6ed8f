//! The key-value lists of OTLP/JSON.

use std::borrow::Cow;

use crate::source::json::Json;

pub(super) struct Attributes<'a>(Vec<(&'a str, Json<'a>)>);

impl<'a> Attributes<'a> {
    /// Those of a span or a resource.
    pub fn of(owner: Json<'a>) -> Self {
        Self(pairs(owner.get("attributes")).map(|(key, value)| (key.word(), value)).collect())
    }

    pub fn has(&self, key: &str) -> bool {
        self.value(key).exists()
    }

    pub fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        self.value(key).get("stringValue").text().filter(|text| !text.is_empty())
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        let [int, double, string] =
            self.value(key).fields(["intValue", "doubleValue", "stringValue"]);
        number(int.or(double).or(string))
    }

    /// A structured value as plain JSON, whether it was sent as a structure or within a string.
    pub fn json(&self, key: &str) -> Cow<'a, str> {
        /// As deep as the text of a message's parts lies, and a little more.
        const DEPTH: u8 = 6;

        self.text(key).unwrap_or_else(|| plain(self.value(key), DEPTH).into())
    }

    fn value(&self, key: &str) -> Json<'a> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| *value).unwrap_or_default()
    }
}

/// A whole number, with or without quotes.
pub(super) fn number(value: Json<'_>) -> Option<u64> {
    value.raw().trim_matches('"').trim_end_matches(".0").parse().ok()
}

fn pairs(list: Json<'_>) -> impl Iterator<Item = (Json<'_>, Json<'_>)> {
    let pairs = list.items().map(|pair| pair.fields(["key", "value"]));
    pairs.filter(|[key, _]| key.exists()).map(Into::into)
}

/// A list or a map that lies too deep becomes an ellipsis.
fn plain(value: Json<'_>, depth: u8) -> String {
    let [string, bytes, truth, double, int, array, map] = value.fields([
        "stringValue",
        "bytesValue",
        "boolValue",
        "doubleValue",
        "intValue",
        "arrayValue",
        "kvlistValue",
    ]);
    let scalar = string.or(bytes).or(truth).or(double);
    if scalar.exists() {
        scalar.raw().into()
    } else if let Ok(int) = int.raw().trim_matches('"').parse::<i64>() {
        int.to_string()
    } else if array.or(map).exists() && depth == 0 {
        "\"…\"".into()
    } else if array.exists() {
        let items = array.get("values").items().map(|item| plain(item, depth - 1));
        format!("[{}]", items.collect::<Vec<_>>().join(","))
    } else if map.exists() {
        let members = pairs(map.get("values"))
            .map(|(key, value)| format!("\"{}\":{}", key.word(), plain(value, depth - 1)));
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    } else {
        "null".into()
    }
}
