//! `vault demo`

use crate::support::*;

#[test]
fn runs_with_no_set_up_and_leaves_a_vault_to_try() {
    let sandbox = Sandbox::bare();
    let run = sandbox.run("demo").exits(0);
    let printed = run.text();
    for step in ["└─ ", "[secret]", "provider-encrypted", "allowed", "denied", "Try next"] {
        assert!(printed.contains(step), "no `{step}` in:\n{printed}");
    }
    assert!(!sandbox.path("vault").exists(), "the demo touched the user's own vault");
    let (_, rest) = printed.split_once("export AUDIT_VAULT_DIR=").unwrap();
    sandbox.ok(&format!("verify --vault {}", rest.lines().next().unwrap()));
}
