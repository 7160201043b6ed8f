//! `vault console`

use std::{io, thread};

use serde_json::json;

use super::context::Context;
use super::output::{Output, note};
use crate::address::Listen;
use crate::error::{Error, Result};
use crate::gate::Intent;
use crate::model::Act;
use crate::os;
use crate::server::{Alias, OperatorLink, Server};

#[derive(clap::Args)]
pub(super) struct Console {
    /// A loopback address and port; port 0 is any that is free
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: Listen,
}

impl Console {
    pub fn run(self, context: &Context) -> Result<()> {
        if !matches!(self.listen, Listen::Tcp(_)) || !self.listen.is_local() {
            return Err(Error::usage("the operator's console listens only on loopback").hint(
                "give 127.0.0.1:PORT; for other machines, `vault serve` has the same pages",
            ));
        }
        let (vault, link) = (context.open_vault()?, OperatorLink::default());
        let server = Server::bind(&self.listen, None)?.for_operator(link.clone());
        let alias = Alias::of(server.url())?;
        let (gate, json) = (context.unlock(&vault, Intent::to(Act::Serve))?, context.json);
        server.run(vault, gate, |url| {
            let (url, alias) = (url.to_string(), alias.url.clone());
            let offer = move || offer(&url, &format!("{alias}{}", *link.renew()), json);
            offer()?;
            // A background job that reads its terminal is stopped.
            if !os::is_background_job() {
                note("Press Enter for a new link, or Ctrl-C to lock the vault again.");
                thread::spawn(move || {
                    let mut requests = io::stdin().lines().map_while(Result::ok);
                    requests.try_for_each(|_| offer())
                });
            }
            Ok(())
        })
    }
}

fn offer(url: &str, link: &str, json: bool) -> Result<()> {
    let minutes = OperatorLink::LASTS.as_secs() / 60;
    Output::one(json, &json!({ "url": url, "link": link }), |out| {
        out.line(format_args!(
            "This link signs you in as the operator, once, within {minutes} minutes:"
        ))?;
        out.heading(format_args!("  {link}"))
    })
}
