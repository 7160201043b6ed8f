//! What `--help` adds to the commands' own descriptions: who uses each, and examples.

use std::fmt::Write;

use clap::builder::StyledStr;
use clap::{Command, CommandFactory};

use super::Cli;

/// The commands that one kind of person uses.
pub(super) struct Group {
    pub title: &'static str,
    pub audience: &'static str,
    /// Arguments to `vault`. A command joins a group by having an example in it.
    examples: &'static [&'static str],
}

/// The whole command line, with its help.
pub(super) fn command() -> Command {
    let command = Cli::command().mut_subcommands(|subcommand| {
        let text = section(&subcommand, "Examples", examples(subcommand.get_name()));
        subcommand.after_help(text)
    });
    let mut after = section(&command, "Examples", tour());
    let codes = EXIT_CODES.iter().enumerate().map(|(code, meaning)| format!("{code}  {meaning}"));
    let _ = write!(after, "\n{}", section(&command, "Exit codes", codes).ansi());
    after.push_str("\n`vault help COMMAND` has each command's options and examples.");
    let template = template(&command);
    command.help_template(template).after_help(after)
}

/// Whole command lines that use this command.
pub(super) fn examples(name: &str) -> impl Iterator<Item = String> {
    let all = GROUPS.iter().flat_map(|group| group.examples);
    all.filter(move |example| name_in(example) == name).map(|example| format!("vault {example}"))
}

/// The examples for `vault` as a whole.
pub(super) fn tour() -> impl Iterator<Item = String> {
    let names = ["init", "ingest", "connect", "tree", "open", "export", "reviewer", "serve"];
    names.into_iter().filter_map(|name| examples(name).next())
}

impl Group {
    /// Its commands, each with its one-line description.
    pub fn commands(&self, root: &Command) -> impl Iterator<Item = (&'static str, String)> {
        let runs = self.examples.chunk_by(|one, next| name_in(one) == name_in(next));
        runs.map(|run| name_in(run[0]))
            .filter_map(|name| Some((name, root.find_subcommand(name)?.get_about()?.to_string())))
    }
}

/// clap lists all subcommands under one heading, so the groups are written out in its place.
fn template(root: &Command) -> String {
    let (header, literal) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let mut text = String::from("{about}\n\n{usage-heading} {usage}\n");
    for group in &GROUPS {
        let _ = writeln!(text, "\n{header}{}{header:#}, {}:", group.title, group.audience);
        for (name, about) in group.commands(root) {
            let _ = writeln!(text, "  {literal}{name:<11}{literal:#}  {about}");
        }
    }
    format!("{text}\n{header}Options for every command:{header:#}\n{{options}}{{after-help}}")
}

fn section(command: &Command, title: &str, lines: impl Iterator<Item = String>) -> StyledStr {
    let header = command.get_styles().get_header();
    let lines: String = lines.map(|line| format!("  {line}\n")).collect();
    format!("{header}{title}:{header:#}\n{lines}").into()
}

fn name_in(example: &str) -> &str {
    example.split_once(' ').map_or(example, |(name, _)| name)
}

pub(super) const GROUPS: [Group; 5] = [
    Group {
        title: "Starting",
        audience: "for everyone",
        examples: &[
            "demo",
            "init",
            "init --identity ~/.ssh/id_ed25519 --recovery-key recovery.txt",
            "completions bash",
            "man ~/.local/share/man/man1",
        ],
    },
    Group {
        title: "Recording",
        audience: "for whoever runs the agents; needs no secret",
        examples: &[
            "ingest",
            "ingest --project audit logs/",
            "connect claude",
            "connect codex --readable exec",
            "disconnect codex",
            "status",
            "record otlp --project shop",
            "record a2a --upstream http://127.0.0.1:9001 --project shop",
            "hook claude",
            "join https://vault.example.org:7447 --code CODE",
            "push",
            "redact --json",
        ],
    },
    Group {
        title: "Reviewing",
        audience: "for whoever asks what happened",
        examples: &[
            "list --project shop --since 30d refund",
            "tree",
            "tree 9f8c --format mermaid",
            "show 9f8c",
            "explain 9f8c",
            "explain 9f8c --reason 'INC-42'",
            "check --project shop --since 7d",
            "open 9f8c --tree --reason 'INC-42: who asked for the migration?'",
            "open 9f8c --transcript --out evidence --reason 'INC-42'",
            "login --server https://vault.example.org:7447 --code CODE",
            "logout --server https://vault.example.org:7447",
            "passwd --server https://vault.example.org:7447",
            "requests",
            "approve 57",
            "deny 57",
        ],
    },
    Group {
        title: "Auditing",
        audience: "for whoever checks the record",
        examples: &[
            "trail --outcome denied --since 30d",
            "verify --checkpoint march.note",
            "verify --bundle evidence.tar --signer signer.pub",
            "checkpoint --out march.note",
            "prove 9f8c --out task.tlog-proof",
            "export --format bundle --out evidence.tar",
            "export --format csv --project shop --since 2027-01-01",
        ],
    },
    Group {
        title: "Operating",
        audience: "for whoever holds the key",
        examples: &[
            "console",
            "serve",
            "serve --listen 0.0.0.0:7447 --tls-cert cert.pem --tls-key key.pem",
            "policy apply policy.toml",
            "policy test --as alice 9f8c",
            "reviewer add alice",
            "host add ada-laptop",
            "host add ci --reusable --expires 30d",
            "key add --recovery recovery.txt",
            "key rotate",
            "hold add 9f8c --reason 'Case 27-cv-114'",
            "erase 9f8c --reason 'Request 2027-014'",
            "prune --dry-run",
            "storage move s3://acme-audit/vaults --endpoint https://s3.example.org",
            "storage flush",
            "storage move local",
            "sweep --older-than 30d",
            "backup vault-2027-03-03.tar",
            "restore vault-2027-03-03.tar --checkpoint march.note",
            "accept --reason 'Put back the snapshot of 3 March'",
        ],
    },
];

/// What each code means, from 0 up.
pub(super) const EXIT_CODES: [&str; 7] = [
    "done",
    "error",
    "usage",
    "refused, or awaiting approval",
    "verification failed",
    "some input was not recorded",
    "`check` has findings",
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_exactly_one_group() {
        let root = Cli::command();
        let mut all: Vec<_> = root.get_subcommands().map(Command::get_name).collect();
        let grouped = GROUPS.iter().flat_map(|group| group.commands(&root));
        let mut grouped: Vec<_> = grouped.map(|(name, _)| name).collect();
        all.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, all, "give a new command an example in GROUPS");
    }

    #[test]
    fn every_example_parses() {
        for example in GROUPS.iter().flat_map(|group| group.examples) {
            let words = shlex::split(&format!("vault {example}")).unwrap();
            command().try_get_matches_from(words).unwrap_or_else(|e| panic!("{example}: {e}"));
        }
    }
}
