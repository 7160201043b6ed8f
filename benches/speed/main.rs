//! Times the binary as a user runs it, and prints tables. `docs/speed.md` has the results.
//!
//!     cargo bench                        all of the below
//!     cargo bench -- ingest [FOLDER|MB]  beside its peers, on a home folder or on generated logs
//!     cargo bench -- shapes              unusual inputs
//!     cargo bench -- scale [MESSAGES]    each command on a large vault and on a small one
//!     cargo bench -- fleet [HOSTS]       hosts pushing to a centre
//!
//! It needs GNU time. Writes wait for the disk, so set TMPDIR to a folder on the disk that you
//! mean to measure.

mod fleet;
mod ingest;
mod logs;
mod scale;
mod shapes;
#[path = "../../tests/cli/support/mod.rs"]
mod support;
mod timing;

/// Takes its one argument, if there is any.
type Part = fn(Option<&str>);

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let (chosen, argument) = (words.first(), words.get(1).map(String::as_str));
    let parts: [(_, Part); 4] = [
        ("ingest", ingest::run),
        ("shapes", shapes::run),
        ("scale", scale::run),
        ("fleet", fleet::run),
    ];
    let mut parts =
        parts.iter().filter(|(name, _)| chosen.is_none_or(|chosen| chosen == name)).peekable();
    assert!(parts.peek().is_some(), "name ingest, shapes, scale or fleet");
    for (name, run) in parts {
        println!("\n## {name}\n");
        run(argument);
    }
}
