//! Writing to the database grants nothing, even beside a running server.

use std::fs;

use audit_vault::Vault;
use audit_vault::charter::Charter;

use crate::support::*;

/// Alice may open `shop`, and `billing` once someone approves. Bob may open only `shop`.
fn guarded() -> (Sandbox, [String; 4]) {
    let logs = sample::all();
    let policy = grant("alice mallory", "open", "*")
        + &grant("bob", "list open", "shop")
        + "[projects.billing]\napprovals = 1\n";
    (Sandbox::governed(&policy, &logs), logs.map(|log| log.id))
}

/// The ways to get a charter of one's own into the database.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Forgery {
    /// Edit the note of the one in force.
    Edit,
    /// Add a row, and leave the checkpoint as it is.
    Insert,
    /// Append an entry as the recorder could, with the host key as the operator's too.
    Append,
}

impl Forgery {
    fn commit(self, sandbox: &Sandbox, mut charter: Charter) {
        let database = sandbox.sql();
        let host = sandbox.host_key();
        if self == Self::Edit {
            let latest = "idx = (SELECT max(idx) FROM ledger WHERE kind = 'charter')";
            let read = format!("SELECT detail ->> 'note' FROM ledger WHERE {latest}");
            let note: String = database.query_row(&read, [], |row| row.get(0)).unwrap();
            let json = serde_json::to_string(&charter).unwrap();
            let note = note.replace(note.lines().nth(1).unwrap(), &json);
            let edit =
                format!("UPDATE ledger SET detail = json_set(detail, '$.note', ?) WHERE {latest}");
            database.execute(&edit, [note]).unwrap();
            return;
        }

        let pinned = charter.operator.to_string();
        (charter.serial, charter.operator) = (charter.serial + 1, host.public().clone());
        let detail = json!({"salt": "0".repeat(32), "note": host.sign(&charter).unwrap()});
        let record = json!({"charter": {"serial": charter.serial}});
        sandbox.forge_entry(&record, None, Some(&detail));
        if self == Self::Append {
            sandbox.forge_checkpoint();
            let file = String::from_utf8(sandbox.read("vault/host.key")).unwrap();
            sandbox.write("vault/host.key", file.replace(&pinned, &host.public().to_string()));
        }
    }
}

#[test]
fn a_forged_reviewer_grant_or_approval_opens_nothing() {
    for forgery in [Forgery::Edit, Forgery::Insert, Forgery::Append] {
        for what in ["reviewer", "grant", "approval"] {
            let (sandbox, [shop, .., billing]) = guarded();
            let server = Server::start(&sandbox);
            let mut alice = server.enrol("alice");
            let (request, mut wanted) = (alice.requests(&billing).parse().unwrap(), billing);
            let mut charter = Vault::open(&sandbox.path("vault")).unwrap().charter().unwrap();
            match what {
                "reviewer" => {
                    let twin = charter.people.values().next().unwrap().clone();
                    charter.people.insert("mallory".parse().unwrap(), twin);
                    let mallory = server.visitor("mallory");
                    mallory.write("passphrase", alice.read("passphrase"));
                    (alice, wanted) = (mallory, format!("{shop} --passphrase-file passphrase"));
                }
                "grant" => {
                    charter.policy += &grant("alice", "break-glass", "*");
                    wanted += " --break-glass";
                }
                _ => {
                    let request = charter.requests.get_mut(&request).unwrap();
                    request.approvals.insert("operator".parse().unwrap(), request.expires);
                }
            }
            forgery.commit(&sandbox, charter);

            let complaint = alice.fails(4, &format!("open {wanted} --reason test"));
            assert!(complaint.contains("did not sign"), "{forgery:?} {what}: {complaint}");
            if forgery == Forgery::Insert {
                // An entry on top of that row would put the host's signature on it.
                assert!(complaint.contains("could not be logged"), "{what}: {complaint}");
            } else {
                assert_has(&sandbox.last_event(), json!({"action": "open", "outcome": "denied"}));
            }
            assert_eq!(server.http("GET /v1/health", None, "").0, 503);
            sandbox.fails(4, "verify");
            sandbox.fails(4, "accept --identity key --reason test --yes");
        }
    }
}

