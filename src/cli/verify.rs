//! `vault verify` and `vault accept`

use std::path::{Path, PathBuf};

use super::context::Context;
use super::output::{Output, counted, note};
use super::prompt;
use crate::error::{Error, ErrorKind, Result};
use crate::export::bundle::{self, Checked};
use crate::ledger::{Proof, PublicKey};
use crate::verify::{InBucket, Verified};
use crate::{ops, text};

#[derive(clap::Args)]
pub(super) struct Accept {
    /// Why the vault is not the one that the gate last saw; goes into the trail
    #[arg(long)]
    reason: Option<String>,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("evidence").conflicts_with_all(["checkpoint", "deep"]).requires("signer"))]
pub(super) struct Verify {
    /// Also prove that the vault has only grown since this checkpoint; may be given more than once
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
    /// Also decrypt everything and check every hash; for the operator, and logged
    #[arg(long)]
    deep: bool,
    /// Check only the database, and download nothing from the vault's bucket
    #[arg(long, conflicts_with = "deep")]
    skip_bucket: bool,
    /// Check this bundle instead, with no vault
    #[arg(long, value_name = "FILE", group = "evidence")]
    bundle: Option<PathBuf>,
    /// Check this inclusion proof instead, with no vault
    #[arg(long, value_name = "FILE", group = "evidence")]
    proof: Option<PathBuf>,
    /// The key that `vault checkpoint --signer` prints, or a file that holds it
    #[arg(long, value_name = "KEY", requires = "evidence")]
    signer: Option<String>,
}

impl Verify {
    pub fn run(self, context: &Context) -> Result<()> {
        let signer = || -> Result<PublicKey> {
            let key = text::key_or_file(self.signer.as_deref().unwrap_or_default())?;
            key.parse().map_err(|_| {
                Error::usage("--signer is neither a key nor a file that holds one")
                    .hint("`vault checkpoint --signer` prints it")
            })
        };
        if let Some(path) = &self.bundle {
            let checked = bundle::check(path, &signer()?)?;
            return Output::one(context.json, &checked, |out| print_bundle(out, &checked));
        }
        if let Some(path) = &self.proof {
            return check_proof(context, path, &signer()?);
        }
        let checkpoints =
            self.checkpoint.iter().map(|path| read_checkpoint(path)).collect::<Result<_>>()?;
        let verify = ops::Verify { checkpoints, deep: self.deep, skip_bucket: self.skip_bucket };
        let printed = context.print(&verify, |out, found| {
            print(out, found)?;
            self.checkpoint.iter().try_for_each(|path| {
                out.line(format_args!("The vault has only grown since {}.", path.display()))
            })
        });
        printed.map(drop)
    }
}

impl Accept {
    pub fn run(self, context: &Context) -> Result<()> {
        let reason = prompt::reason(self.reason)?;
        let charter = context.open_vault()?.charter()?;
        let people: Vec<_> = charter.people.keys().map(ToString::to_string).collect();
        note(
            "Whatever happened after this copy was made is lost, removals of reviewers and changes of policy included.",
        );
        note(format_args!(
            "It has policy version {} and {}: {}",
            charter.policy_version,
            counted(people.len() as u64, "reviewer"),
            people.join(", ")
        ));
        context.confirm("Accept the vault as it stands?")?;
        context.print(&ops::Accept { reason }, print).map(drop)
    }
}

/// Checks only the form. Whose it is, the vault has to say.
pub(super) fn read_checkpoint(path: &Path) -> Result<String> {
    let text = text::read_note(path)?;
    let note = signed_note::Note::from_bytes(text.as_bytes());
    if note.is_ok_and(|note| tlog_tiles::Checkpoint::from_bytes(note.text()).is_ok()) {
        return Ok(text);
    }
    Err(Error::new(ErrorKind::Unverified, format!("{} is not a checkpoint", path.display()))
        .hint("name a file that `vault checkpoint --out` wrote"))
}

fn print(out: &mut Output, found: Verified) -> Result<()> {
    out.heading(format_args!(
        "Verified {} and {}.",
        counted(found.entries, "entry"),
        counted(found.sealed - found.unfetched(), "sealed value")
    ))?;
    let bucket = found.bucket.map(|InBucket { objects, checked, checkpoints }| {
        let (objects, checkpoints) = (counted(objects, "object"), counted(checkpoints, "checkpoint"));
        match checked {
            true => format!("{objects} fetched and checked; the ledger continues {checkpoints}"),
            false => format!("NOT CHECKED: {objects}, and its checkpoints; `vault verify` checks them, given AUDIT_VAULT_S3_* credentials"),
        }
    });
    out.field("Bucket", bucket)?;
    out.field("Decrypted", found.decrypted.map(|count| format!("{count}; each matches its hash")))?;
    out.row(&[&"Root", &found.root])?;
    out.row(&[&"Signer key", &found.signer])?;
    out.row(&[&"Operator key", &found.operator])?;
    match found.unanchored {
        0 => out.line("Every entry is countersigned by the operator, or covered by a checkpoint that you kept."),
        open => out.line(format_args!(
            "Someone with the host key could have rewritten the last {}; the next unlock countersigns.",
            counted(open, "entry")
        )),
    }
}

fn print_bundle(out: &mut Output, checked: &Checked) -> Result<()> {
    let Checked { at, by, scope, size, entries, content, .. } = checked;
    out.heading(format_args!(
        "Verified a bundle of {}, from a ledger of {size}.",
        counted(*entries, "entry")
    ))?;
    out.row(&[&"Scope", &format_args!("{}, {}", scope.tasks(), scope.period)])?;
    out.row(&[&"Made", &format_args!("{} UTC by {by}", at.brief())])?;
    out.field(
        "Content",
        checked.resealed_to.map(|key| {
            format!("{}, sealed to key {key}; not opened here", counted(*content, "file"))
        }),
    )?;
    out.row(&[
        &"Not included",
        &format_args!(
            "the detail of {}, and the sealed value of {}",
            counted(checked.without_detail, "entry"),
            counted(checked.without_sealed, "entry")
        ),
    ])?;
    match checked.range.filter(|_| checked.complete) {
        Some(_) if entries == size => out.line("Complete: it proves that no entry was left out."),
        Some((first, last)) => out.line(format_args!("Complete for entries {first} to {last}: it proves that no entry in that range was left out, and says nothing of the rest.")),
        None => out.line("Partial: it proves only that these entries exist, and not that no others do."),
    }
}

fn check_proof(context: &Context, path: &Path, signer: &PublicKey) -> Result<()> {
    let proof = Proof::parse(&text::read_note(path)?);
    let (head, proof) =
        proof.and_then(|proof| Some((proof.check(signer)?, proof))).ok_or_else(|| {
            let message = format!(
                "{} does not prove that an entry is in a ledger which that key signed",
                path.display()
            );
            Error::new(ErrorKind::Unverified, message)
                .hint("check that the key is the vault's signer, and ask for the proof again")
        })?;
    Output::one(context.json, &proof, |out| {
        out.heading(format_args!("Verified that this is entry {} of {}:", proof.index, head.size))?;
        out.quote(&proof.leaf)
    })
}
