//! `vault connect` and `vault disconnect`

use std::path::PathBuf;

use serde_json::json;

use super::context::Context;
use super::difference::print_difference;
use super::output::{Output, note};
use super::prompt;
use crate::connect::{Client, Codex, Managed, Plan, Recorder, Route};
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub(super) struct Connect {
    /// The client whose sessions are to be recorded
    client: Client,
    /// Change how Codex delegates, so that its future delegations can be read
    #[arg(long, value_name = "ROUTE")]
    readable: Option<Route>,
    /// The codex program [default: the one on the PATH]
    #[arg(long, value_name = "PATH")]
    codex: Option<PathBuf>,
    /// Change nothing; print managed settings for an administrator to roll out
    #[arg(long, conflicts_with_all = ["readable", "codex"])]
    print: bool,
}

#[derive(clap::Args)]
pub(super) struct Disconnect {
    /// The client [default: both]
    client: Option<Client>,
}

impl Connect {
    pub fn run(self, context: &Context) -> Result<()> {
        let client = self.client;
        if client != Client::Codex && (self.readable.is_some() || self.codex.is_some()) {
            return Err(Error::usage("--readable and --codex are for Codex alone")
                .hint("leave them out: Claude Code's delegations are readable as they are"));
        }
        let recorder = Recorder::new(&context.open_vault()?)?;
        if self.print {
            return print_managed(context, &Managed::new(client, &recorder)?);
        }
        let codex = match client {
            Client::Codex => Codex::find(self.codex.as_deref())?,
            Client::Claude => None,
        };
        let mut plan = Plan::connect(client, &recorder, codex.as_ref(), self.readable)?;
        if let Some(route) = self.readable {
            explain(route);
        } else if plan.readable().is_none()
            && let Some(route) = codex.as_ref().and_then(|codex| offer(context, codex))
        {
            plan = Plan::connect(client, &recorder, codex.as_ref(), Some(route))?;
        }
        if !plan.is_empty() {
            show(context, &plan)?;
            context.confirm(&format!("Connect {}?", client.title()))?;
        }
        plan.apply()?;
        if client == Client::Codex && codex.is_none() {
            note(UNCONFIRMED);
        }

        let report = json!({
            "client": client, "connected": true, "changed": !plan.is_empty(),
            "readable": plan.readable(), "codex_version": codex.as_ref().map(Codex::version),
        });
        Output::one(context.json, &report, |out| print_connected(out, &plan))
    }
}

impl Disconnect {
    pub fn run(self, context: &Context) -> Result<()> {
        let clients = self.client.map_or(vec![Client::Codex, Client::Claude], |one| vec![one]);
        let mut plans = clients.into_iter().map(Plan::disconnect).collect::<Result<Vec<_>>>()?;
        plans.retain(|plan| !plan.is_empty());
        let clients: Vec<_> = plans.iter().map(Plan::client).collect();
        let titles = clients.iter().map(|client| client.title()).collect::<Vec<_>>().join(" and ");
        if !plans.is_empty() {
            plans.iter().try_for_each(|plan| show(context, plan))?;
            context.confirm(&format!("Disconnect {titles}?"))?;
            plans.iter().try_for_each(Plan::apply)?;
        }
        let report = json!({ "disconnected": clients, "changed": !plans.is_empty() });
        Output::one(context.json, &report, |out| {
            if plans.is_empty() {
                return out.line("There is nothing to disconnect.");
            }
            out.line(format_args!("Disconnected {titles}. The vault keeps what it has recorded."))
        })
    }
}

/// Asks whether to make delegations readable. `--yes` does not answer this.
fn offer(context: &Context, codex: &Codex) -> Option<Route> {
    if context.yes || !prompt::is_interactive() {
        return None;
    }
    let route = Route::best_for(codex);
    note(
        "Codex encrypts delegations so that only its provider can read them. That can be avoided.",
    );
    explain(route);
    prompt::confirm("Make future delegations readable?", false)?.then_some(route)
}

fn explain(route: Route) {
    note(format_args!("--readable {route} changes how Codex delegates."));
    note(match route {
        Route::Exec => {
            "Models are told to delegate from inside their exec tool, in place of Codex's own \
             guidance. A model that has no exec tool stays encrypted."
        }
        Route::V1 => {
            "New threads use the older multi-agent tools, where agents.max_depth limits nesting. \
             The list of models stays as it is now until you run this again."
        }
    });
    note(
        "This was checked with the real client and a scripted model, not with the provider's service.",
    );
}

fn show(context: &Context, plan: &Plan) -> Result<()> {
    if !context.shows_plans() {
        return Ok(());
    }
    let heading = |text: String| {
        if context.json {
            note(text);
            return Ok(());
        }
        Output::with(|out| out.heading(text))
    };
    for edit in plan.settings() {
        let fate = match (&edit.before, &edit.after) {
            (None, _) => "Create",
            (_, None) => "Remove",
            _ => "Change",
        };
        heading(format!("{fate} {}", edit.path.display()))?;
        let [before, after] = [&edit.before, &edit.after].map(|text| text.as_deref().unwrap_or(""));
        print_difference(context.json, before, after)?;
    }
    plan.own_files().try_for_each(|edit| {
        let fate = if edit.after.is_some() { "Write" } else { "Remove" };
        heading(format!("{fate} {}", edit.path.display()))
    })
}

fn print_connected(out: &mut Output, plan: &Plan) -> Result<()> {
    let (client, title) = (plan.client(), plan.client().title());
    if plan.is_empty() {
        out.line(format_args!("{title} is already connected."))?;
    } else {
        out.line(format_args!(
            "{title} is connected, from its next session on. `vault disconnect {client}` undoes this."
        ))?;
    }
    match (client, plan.readable()) {
        (Client::Claude, _) => Ok(()),
        (Client::Codex, Some(route)) => {
            out.line(format_args!("Its delegations are set to be readable, by route {route}."))
        }
        (Client::Codex, None) => out.line(
            "Delegations that Codex encrypts stay unreadable; see --readable in `vault connect --help`.",
        ),
    }
}

fn print_managed(context: &Context, managed: &Managed) -> Result<()> {
    Output::one(context.json, managed, |out| {
        note(format_args!(
            "Merge this into {}. The program and the vault must be at these paths for every user.",
            managed.path
        ));
        out.raw(managed.text.as_bytes())
    })
}

const UNCONFIRMED: &str = "There is no `codex` on the PATH to confirm that it trusts the hooks, or \
    that it can block a delegation when one times out. To check, run this again with --codex PATH.";
