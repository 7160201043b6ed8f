//! OpenTelemetry traces in OTLP, read by the GenAI semantic conventions.

mod attributes;
mod census;
mod export;
mod genai;
pub(crate) mod protobuf;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::json::Json;
use super::{Calls, Capture, Format, Identified, LINE_LIMIT, Recognition, Splitter};
use crate::model::Source;
pub(crate) use export::Spans;

pub(super) struct Otel;

impl Format for Otel {
    fn recognise(&self, record: &str, _path: &Path) -> Recognition {
        if Json::parse(record).get("resourceSpans").exists() {
            Recognition::Stream(Box::new(Self))
        } else {
            Recognition::Foreign
        }
    }

    /// Protobuf and indented JSON cannot be read a line at a time.
    fn side_file(&self, path: &Path) -> Option<Identified> {
        let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
        (&mut file).take(256).read_to_end(&mut bytes).ok()?;
        let layout = Layout::of(&bytes)?;
        file.take(LINE_LIMIT as u64).read_to_end(&mut bytes).ok()?;
        let mut spans = Spans::default();
        let read = match layout {
            _ if bytes.len() > LINE_LIMIT => Err(format!("it is over {} MiB", LINE_LIMIT >> 20)),
            Layout::Indented => spans.read_json(&bytes),
            Layout::Protobuf => spans.read_protobuf(&bytes),
            Layout::Framed => spans.read_frames(&bytes),
        };
        Some(match read.err().or_else(|| spans.complaint()) {
            Some(fault) => Identified::Damaged(spans.captures, fault),
            None => Identified::Captures(spans.captures),
        })
    }
}

impl Splitter for Otel {
    fn source(&self) -> Source {
        Source::Otel
    }

    fn record(&mut self, record: &str, out: &mut Vec<Capture>) -> Result<(), String> {
        let [traces, logs, metrics] =
            Json::parse(record).fields(["resourceSpans", "resourceLogs", "resourceMetrics"]);
        if !traces.exists() && (logs.exists() || metrics.exists()) {
            return Err("it holds logs or metrics, and only traces are read".into());
        }
        if !traces.exists() && record.trim() != "{}" {
            return Err("it has no `resourceSpans`".into());
        }
        let mut spans = Spans::default();
        let fault = spans.read_json(record.as_bytes()).err().or_else(|| spans.complaint());
        out.append(&mut spans.captures);
        fault.map_or(Ok(()), Err)
    }

    fn calls(&self, record: &str, calls: &mut Calls) {
        let groups = Json::parse(record).get("resourceSpans").items();
        let scopes = groups.flat_map(|group| group.get("scopeSpans").items());
        let spans = scopes.flat_map(|scoped| scoped.get("spans").items());
        spans.filter_map(genai::Span::read).for_each(|span| span.detail(calls));
    }
}

/// How a file holds whole export requests.
enum Layout {
    Indented,
    Protobuf,
    /// Protobuf, each request after its length, as the Collector's file exporter writes it.
    Framed,
}

impl Layout {
    fn of(head: &[u8]) -> Option<Self> {
        let text = super::lines::without_mark(head).trim_ascii_start();
        if let Some(inside) = text.strip_prefix(b"{") {
            let key = inside.trim_ascii_start();
            let is_indented = inside[..inside.len() - key.len()].contains(&b'\n');
            return (is_indented && key.starts_with(b"\"resourceSpans\""))
                .then_some(Self::Indented);
        }
        if protobuf::opens_request(head) {
            return Some(Self::Protobuf);
        }
        protobuf::opens_request(head.get(4..)?).then_some(Self::Framed)
    }
}
