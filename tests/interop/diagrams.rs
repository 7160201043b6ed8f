//! `vault tree --format dot`, as Graphviz reads it.

use crate::stock;
use crate::support::*;

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_draws_each_task_once_and_hostile_text_as_text() {
    let sandbox = Sandbox::with(&sample::hostile_tree());
    sandbox.write("tree.dot", sandbox.ok("tree --format dot"));
    let run = Run::of(stock(&sandbox, "dot").args(["-Tjson", "tree.dot"])).exits(0);
    let graph: Value = serde_json::from_str(&run.text()).unwrap();

    let tasks = sandbox.rows("tree");
    assert_eq!(items(&graph["objects"]).len(), tasks.len());
    assert_eq!(items(&graph["edges"]).len(), tasks.len() - 1);
    for (node, task) in items(&graph["objects"]).iter().zip(&tasks).skip(1) {
        let drawn = column(&having(items(&node["_ldraw_"]), "op", "T"), "text");
        assert_eq!(drawn[1], text(&task["summary"]));
    }
}
