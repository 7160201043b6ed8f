//! What the log builders share.

use std::cell::Cell;
use std::rc::Rc;

use super::Value;

/// A file as a client would have left it.
#[derive(Clone)]
pub struct Log {
    /// The client's id for the task that it belongs to.
    pub id: String,
    /// Where it lies below the home folder.
    pub path: String,
    pub bytes: Vec<u8>,
}

impl Log {
    pub fn new(id: &str, path: String) -> Self {
        Self { id: id.to_owned(), path, bytes: Vec::new() }
    }

    pub fn push(&mut self, record: &Value) {
        self.bytes.extend(format!("{record}\n").bytes());
    }

    /// Its lines, each with its line feed.
    pub fn lines(&self) -> Vec<&[u8]> {
        self.bytes.split_inclusive(|&byte| byte == b'\n').collect()
    }

    /// The same file with other content.
    pub fn holding(&self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { id: self.id.clone(), path: self.path.clone(), bytes: bytes.into() }
    }
}

/// Shared by the agents of a tree, so that things happen in the order in which a test tells them.
#[derive(Clone)]
pub struct Clock(Rc<Cell<u32>>);

impl Clock {
    /// Starts at this hour of 1 March 2026.
    pub fn at(hour: u32) -> Self {
        Self(Rc::new(Cell::new(hour * 3600)))
    }

    /// Moves on a second, and returns a number that it has not returned before.
    pub fn tick(&self) -> u32 {
        self.0.update(|seconds| seconds + 1);
        self.0.get()
    }

    pub fn timestamp(&self) -> String {
        let start: chrono::DateTime<chrono::Utc> = "2026-03-01T00:00:00Z".parse().unwrap();
        let now = start + chrono::Duration::seconds(self.tick().into());
        now.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
    }

    /// A UUIDv7 that sorts after all earlier ones.
    pub fn uuid(&self) -> String {
        format!("{:08x}-0000-7000-8000-000000000000", 0x0190_0000 + self.tick())
    }
}

/// An object with the fields of another added.
pub fn merged(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}
