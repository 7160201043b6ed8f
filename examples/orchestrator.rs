//! Records a delegation before it is sent: `cargo run --example orchestrator -- VAULT_FOLDER`

use audit_vault::model::report::{Activity, Agent, USER};
use audit_vault::model::{Kind, Time};
use audit_vault::record::Reporter;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args_os().nth(1).ok_or("name the folder that holds vault.db")?;
    let mut vault = Reporter::open(folder.as_ref(), "billing-bot")?;
    let run = Time::now().millis();
    let (planner, auditor) = (format!("plan-{run}"), format!("audit-{run}"));

    vault.report(&planner, Agent { agent: Some("planner".into()), ..Agent::default() })?;
    vault
        .report(&planner, Activity::received("1", Kind::Prompt, USER, "Close the March books."))?;

    let brief = "Find the unpaid invoices of ana@example.com.";
    // If this fails, the brief is not sent.
    vault.report(&planner, Activity::sent("2", Kind::Spawn, &auditor, brief))?;
    let settings = Agent {
        agent: Some("auditor".into()),
        sandbox: Some("read-only".into()),
        ..Agent::default()
    };
    vault.report(&auditor, settings)?;
    let answer = audit(brief);

    vault.report(&auditor, Activity::sent("1", Kind::Result, &planner, &answer))?;
    vault.report(&planner, Activity::sent("3", Kind::Result, USER, "The books are closed."))?;
    println!("Recorded. Try `vault explain {auditor}`.");
    Ok(())
}

/// Stands for the agent, and for whatever encrypts and sends its brief.
fn audit(brief: &str) -> String {
    format!("Read {} words and found two invoices.", brief.split_whitespace().count())
}
