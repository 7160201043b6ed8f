//! From export requests to their spans. Protobuf is turned into OTLP/JSON, so a span is read one way.

use prost::Message;
use serde::Serialize;

use super::attributes::Attributes;
use super::census::{MOST_MESSAGES, Shape};
use super::genai::{Producer, Span};
use super::protobuf;
use crate::source::json::Json;
use crate::source::lines::without_mark;
use crate::source::{Capture, LINE_LIMIT};

const MOST_SPANS: u64 = 100_000;
/// Each span is sealed with its resource and scope, so a small request could make much more.
const MOST_BYTES: usize = 2 * LINE_LIMIT;

/// The spans of one request or one file.
#[derive(Default)]
pub(crate) struct Spans {
    pub captures: Vec<Capture>,
    /// How many had no valid ids.
    pub rejected: u64,
    bytes: usize,
}

/// What is around each span of one resource and scope.
struct Envelope {
    opening: String,
    producer: Producer,
}

impl Spans {
    /// Reads requests in OTLP/JSON, one after another. No error quotes them.
    pub fn read_json(&mut self, bytes: &[u8]) -> Result<(), String> {
        let text = String::from_utf8_lossy(without_mark(bytes));
        for request in serde_json::Deserializer::from_str(&text).into_iter::<Json<'_>>() {
            let request = request.map_err(|error| format!("it is not JSON: {error}"))?;
            for group in list(request, "resourceSpans")? {
                let [resource, resource_schema] = group.fields(["resource", "schemaUrl"]);
                for scoped in list(group, "scopeSpans")? {
                    let [scope, scope_schema] = scoped.fields(["scope", "schemaUrl"]);
                    let envelope =
                        self.envelope([resource, resource_schema, scope, scope_schema])?;
                    for span in list(scoped, "spans")? {
                        self.add(&envelope, span)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads one request in protobuf.
    pub fn read_protobuf(&mut self, bytes: &[u8]) -> Result<(), String> {
        for group in decode::<protobuf::Request>(Shape::Request, bytes)?.resource_spans {
            let (resource, resource_schema) = (json(&group.resource)?, json(&group.schema_url)?);
            for scoped in group.scope_spans {
                let (scope, scope_schema) = (json(&scoped.scope)?, json(&scoped.schema_url)?);
                let around = [&resource, &resource_schema, &scope, &scope_schema];
                let envelope = self.envelope(around.map(|part| Json::parse(part)))?;
                for span in scoped.spans {
                    let span: protobuf::Span = decode(Shape::Span, &span)?;
                    self.add(&envelope, Json::parse(&json(&span)?))?;
                }
            }
        }
        Ok(())
    }

    /// Reads requests in protobuf, each after its length in four big-endian bytes.
    pub(super) fn read_frames(&mut self, mut bytes: &[u8]) -> Result<(), String> {
        while !bytes.is_empty() {
            let frame = bytes.split_first_chunk().and_then(|(length, rest)| {
                rest.split_at_checked(u32::from_be_bytes(*length) as usize)
            });
            let (request, rest) = frame.ok_or("its last request is cut short")?;
            self.read_protobuf(request)?;
            bytes = rest;
        }
        Ok(())
    }

    /// What to say of the spans that were rejected, if any were.
    pub fn complaint(&self) -> Option<String> {
        let spans = crate::text::counted(self.rejected, "span");
        (self.rejected > 0).then(|| format!("{spans} had no valid trace id or span id"))
    }

    fn envelope(&mut self, around: [Json<'_>; 4]) -> Result<Envelope, String> {
        let [resource, resource_schema, scope, scope_schema] = around;
        let member = |name: &str, value: Json<'_>| match value.raw() {
            "" | "\"\"" => String::new(),
            _ => format!("\"{name}\":{},", one_line(value)),
        };
        let opening = format!(
            r#"{{"resourceSpans":[{{{}{}"scopeSpans":[{{{}{}"spans":["#,
            member("resource", resource),
            member("schemaUrl", resource_schema),
            member("scope", scope),
            member("schemaUrl", scope_schema),
        );
        self.spend(opening.len())?;
        let [name, version] =
            scope.fields(["name", "version"]).map(|field| field.text().map(Into::into));
        let service = Attributes::of(resource).text("service.name").map(Into::into);
        Ok(Envelope { opening, producer: Producer { service, name, version } })
    }

    fn add(&mut self, envelope: &Envelope, span: Json<'_>) -> Result<(), String> {
        if self.captures.len() as u64 + self.rejected >= MOST_SPANS {
            return Err(format!("it has over {MOST_SPANS} spans"));
        }
        self.spend(envelope.opening.len() + span.raw().len())?;
        match Span::read(span) {
            Some(read) => {
                let line = format!("{}{}]}}]}}]}}", envelope.opening, one_line(span));
                self.captures.push(read.capture(&envelope.producer, line.into_bytes()));
            }
            None => self.rejected += 1,
        }
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        if self.bytes > MOST_BYTES {
            return Err(format!("its spans come to over {} MiB", MOST_BYTES >> 20));
        }
        Ok(())
    }
}

/// A list that may be left out. Anything else in its place would lose spans in silence.
fn list<'a>(
    object: Json<'a>,
    name: &str,
) -> Result<impl Iterator<Item = Json<'a>> + use<'a>, String> {
    let list = object.get(name);
    if object.raw().starts_with('{') && (!list.exists() || list.raw().starts_with('[')) {
        Ok(list.items())
    } else {
        Err(format!("`{name}` is not a list within an object"))
    }
}

/// JSON has line breaks only between its tokens.
fn one_line(value: Json<'_>) -> String {
    value.raw().split(['\r', '\n']).map(str::trim_ascii).collect()
}

fn decode<T: Message + Default>(shape: Shape, bytes: &[u8]) -> Result<T, String> {
    if shape.is_crowded(bytes) {
        return Err(format!("it has over {MOST_MESSAGES} parts in one span, or around its spans"));
    }
    T::decode(bytes).map_err(|error| format!("it is not a whole OTLP trace export: {error}"))
}

fn json(value: &impl Serialize) -> Result<String, String> {
    serde_json::to_string(value).map_err(|error| error.to_string())
}
