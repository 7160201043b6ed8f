//! Counting the messages within a protobuf before it is decoded. Two bytes on the wire can become
//! a hundred in memory.

use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};

/// Outside its spans in a request, or within one span.
pub(super) const MOST_MESSAGES: usize = 500_000;

/// The messages of [`super::protobuf`], as far as it matters what they hold.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Request,
    ResourceSpans,
    ScopeSpans,
    Span,
    /// One whose only messages are its attributes, in this field.
    Attributed(u32),
    KeyValue,
    AnyValue,
    Array,
    Opaque,
}

impl Shape {
    /// Bytes that are malformed are left for the decoder to name.
    pub fn is_crowded(self, bytes: &[u8]) -> bool {
        let (mut unread, mut count) = (vec![(self, bytes)], 0);
        while let Some((shape, mut bytes)) = unread.pop() {
            while let Some((tag, content)) = next_field(&mut bytes) {
                if let Some(inner) = shape.field(tag).zip(content) {
                    count += 1;
                    if count > MOST_MESSAGES {
                        return true;
                    }
                    unread.extend((!matches!(inner.0, Self::Opaque)).then_some(inner));
                }
            }
        }
        false
    }

    fn field(self, tag: u32) -> Option<Self> {
        Some(match (self, tag) {
            (Self::Request, 1) => Self::ResourceSpans,
            (Self::ResourceSpans, 1) | (Self::AnyValue, 6) => Self::Attributed(1),
            (Self::ResourceSpans, 2) => Self::ScopeSpans,
            (Self::ScopeSpans, 1) | (Self::Span, 11) => Self::Attributed(3),
            (Self::ScopeSpans, 2) => Self::Opaque,
            (Self::Span, 9) => Self::KeyValue,
            (Self::Span, 13) => Self::Attributed(4),
            (Self::Attributed(field), _) if field == tag => Self::KeyValue,
            (Self::KeyValue, 2) | (Self::Array, 1) => Self::AnyValue,
            (Self::AnyValue, 5) => Self::Array,
            _ => return None,
        })
    }
}

/// A field's number, and its content if that has a length.
fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(u32, Option<&'a [u8]>)> {
    if bytes.is_empty() {
        return None;
    }
    let (tag, kind) = decode_key(bytes).ok()?;
    if kind != WireType::LengthDelimited {
        return skip_field(kind, tag, bytes, DecodeContext::default()).ok().map(|()| (tag, None));
    }
    let length = prost::decode_length_delimiter(&mut *bytes).ok()?;
    Some((tag, Some(bytes.split_off(..length)?)))
}