#[test]
fn nothing_opens_by_being_moved_to_a_permitted_project() {
    let value = "UPDATE sealed SET value = (SELECT value FROM sealed JOIN ledger USING (idx)
        WHERE task = ':secret' AND kind = ':kind' LIMIT 1)
        WHERE idx IN (SELECT idx FROM ledger WHERE task = ':shop' AND kind = ':kind')";
    let parent = "UPDATE tasks SET parent = ':shop', body = json_set(body, '$.parent', ':shop')
        WHERE task = ':secret'";
    let project = "UPDATE tasks SET project = 'shop', body = json_set(body, '$.project', 'shop')";
    let leaves =
        format!(r#"{project}; UPDATE ledger SET leaf = replace(leaf, '"billing"', '"shop"')"#);
    let messages = "UPDATE messages SET task = ':shop' WHERE ':secret' IN (task, peer)";
    let filing = "UPDATE ledger SET task = ':shop' WHERE task = ':secret' AND kind = 'chunk'";
    for (edit, wanted, outcome) in [
        (&*value.replace(":kind", "message"), ":shop", "failed"),
        (&value.replace(":kind", "chunk"), ":shop --transcript", "failed"),
        (parent, ":shop --tree", "denied"),
        (parent, ":shop --tree --transcript", "denied"),
        (project, ":secret", "denied"),
        (project, ":secret --transcript", "denied"),
        (&leaves, ":secret", "failed"),
        (&leaves, ":secret --transcript", "failed"),
        (messages, ":shop", "denied"),
        (filing, ":shop --transcript", "denied"),
    ] {
        let (sandbox, [shop, .., secret]) = guarded();
        let [shop, secret] = [shop, secret].map(|id| text(&sandbox.show(&id)["id"]));
        let fill = |text: &str| text.replace(":shop", &shop).replace(":secret", &secret);
        let server = Server::start(&sandbox);
        let bob = server.enrol("bob");
        sandbox.sql().execute_batch(&fill(edit)).unwrap();
        let run = bob.run(&format!("open {} --reason test", fill(wanted)));
        let (case, said) = (format!("{edit}\n{wanted}\n{}", run.stderr), run.text() + &run.stderr);
        assert_eq!(run.code, Some(if outcome == "denied" { 3 } else { 4 }), "{case}");
        assert!(!said.contains(sample::SECRET) && !said.contains("invoices"), "{case}");
        assert_eq!(
            sandbox.rows(&format!("trail --actor bob --outcome {outcome}")).len(),
            1,
            "{case}"
        );
        sandbox.fails(4, "verify");
    }
}

#[test]
fn a_rollback_to_before_a_removal_is_refused_until_it_is_accepted() {
    for how in ["stopped", "running, rows deleted", "running, file replaced"] {
        let (sandbox, [id, ..]) = guarded();
        let mut server = Some(Server::on_socket(&sandbox));
        let bob = server.as_ref().unwrap().enrol("bob");
        sandbox.sql().execute("VACUUM INTO ?", [sandbox.path("old.db").to_str()]).unwrap();
        sandbox.ok("reviewer remove bob --identity key");
        let open = format!("{id} --passphrase-file passphrase");
        if how != "stopped" {
            if how.ends_with("deleted") {
                roll_back_in_place(&sandbox);
            } else {
                replace_database(&sandbox);
            }
            for attempt in [&id, &open] {
                assert!(bob.is_refused(attempt).contains("rolled back"), "{how}");
            }
        } else {
            assert_eq!(server.take().unwrap().stop(), Some(0));
            replace_database(&sandbox);
            let complaint = sandbox.fails(3, "serve --identity key --listen unix:socket");
            assert!(complaint.contains("rolled back") && complaint.contains("vault accept"));
        }
        let cause = "the vault was rolled back or tampered with";
        assert_has(&sandbox.last_event(), json!({"outcome": "denied", "cause": cause}));

        let accept = "accept --identity key --reason 'Restored a backup'";
        assert!(sandbox.fails(2, accept).contains("bob"), "it says who comes back");
        sandbox.ok(&format!("{accept} --yes"));
        assert_has(&sandbox.last_event(), json!({"action": "accept", "outcome": "allowed"}));
        let _server = server.unwrap_or_else(|| Server::on_socket(&sandbox));
        assert!(bob.reads(&open).contains("checkout"));
    }
}

/// Puts `old.db` in the database's place.
fn replace_database(sandbox: &Sandbox) {
    for journal in ["vault/vault.db-wal", "vault/vault.db-shm"] {
        let _ = fs::remove_file(sandbox.path(journal));
    }
    fs::rename(sandbox.path("old.db"), sandbox.path("vault/vault.db")).unwrap();
}

/// Makes the live database say what `old.db` does.
fn roll_back_in_place(sandbox: &Sandbox) {
    let database = sandbox.sql();
    database.execute("ATTACH ? AS old", [sandbox.path("old.db").to_str()]).unwrap();
    let undo = "BEGIN IMMEDIATE; DELETE FROM ledger WHERE idx > (SELECT max(idx) FROM old.ledger);
        REPLACE INTO checkpoints SELECT * FROM old.checkpoints; COMMIT";
    database.execute_batch(undo).unwrap();
}

#[test]
fn a_server_gives_no_plaintext_while_the_trail_cannot_be_written() {
    let (sandbox, [id, ..]) = guarded();
    let server = Server::start(&sandbox);
    let (bob, database) = (server.enrol("bob"), sandbox.sql());
    for (fault, code) in [("FAIL, 'no'", 1), ("IGNORE", 4)] {
        let trigger = "CREATE TRIGGER t BEFORE INSERT ON ledger BEGIN SELECT raise";
        database.execute_batch(&format!("{trigger}({fault}); END")).unwrap();
        for what in ["", "--transcript"] {
            bob.fails(code, &format!("open {id} --reason test {what}"));
        }
        database.execute_batch("DROP TRIGGER t").unwrap();
    }
    bob.reads(&id);
    assert_eq!(sandbox.rows("trail --action open").len(), 1);
}
