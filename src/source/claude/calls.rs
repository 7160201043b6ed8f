//! What each tool call was given, and the files that it changed.

use super::record::Record;
use super::transcript::coordinate;
use crate::source::Calls;

const EDITORS: [&str; 4] = ["Edit", "MultiEdit", "NotebookEdit", "Write"];

pub(super) fn detail(record: &Record<'_>, calls: &mut Calls) {
    let blocks = record.message.content.blocks.iter();
    for block in blocks.filter(|block| block.kind.word().ends_with("tool_use")) {
        let call = coordinate(block.id.word());
        calls.given(call, block.input);
        if EDITORS.contains(&block.name.word()) {
            let [file, notebook] = block.input.fields(["file_path", "notebook_path"]);
            calls.changes(call, file.or(notebook).text());
        }
    }
}
