//! A first ingest of inputs that are large in one direction. An argument picks those whose names have it.

use std::fs::File;
use std::io::Write;

use crate::ingest::generate;
use crate::logs::Author;
use crate::support::{Codex, Sandbox, text};
use crate::timing::{Cost, header, megabytes};

pub fn run(wanted: Option<&str>) {
    let shapes: [(_, fn(&Sandbox)); 5] = [
        ("100,000 tiny files", tiny_files),
        ("one file of 5 GB", huge_file),
        ("a tree 1,000 deep", deep_tree),
        ("10,000 children", |home| home.put(&Author::new().delegations(0, 10_000, 100))),
        ("masked content", masked),
    ];
    header(&format!(
        "Input | Size | {} | Nothing new | `tree ID` | `explain` | `verify`",
        Cost::HEADER
    ));
    for (name, make) in
        shapes.into_iter().filter(|(name, _)| name.contains(wanted.unwrap_or_default()))
    {
        let home = Sandbox::new();
        make(&home);
        let size = megabytes(&home.path("")) - megabytes(&home.path("vault"));
        let first = Cost::of(&home, "vault ingest");
        let root = text(&home.row("list --limit 1")["root"]);
        let others = ["ingest", &format!("tree {root}"), &format!("explain {root}"), "verify"]
            .map(|line| format!("{:.2} s", Cost::of(&home, &format!("vault {line}")).seconds));
        println!("| {name} | {size:.0} MB | {first} | {} |", others.join(" | "));
    }
}

fn tiny_files(home: &Sandbox) {
    let mut author = Author::new();
    (0..100_000).for_each(|hour| home.put(&[author.session(hour, 1, 0).log()]));
}

fn huge_file(home: &Sandbox) {
    let mut author = Author::new();
    let mut session = author.session(0, 0, 0);
    home.put(&[session.log()]);
    let mut file = File::create(home.path(session.log().path)).unwrap();
    for turn in 0.. {
        author.turn(&mut session, turn, 12);
        file.write_all(&session.take_bytes()).unwrap();
        if file.metadata().unwrap().len() > 5_000_000_000 {
            return;
        }
    }
}

fn deep_tree(home: &Sandbox) {
    let (mut author, mut thread) = (Author::new(), Codex::root(0));
    thread.prompt("Go as deep as you can.");
    for _ in 0..1000 {
        let child = author.delegate(&mut thread, 0, 100);
        home.put(&[std::mem::replace(&mut thread, child).log()]);
    }
    home.put(&[thread.log()]);
}

fn masked(home: &Sandbox) {
    home.apply("[defaults]\ncontent = 'masked'");
    generate(home, 500);
}
