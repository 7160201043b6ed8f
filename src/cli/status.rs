//! `vault status`

use console::Style;

use super::context::Context;
use super::output::{Output, counted};
use crate::error::Result;
use crate::model::Time;
use crate::status::{Client, Spool, Status, status};
use crate::storage::Standing;

pub(super) fn run(context: &Context) -> Result<()> {
    let (vault, keyring) = (context.open_vault()?, context.keyring_folder()?);
    let status = status(&vault, &keyring)?;
    Output::one(context.json, &status, |out| {
        out.heading(format_args!("Recording into {}", vault.folder().display()))?;
        print_recording(out, &status)?;
        out.line("")?;
        out.heading("Who can read what")?;
        if status.spool.is_some() {
            out.row(&[
                &"Messages and logs",
                &"sealed to the centre's key; nobody on this machine",
            ])?;
        } else {
            let ways =
                status.unlocked_by.as_ref().map_or("its folder is not here".to_owned(), |ways| {
                    format!("unlocked by: {}", ways.join(", "))
                });
            out.row(&[
                &"Messages and logs",
                &format_args!(
                    "sealed in vault.db{}; the operator, and {} as policy grants",
                    status.storage.as_ref().map_or("", |_| " and the bucket"),
                    counted(status.reviewers, "reviewer")
                ),
            ])?;
            out.row(&[
                &"The keyring",
                &format_args!("encrypted in {} ({ways})", keyring.display()),
            ])?;
        }
        out.row(&[
            &"Trees, summaries, trail",
            &"redacted, in the clear; anyone who can read the vault's folder",
        ])?;
        out.row(&[
            &"The clients' own logs",
            &"plain text; anyone who can read your files, agents included",
        ])?;
        out.line("")?;
        out.heading(if status.problems.is_empty() { "Nothing needs doing." } else { "To do" })?;
        status.problems.iter().try_for_each(|problem| {
            out.styled(&[
                (Style::new().yellow(), "- "),
                (Style::new(), &problem.what),
                (Style::new(), ":  "),
                (Style::new().bold(), &problem.next),
            ])
        })
    })
}

fn print_recording(out: &mut Output, status: &Status) -> Result<()> {
    for client in &status.clients {
        out.row(&[&client.client, &describe(client)])?;
    }
    let Status { delegations, readable, provider_encrypted, .. } = status;
    let share = (100 * readable).checked_div(*delegations).map_or_else(String::new, |percent| {
        format!(", {percent}% readable, {provider_encrypted} provider-encrypted")
    });
    out.row(&[&"Last ingest", &when(status.last_ingest)])?;
    out.row(&[
        &"Not yet recorded",
        &format_args!(
            "{}, {} near deletion",
            counted(status.unrecorded_logs, "log"),
            status.near_deletion
        ),
    ])?;
    out.row(&[&"Delegations", &format_args!("{delegations} in the last 30 days{share}")])?;
    let unread = [
        counted(status.unknown_records, "record") + " of unknown type",
        counted(status.unparsed_lines, "unparsed line"),
    ];
    out.row(&[&"Sealed, not understood", &unread.join(", ")])?;
    if status.taskless_records > 0 {
        out.row(&[&"Sealed, of no task", &counted(status.taskless_records, "span")])?;
    }
    if let Some(Spool { centre, name, waiting, last_push }) = &status.spool {
        out.row(&[
            &"Pushing to",
            &format_args!("{centre}, as {name}; last at {}", when(*last_push)),
        ])?;
        return out.row(&[&"Not yet pushed", &counted(*waiting, "entry")]);
    }
    if let Some(Standing { objects_in, objects, waiting, .. }) = &status.storage {
        let objects = counted(*objects, "chunk");
        out.row(&[
            &"Transcripts",
            &format_args!("{objects} in {objects_in}, {waiting} in vault.db"),
        ])?;
    }
    out.row(&[&"Not yet anchored", &counted(status.unanchored, "entry")])?;
    out.row(&[
        &"Recovery key",
        &status.recovery_key.map_or("unknown", |exists| if exists { "yes" } else { "none" }),
    ])
}

fn describe(Client { connection, last_fired, firing, .. }: &Client) -> String {
    let route = connection.readable.as_ref().map_or("", |_| ", with readable delegations");
    match () {
        () if *firing => format!("connected and firing{route}; last at {}", when(*last_fired)),
        () if connection.connected => {
            format!("connected{route}, but not seen firing; last hook: {}", when(*last_fired))
        }
        () if connection.installed => "not connected".to_owned(),
        () => "not found".to_owned(),
    }
}

fn when(time: Option<Time>) -> String {
    time.map_or_else(|| "never".to_owned(), |time| format!("{} UTC", time.brief()))
}
