//! A contract in a file of its own. The file is a task, and each saved version a message to it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::model::{Id, Kind, Peer, Setting, Side, Source, Time};
use crate::source::{Capture, Identified, Observations, Place, Said, TaskName};

const EXTENSIONS: [&str; 5] = ["yaml", "yml", "md", "markdown", "txt"];
const MOST_BYTES: u64 = 1 << 20;

/// Claims a document that holds a contract.
pub(in crate::source) fn identify(path: &Path) -> io::Result<Identified> {
    let extension = path.extension().unwrap_or_default();
    if !EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
        return Ok(Identified::Foreign);
    }
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let saved = Time::from(file.metadata()?.modified()?);
    file.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    let (text, encoding, _) = encoding_rs::UTF_8.decode(&bytes);
    let text = crate::text::with_line_feeds(text);
    if super::block::find(&text).is_none() {
        return Ok(Identified::Foreign);
    }
    if bytes.len() as u64 > MOST_BYTES {
        return Err(io::Error::other(format!(
            "it holds a handoff and is over {} MiB; save the handoff in a file of its own",
            MOST_BYTES >> 20
        )));
    }
    // Secrets can be masked only in UTF-8.
    let bytes = if encoding == encoding_rs::UTF_8 { bytes } else { text.clone().into() };
    Ok(Identified::Captures(vec![capture(&path.canonicalize()?, saved, text, bytes)]))
}

fn capture(path: &Path, saved: Time, text: String, bytes: Vec<u8>) -> Capture {
    let task = TaskName {
        id: Id::of("handoff", path.as_os_str().as_encoded_bytes()),
        source: Source::Custom,
        native: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
    };
    let record = task.id.child(format!("{saved}/{}", bytes.len()));
    let mut observed = Observations::default();
    observed.place(saved, 0);
    // The folder is not noted: the task's id would confirm a guess at what was masked in it.
    let mut own = observed.own(&task);
    own.set(Setting::Agent, Some("handoff"));
    own.message(Said {
        coordinate: record,
        side: Side::Received,
        kind: Kind::Spawn,
        peer: Peer::Unknown,
        text: Some(text),
    });
    let folder = path.parent().map(|folder| folder.to_string_lossy().into_owned());
    Capture { task, record, bytes, place: Place { folder, ..Place::default() }, observed }
}
