//! One spelling for equal JSON values: no white space, and keys in order.

use serde_json::Value;

use crate::source::json::Json;

/// A decoded value can take a hundred times its size, so a larger one is decoded in pieces.
const MOST_DECODED: usize = 256 << 10;
/// Each level is another pass over the text. What is still too large below that stays as it is.
const MOST_LEVELS: usize = 16;

pub(super) fn text(json: Json<'_>) -> Option<String> {
    let mut text = String::new();
    write(json, 0, &mut text).map(|()| text)
}

fn write(json: Json<'_>, level: usize, out: &mut String) -> Option<()> {
    let raw = if json.exists() { json.raw() } else { "null" };
    if raw.len() <= MOST_DECODED || !raw.starts_with(['[', '{']) {
        let mut value: Value = serde_json::from_str(raw).ok()?;
        value.sort_all_objects();
        out.push_str(&value.to_string());
    } else if level == MOST_LEVELS {
        out.push_str(raw);
    } else if raw.starts_with('[') {
        out.push('[');
        for (index, item) in json.items().enumerate() {
            out.extend((index > 0).then_some(','));
            write(item, level + 1, out)?;
        }
        out.push(']');
    } else {
        let mut members: Vec<_> = json.members().collect();
        members.sort_by(|(one, _), (other, _)| one.cmp(other));
        out.push('{');
        for (index, (name, value)) in members.into_iter().enumerate() {
            out.extend((index > 0).then_some(','));
            out.extend([&Value::from(name).to_string(), ":"]);
            write(value, level + 1, out)?;
        }
        out.push('}');
    }
    Some(())
}
