//! `--help`, completions and manual pages.

use std::io;

use crate::support::*;

#[test]
fn help_groups_the_commands_and_each_has_an_example() {
    let sandbox = Sandbox::bare();
    let help = sandbox.ok("--help");
    let groups = between(&help, "Usage:", "Options for every command:");
    for title in ["Recording", "Reviewing", "Auditing", "Operating"] {
        assert!(groups.contains(&format!("\n{title}, for ")), "no {title} in:\n{help}");
    }
    for line in groups.lines().filter(|line| line.starts_with("  ")) {
        assert!(line.len() <= 80, "too wide for a terminal: {line}");
        let name = line.split_whitespace().next().unwrap();
        let own = sandbox.ok(&format!("help {name}"));
        assert!(own.contains(&format!("Examples:\n  vault {name}")), "{own}");
    }
}

#[test]
fn completions_and_pages_need_no_vault_and_hold_nothing_of_this_home() {
    let sandbox = Sandbox::bare();
    let home = sandbox.path("vault").display().to_string();
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = sandbox.ok(&format!("completions {shell}"));
        assert!(script.contains("break-glass") && !script.contains(&home), "{shell}");
    }
    let written = sandbox.row("man share/man1");
    let pages = files_below(&sandbox.path("share/man1"));
    assert_eq!(written["pages"], pages.len());
    assert!(pages.iter().all(|page| !contains(sandbox.read(page), &home)));
    assert!(contains(sandbox.read("share/man1/vault-key-rotate.1"), "vault key rotate\n"));
    assert!(sandbox.fails(1, "man key/man1").contains("key/man1"));
}

#[test]
fn a_reader_that_has_gone_is_no_complaint() {
    let sandbox = Sandbox::bare();
    for line in ["--help", "completions zsh"] {
        let (_, writer) = io::pipe().unwrap();
        assert_eq!(Run::of(sandbox.command(line).stdout(writer)).stderr, "", "{line}");
    }
}
