//! What `vault` gives to a terminal, a shell and `man`.

use std::os::unix::process::CommandExt;

use crate::stock;
use crate::support::*;

const COLOURFUL: [&str; 5] = ["--help", "tree", "explain 9f8c", "status", "show nothing"];

#[test]
#[ignore = "needs script"]
fn only_a_terminal_gets_colour_and_not_under_no_color() {
    let sandbox = Sandbox::with(&sample::demo());
    let is_styled = |line: &str, variables: &[(&str, &str)]| {
        let mut script = stock(&sandbox, "script");
        script.args(["-qc", &format!("'{VAULT}' {line}"), "typescript"]).env("TERM", "xterm");
        let run = Run::of(script.envs(variables.iter().copied()));
        assert!(run.stdout.len() > 20, "{line}: {}", run.stderr);
        run.stdout.contains(&0x1b)
    };
    for line in COLOURFUL {
        assert!(is_styled(line, &[]), "{line}");
        assert!(!is_styled(line, &[("NO_COLOR", "1")]), "{line}");
        assert!(!is_styled(line, &[("TERM", "dumb")]), "{line}");
        assert!(!is_styled(&format!("{line} 2>&1 | cat"), &[]), "{line}");
    }
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_commands_and_options() {
    let sandbox = Sandbox::bare();
    sandbox.write("completions", sandbox.ok("completions bash"));
    let renamed = Run::of(sandbox.command("completions bash").arg0("other")).exits(0).text();
    assert!(renamed.contains("-o default other\n") && !renamed.contains("-o default vault\n"));
    let complete = |typed: &str| {
        let script = format!(
            r#". ./completions; COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _vault vault "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        Run::of(stock(&sandbox, "bash").args(["-c", &script])).exits(0).text()
    };
    assert_eq!(complete("vault exp"), "explain export\n");
    assert_eq!(complete("vault key rot"), "rotate\n");
    assert_eq!(complete("vault open --rea"), "--reason\n");
}

#[test]
#[ignore = "needs mandoc"]
fn mandoc_reads_every_page() {
    let sandbox = Sandbox::bare();
    sandbox.ok("man man1");
    let pages = files_below(&sandbox.path("man1"));
    let lint = Run::of(stock(&sandbox, "mandoc").args(["-Tlint", "-Werror"]).args(pages));
    assert_eq!(lint.exits(0).text(), "");
    let page = Run::of(stock(&sandbox, "mandoc").args(["-Thtml", "man1/vault.1"])).exits(0).text();
    for wanted in ["Reviewing", "vault-open", "AUDIT_VAULT_DIR", "verification failed"] {
        assert!(page.contains(wanted), "no `{wanted}` in:\n{page}");
    }
}
