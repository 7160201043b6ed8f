//! `vault verify`

use super::context::Context;
use super::output::{Output, counted};
use crate::error::Result;
use crate::verify::verify;

pub(super) fn run(context: &Context) -> Result<()> {
    let found = verify(&context.folder()?)?;
    Output::one(context.json, &found, |out| {
        out.heading(format_args!(
            "Verified {} and {}.",
            counted(found.entries, "entry"),
            counted(found.sealed, "sealed value")
        ))?;
        out.row(&[&"Root", &found.root])?;
        out.row(&[&"Operator key", &found.operator])?;
        match found.unanchored {
            0 => out.line("The operator has countersigned every entry."),
            open => out.line(format_args!(
                "Someone with the host key could have rewritten the last {}; the next unlock countersigns.",
                counted(open, "entry")
            )),
        }
    })
}
