//! The command line: a file for each command, with its arguments and its printing and no more.

mod backup;
mod check;
mod connect;
mod console;
mod context;
mod demo;
mod difference;
mod erase;
mod explain;
mod export;
mod file;
mod help;
mod hold;
mod hook;
mod host;
mod ingest;
mod init;
mod key;
mod list;
mod login;
mod manual;
mod open;
mod output;
mod policy;
mod prompt;
mod prove;
mod push;
mod record;
mod redact;
mod remote;
mod requests;
mod reviewer;
mod serve;
mod show;
mod status;
mod storage;
mod sweep;
mod trail;
mod tree;
mod verify;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::error::Result;
use crate::ops;
use context::Context;
pub use output::report;

/// An encrypted audit vault for AI-agent delegations
#[derive(Parser)]
#[command(name = "vault", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

#[derive(Subcommand)]
enum Command {
    /// Try it all on sample logs, in a scratch vault
    Demo,
    /// Make the vault and its keyring
    Init(init::Init),
    /// Print a script that completes these commands in a shell
    Completions(manual::Completions),
    /// Write the manual pages into a folder
    Man(manual::Manual),
    /// Have Codex or Claude Code record every session by itself
    Connect(connect::Connect),
    /// Put a client's settings back as they were
    Disconnect(connect::Disconnect),
    /// Say whether recording works, and what to do if not
    Status,
    /// Record agents' logs
    Ingest(ingest::Ingest),
    /// Record agents' traffic as it happens
    #[command(subcommand)]
    Record(record::Record),
    /// Record the event on standard input, for `connect`'s hooks
    Hook(hook::Hook),
    /// List tasks, newest first
    List(ops::List),
    /// Draw who delegated to whom
    Tree(tree::Tree),
    /// Show all that is in the clear about a task
    Show(ops::Show),
    /// List what went wrong in delegations, and exit 6 if anything did
    Check(ops::Check),
    /// Say why a task exists, what it was told and did, and its cost
    Explain(explain::Explain),
    /// Log the request, then decrypt a task's messages or transcript
    Open(open::Open),
    /// List who asked for what, and what the answer was
    Trail(ops::Trail),
    /// Check the whole database, a bundle or a proof; needs no key
    Verify(verify::Verify),
    /// Print a signed checkpoint, to keep somewhere else
    Checkpoint(prove::Checkpoint),
    /// Write a proof that a task, message or entry is in the ledger
    Prove(prove::Prove),
    /// Export clear data and trail: jsonl, csv, ocsf, html or bundle
    Export(export::Export),
    /// Print the summary that the text on standard input would get
    Redact(redact::Redact),
    /// Apply, show or test the policy
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Add, list or remove reviewers
    #[command(subcommand)]
    Reviewer(reviewer::Reviewer),
    /// Add, list or remove the machines that push to this vault
    #[command(subcommand)]
    Host(host::Host),
    /// Make a vault that records for a central one, and can read nothing
    Join(push::Join),
    /// Send what was recorded here to the centre
    Push(push::Push),
    /// Place, lift or list legal holds
    #[command(subcommand)]
    Hold(hold::Hold),
    /// Destroy a tree's content and free text; ids and times remain
    Erase(erase::Erase),
    /// Erase the trees that have outlived their project's `retain`
    Prune(erase::Prune),
    /// Manage the ways to unlock the keyring, and rotate the key
    #[command(subcommand)]
    Key(key::Key),
    /// Unlock the keyring, and decrypt for reviewers as policy allows
    Serve(serve::Serve),
    /// Unlock the keyring, and print a link to the web console
    Console(console::Console),
    /// Keep transcripts in an S3 bucket
    #[command(subcommand)]
    Storage(storage::Storage),
    /// Remove old source logs whose sealed copies prove equal
    Sweep(sweep::Sweep),
    /// Copy the live vault and its locked keyring to one verified file
    Backup(backup::Backup),
    /// Put a backup into an empty folder, and say what it lacks
    Restore(backup::Restore),
    /// Accept a vault that was put back from an older copy
    Accept(verify::Accept),
    /// Sign in to a server; the first time, with --code
    Login(login::Login),
    /// Give up your token
    Logout,
    /// Change your passphrase on a server
    Passwd(login::Passwd),
    /// List opens that await approval or sign-off
    Requests,
    /// Approve another's request, or sign off their break-glass open
    Approve(ops::Answer<true>),
    /// Turn down someone else's request
    Deny(ops::Answer<false>),
}

