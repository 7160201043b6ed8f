//! Streams whose records are about many tasks. Each record joins the transcript of the task that it
//! is about, so that one tree can be granted, or erased, without the others.

use super::{Calls, Observations, Place, TaskName};
use crate::model::{Id, Source};

/// One record of a stream.
pub(crate) struct Capture {
    /// The task whose transcript it joins.
    pub task: TaskName,
    /// Its coordinate. A task takes each coordinate once.
    pub record: Id,
    /// The record itself. A line feed is added if it ends in none.
    pub bytes: Vec<u8>,
    /// Decides the task's project, if this is the first that is seen of it.
    pub place: Place,
    pub observed: Observations,
}

/// Turns one stream's records into captures.
pub(crate) trait Splitter: Send {
    fn source(&self) -> Source;

    /// Reads one JSON object. On an error, which must not quote it, it is sealed as unparsed.
    fn record(&mut self, record: &str, out: &mut Vec<Capture>) -> Result<(), String>;

    /// Notes what a sealed record shows of calls' arguments and changed files.
    fn calls(&self, _record: &str, _calls: &mut Calls) {}

    /// Hands over whatever was waiting for a record that never came.
    fn finish(&mut self, _out: &mut Vec<Capture>) {}
}
