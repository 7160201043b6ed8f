//! `vault storage`

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use serde_json::json;

use super::context::Context;
use super::output::{Output, counted, note};
use crate::address::{Listen, ServerUrl};
use crate::charter::{BucketUrl, Location};
use crate::error::{Error, Result};
use crate::gate::{Intent, Moved};
use crate::model::Act;
use crate::storage::{self, Standing};
use crate::vault::Vault;

#[derive(clap::Subcommand)]
pub(super) enum Storage {
    /// Keep transcripts in an S3 bucket, or in the database again; run it again to finish it
    #[command(after_help = CREDENTIALS)]
    Move(Move),
    /// Send the chunks that wait in the database to the bucket; needs no key
    #[command(after_help = CREDENTIALS)]
    Flush,
}

#[derive(clap::Args)]
pub(super) struct Move {
    /// s3://BUCKET/PREFIX, or local
    #[arg(value_name = "PLACE", value_parser = place)]
    to: Place,
    /// The S3 server: https://HOST, or http:// on loopback [default: the one in use]
    #[arg(long, value_name = "URL", value_parser = endpoint)]
    endpoint: Option<String>,
    /// The region to sign requests for [default: the one in use, or us-east-1]
    #[arg(long, value_name = "NAME", value_parser = region)]
    region: Option<String>,
    /// Copy checkpoints here, such as to a bucket with Object Lock [default: where they go now, or PLACE]
    #[arg(long, value_name = "s3://BUCKET/PREFIX")]
    checkpoints: Option<BucketUrl>,
}

#[derive(Clone)]
enum Place {
    Local,
    Bucket(BucketUrl),
}

impl Storage {
    pub fn run(self, context: &Context) -> Result<()> {
        let vault = context.open_vault()?;
        match self {
            Self::Move(request) => request.run(context, &vault),
            Self::Flush if vault.charter()?.storage.is_none() => {
                Err(Error::failed("this vault keeps its transcripts in its database")
                    .hint("`vault storage move` gives it a bucket"))
            }
            Self::Flush => {
                let chunks = counting(|progress| storage::flush(&vault, progress))?;
                Output::one(context.json, &json!({ "chunks": chunks }), |out| {
                    out.line(format_args!("Moved {} to the bucket.", counted(chunks, "chunk")))
                })
            }
        }
    }
}

impl Move {
    fn run(self, context: &Context, vault: &Vault) -> Result<()> {
        let old = Standing::of(vault, &vault.charter()?)?;
        let new = self.location(old.as_ref().map(|old| &old.storage.location))?;
        let gate = context.unlock(vault, Intent::to(Act::MoveStorage))?;
        let moved = counting(|progress| {
            gate.move_storage(vault, &gate.operator(), new.as_ref(), progress)
        })?;
        if let (Some(old), Some(new)) = (&old, &moved.storage) {
            note_what_is_left(old, new);
        }
        Output::one(context.json, &moved, |out| print(out, &moved))
    }

    fn location(self, old: Option<&Location>) -> Result<Option<Location>> {
        let transcripts = match self {
            Self { to: Place::Bucket(url), .. } => url,
            Self { endpoint: None, region: None, checkpoints: None, .. } => return Ok(None),
            _ => return Err(Error::usage("`local` takes no options").hint("leave them out")),
        };
        let endpoint = self.endpoint.or(old.map(|old| old.endpoint.clone())).ok_or_else(|| {
            Error::usage("no S3 server was named")
                .hint("add --endpoint URL, such as https://s3.eu-west-1.amazonaws.com")
        })?;
        let apart = old.filter(|old| old.checkpoints != old.transcripts);
        let checkpoints = self.checkpoints.or(apart.map(|old| old.checkpoints.clone()));
        let region = self.region.or(old.map(|old| old.region.clone()));
        Ok(Some(Location {
            endpoint,
            region: region.unwrap_or_else(|| "us-east-1".to_owned()),
            checkpoints: checkpoints.unwrap_or_else(|| transcripts.clone()),
            transcripts,
        }))
    }
}

/// Names the vault's own folder, since its prefix may hold other vaults, or the new folder.
fn note_what_is_left(old: &Standing, new: &Standing) {
    let (folder, server) = (&old.objects_in, &old.storage.location.endpoint);
    let left = format!("erasure reaches the objects in {folder} at {server} any more");
    if *folder != new.objects_in {
        note(format_args!("No {left}. Delete them there."));
    } else if *server != new.storage.location.endpoint {
        note(format_args!("If the new address is another server's, no {left}."));
    }
}

/// Ships what waits. If that fails nothing is lost, so it is only worth a note.
pub(super) fn flush_or_say_so(vault: &Vault) {
    if let Err(error) = counting(|progress| storage::flush(vault, progress)) {
        note(format_args!("Transcripts wait in the database for `vault storage flush`: {error}."));
    }
}

fn counting<T>(work: impl FnOnce(&dyn Fn(u64)) -> Result<T>) -> Result<T> {
    let style = ProgressStyle::with_template("Moved {pos} chunks").map_err(Error::failed)?;
    let bar = ProgressBar::no_length().with_style(style);
    let done = work(&|chunks| bar.inc(chunks));
    bar.finish_and_clear();
    done
}

fn print(out: &mut Output, Moved { chunks, bytes_before, bytes, storage }: &Moved) -> Result<()> {
    let to = storage.as_ref().map_or("the database".into(), |it| it.objects_in.to_string());
    out.heading(format_args!("Moved {} to {to}", counted(*chunks, "chunk")))?;
    let (before, now) = (HumanBytes(*bytes_before), HumanBytes(*bytes));
    out.line(format_args!("The database had {before}, and has {now}."))
}

fn place(text: &str) -> Result<Place, &'static str> {
    if text == "local" { Ok(Place::Local) } else { text.parse().map(Place::Bucket) }
}

fn endpoint(text: &str) -> Result<String, &'static str> {
    match text.parse() {
        Ok(ServerUrl::Local(Listen::Unix(_))) | Err(_) => {
            Err("give https://HOST[:PORT] with no path; plain http:// is only for loopback")
        }
        Ok(url) => Ok(url.to_string()),
    }
}

fn region(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let name = (is_plain && (1..=64).contains(&text.len())).then(|| text.to_owned());
    name.ok_or("give a name such as eu-west-1")
}

const CREDENTIALS: &str = "\
Credentials come from AUDIT_VAULT_S3_ACCESS_KEY_ID and AUDIT_VAULT_S3_SECRET_ACCESS_KEY, or from a
file of such lines that AUDIT_VAULT_S3_FILE names. AWS's own variables and files are never read.";