impl Cli {
    /// Reads the process's arguments, or exits with a usage error.
    pub fn from_arguments() -> Self {
        let matches = help::command().try_get_matches();
        matches.and_then(|matches| Self::from_arg_matches(&matches)).unwrap_or_else(|error| {
            let lenient = Self::command().ignore_errors(true).try_get_matches();
            let named = lenient
                .ok()
                .and_then(|matches| matches.subcommand_name().map(|name| name == "hook"));
            // To a hook's host, a usage error's code is a veto.
            if error.use_stderr()
                && named.unwrap_or_else(|| std::env::args_os().any(|word| word == "hook"))
            {
                let _ = error.print();
                std::process::exit(1);
            }
            error.exit()
        })
    }

    /// Carries out the command.
    pub fn run(self) -> Result<()> {
        let context = &self.context;
        match self.command {
            Command::Demo => demo::run(context),
            Command::Init(init) => init.run(&context.local()?),
            Command::Completions(completions) => completions.run(),
            Command::Man(manual) => manual.run(context),
            Command::Connect(connect) => connect.run(&context.local()?),
            Command::Disconnect(disconnect) => disconnect.run(&context.local()?),
            Command::Ingest(ingest) => ingest.run(&context.local()?),
            Command::Record(record) => record.run(&context.local()?),
            Command::Status => status::run(&context.local()?),
            Command::Key(key) => key.run(&context.operating()?),
            Command::Hook(hook) => hook.run(context),
            Command::List(list) => list::run(context, &list),
            Command::Tree(tree) => tree.run(context),
            Command::Show(show) => show::run(context, &show),
            Command::Check(check) => check::run(context, &check),
            Command::Explain(explain) => explain.run(context),
            Command::Open(open) => open.run(context),
            Command::Trail(trail) => trail::run(context, &trail),
            Command::Verify(verify) => verify.run(context),
            Command::Checkpoint(checkpoint) => checkpoint.run(context),
            Command::Prove(prove) => prove.run(context),
            Command::Export(export) => export.run(context),
            Command::Redact(redact) => redact.run(context),
            Command::Policy(policy) => policy.run(context),
            Command::Reviewer(reviewer) => reviewer.run(context),
            Command::Host(host) => host.run(context),
            Command::Join(join) => join.run(&context.local()?),
            Command::Push(push) => push.run(&context.local()?),
            Command::Hold(hold) => hold.run(context),
            Command::Erase(erase) => erase.run(&context.operating()?),
            Command::Prune(prune) => prune.run(&context.operating()?),
            Command::Serve(serve) => serve.run(&context.local()?),
            Command::Console(console) => console.run(&context.local()?),
            Command::Storage(storage) => storage.run(&context.local()?),
            Command::Sweep(sweep) => sweep.run(&context.operating()?),
            Command::Backup(backup) => backup.run(&context.local()?),
            Command::Restore(restore) => restore.run(&context.local()?),
            Command::Accept(accept) => accept.run(&context.local()?),
            Command::Login(login) => login.run(context),
            Command::Logout => login::logout(context),
            Command::Passwd(passwd) => passwd.run(context),
            Command::Requests => requests::list(context),
            Command::Approve(answer) => requests::answer(context, &answer),
            Command::Deny(answer) => requests::answer(context, &answer),
        }
    }
}
