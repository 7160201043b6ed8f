//! Printing. Recorded text is hostile, so all of it goes through here and is escaped.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use console::{Style, style};
use serde::Serialize;
use tabwriter::TabWriter;

use crate::error::{Error, ErrorKind, Result};
pub(super) use crate::text::counted;
use crate::text::{escape, escape_json};

/// Standard output.
pub(super) struct Output {
    out: BufWriter<Pipe>,
    /// Rows that are waiting to be lined up.
    table: TabWriter<Vec<u8>>,
    rows: usize,
}

impl Output {
    /// If its reader goes, the rest is dropped: `| head` must not stop the work that follows.
    pub fn new() -> Self {
        Self::over(Pipe { out: io::stdout().lock(), needs_reader: false })
    }

    /// For a command that does nothing but print. Fails with [`ErrorKind::Closed`] if its reader goes.
    pub fn listing() -> Self {
        Self::over(Pipe { out: io::stdout().lock(), needs_reader: true })
    }

    fn over(pipe: Pipe) -> Self {
        Self { out: BufWriter::with_capacity(64 << 10, pipe), table: new_table(), rows: 0 }
    }

    /// Prints one value, as JSON if that was asked for and else with `print`.
    pub fn one<T: Serialize>(
        json: bool,
        value: &T,
        print: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        Self::with(|out| if json { out.json(value) } else { print(out) })
    }

    /// Prints with `print`, and finishes.
    pub fn with(print: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut out = Self::new();
        print(&mut out)?;
        out.finish()
    }

    /// Prints some values, as a line of JSON each if that was asked for and else with `print`.
    pub fn many<T: Serialize>(
        json: bool,
        values: &[T],
        print: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        Self::with(
            |out| if json { values.iter().try_for_each(|it| out.json(it)) } else { print(out) },
        )
    }

    pub fn json(&mut self, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(value).map_err(Error::failed)?;
        Ok(writeln!(self.out, "{}", escape_json(&json))?)
    }

    pub fn line(&mut self, text: impl Display) -> Result<()> {
        self.styled(&[(Style::new(), &text.to_string())])
    }

    pub fn heading(&mut self, text: impl Display) -> Result<()> {
        self.styled(&[(Style::new().bold(), &text.to_string())])
    }

    /// Prints one line in several styles.
    pub fn styled(&mut self, parts: &[(Style, &str)]) -> Result<()> {
        self.end_table()?;
        for (style, text) in parts.iter().filter(|(_, text)| !text.is_empty()) {
            write!(self.out, "{}", style.apply_to(escape(text, &[])))?;
        }
        Ok(writeln!(self.out)?)
    }

    /// Prints recorded text behind a margin, so that none of its lines can pass for one of ours.
    pub fn quote(&mut self, text: &str) -> Result<()> {
        self.quote_at("  ", text)
    }

    /// The same, with our own `indent` ahead of the margin.
    pub fn quote_at(&mut self, indent: &str, text: &str) -> Result<()> {
        self.end_table()?;
        text.lines().try_for_each(|line| {
            Ok(writeln!(self.out, "{indent}{} {}", style("│").dim(), escape(line, &['\t']))?)
        })
    }

    /// Adds a row to a table, whose columns line up.
    pub fn row(&mut self, cells: &[&dyn Display]) -> Result<()> {
        /// A long table is lined up a stretch at a time, so that it streams.
        const STRETCH: usize = 2000;

        let cells: Vec<_> =
            cells.iter().map(|cell| escape(&cell.to_string(), &[]).into_owned()).collect();
        writeln!(self.table, "{}", cells.join("\t"))?;
        self.rows += 1;
        if self.rows >= STRETCH { self.end_table() } else { Ok(()) }
    }

    /// Adds a row of a name and its value, if there is one.
    pub fn field(&mut self, name: &str, value: Option<impl Display>) -> Result<()> {
        value.map_or(Ok(()), |value| self.row(&[&name, &value]))
    }

    /// Prints bytes as they are.
    pub fn raw(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.out.write_all(bytes)?)
    }

    pub fn finish(mut self) -> Result<()> {
        self.end_table()?;
        Ok(self.out.flush()?)
    }

    fn end_table(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) > 0 {
            let table = std::mem::replace(&mut self.table, new_table())
                .into_inner()
                .map_err(Error::failed)?;
            String::from_utf8_lossy(&table)
                .lines()
                .try_for_each(|row| writeln!(self.out, "{}", row.trim_end()))?;
        }
        Ok(())
    }
}

struct Pipe {
    out: StdoutLock<'static>,
    needs_reader: bool,
}

impl Pipe {
    fn forgive<T>(&self, written: io::Result<T>, instead: T) -> io::Result<T> {
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && !self.needs_reader => {
                Ok(instead)
            }
            written => written,
        }
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes);
        self.forgive(written, bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let flushed = self.out.flush();
        self.forgive(flushed, ())
    }
}

fn new_table() -> TabWriter<Vec<u8>> {
    TabWriter::new(Vec::new()).minwidth(0)
}

/// Tells the person something on standard error.
pub(super) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", escape(&text.to_string(), &[]));
}

/// Prints an error and its hint on standard error.
pub fn report(error: &Error) {
    if error.kind == ErrorKind::Closed {
        return;
    }
    let label = match error.kind {
        ErrorKind::Refused => "refused:",
        ErrorKind::Findings => "check failed:",
        _ => "error:",
    };
    let _ = writeln!(
        io::stderr(),
        "{} {}",
        style(label).red().bold().for_stderr(),
        escape(&error.message, &[])
    );
    if let Some(hint) = &error.hint {
        note(format_args!("hint: {hint}"));
    }
}

/// As much of a text as fits in so many columns.
pub(super) fn clip(text: &str, columns: usize) -> String {
    console::truncate_str(&escape(text, &[]), columns, "…").into_owned()
}

/// The value, or a dash.
pub(super) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// How many columns are left of a terminal's line. A pipe takes any number.
pub(super) fn columns_after(used: usize) -> usize {
    const FEWEST: usize = 24;

    let width = console::Term::stdout().size_checked().map(|(_, width)| usize::from(width));
    width.map_or(usize::MAX, |width| width.saturating_sub(used).max(FEWEST))
}
