//! `vault redact`

use std::fs::File;

use crate::support::*;

fn redact(sandbox: &Sandbox, options: &str, input: &str) -> Run {
    sandbox.write("input", input);
    let input = File::open(sandbox.path("input")).unwrap();
    Run::of(sandbox.command(&format!("redact {options}")).stdin(input))
}

#[test]
fn it_takes_text_or_json_strings_and_needs_no_vault() {
    let (sandbox, summary) = (Sandbox::bare(), sample::BRIEF.replace(sample::SECRET, "[secret]"));
    assert_eq!(redact(&sandbox, "", sample::BRIEF).exits(0).text(), format!("{summary}\n"));
    let lines = format!("{}\r\n\n\"Go.\"", json!(sample::BRIEF));
    assert_eq!(redact(&sandbox, "--json", &lines).exits(0).rows(), [&*summary, "Go."]);
    assert!(redact(&sandbox, "--json", "\"Go.\"\nGo.").exits(1).stderr.contains("line 2"));
}

#[test]
fn it_masks_the_policys_terms() {
    let sandbox = Sandbox::new();
    sandbox.apply("[projects.shop]\nredact = ['invoice']");
    for (options, kept) in [("", false), ("--project shop", false), ("--project other", true)] {
        let summary = redact(&sandbox, options, "Ship invoice.").exits(0).text();
        assert_eq!(summary.contains("invoice"), kept, "{options}");
    }
}

#[test]
fn a_vault_that_cannot_be_read_is_not_taken_for_none() {
    let sandbox = Sandbox::new();
    sandbox.write("vault/vault.db", "not a database");
    assert_eq!(redact(&sandbox, "", "Ship invoice.").exits(4).text(), "");
}
