//! OpenTelemetry's own exporter, against `vault record otlp`.

use crate::stock;
use crate::support::*;

#[test]
#[ignore = "needs Python with tests/interop/requirements.txt"]
fn the_stock_exporter_reaches_the_receiver() {
    for compression in ["none", "gzip"] {
        let sandbox = Sandbox::new();
        let receiver = Server::otlp(&sandbox, "");
        let mut python = stock(&sandbox, "python3");
        python.args(["-c", include_str!("otlp_export.py")]).envs([
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &*receiver.url),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", compression),
            ("OTEL_SERVICE_NAME", "outings"),
        ]);
        assert_eq!(Run::of(&mut python).exits(0).stderr, "");

        let tasks = sandbox.rows("list");
        assert_eq!(column(&tasks, "project"), ["outings"; 2]);
        let [lead, helper] = ["lead", "helper"].map(|name| having(&tasks, "agent", name).remove(0));
        assert_has(&lead["tokens"], json!({"input": 24}));
        assert_eq!(
            sandbox.dialogue(&text(&lead["id"])),
            [
                "prompt: Plan a picnic.",
                "spawn: Will it rain?",
                "result: 맑음",
                "result: Noon, by the lake."
            ]
        );
        let sealed = sandbox.transcript(&text(&helper["id"]));
        for value in [r#"{"boolValue":false}"#, r#"{"doubleValue":0.5}"#, r#"{"intValue":"-1"}"#] {
            assert!(contains(&sealed, value), "{value}");
        }
    }
}
