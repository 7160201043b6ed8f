//! Hosts that push over TLS while they, their connections and the centre are killed at random.

use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use super::{Sandbox, Server, Wire, assert_same, sample};

/// Asserts that the centre ends up with exactly what one local ingest records. `havoc` may break
/// something more while each round of pushes is under way, and `calm` mends that in the end.
pub fn storm(centre: &Sandbox, mut havoc: impl FnMut(&mut fastrand::Rng), calm: impl FnOnce()) {
    let mut random = fastrand::Rng::with_seed(9);
    let mut server = Server::secure(centre);
    let wire = Wire::to(&server.url);
    let hosts = ["a", "b", "c"].map(|name| centre.host(name, &wire.url));
    let mut cuts = random.fork();
    wire.cut(move || {
        [30_000, 3_000].map(|most| if cuts.u8(..6) == 0 { cuts.usize(..most) } else { usize::MAX })
    });

    let mut more = fastrand::Rng::with_seed(10);
    let logs = sample::bulky(24, 3);
    for round in logs.chunks(hosts.len()) {
        for (host, log) in hosts.iter().zip(round.chunks(1)) {
            host.ingest(log);
        }
        let start = |host: &Sandbox| {
            host.command("push").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
        };
        let mut pushes: Vec<_> = hosts.iter().map(start).collect();
        sleep(Duration::from_millis(random.u64(..150)));
        havoc(&mut more);
        if random.bool() {
            wire.lead_to(None);
            drop(server);
            server = Server::secure(centre);
            wire.lead_to(Some(&server.url));
        } else {
            pushes[random.usize(..hosts.len())].kill().unwrap();
        }
        pushes.iter_mut().for_each(|push| drop(push.wait()));
    }

    wire.cut(|| [usize::MAX; 2]);
    calm();
    for host in &hosts {
        // A batch whose sender was killed may land between a greeting and its repetition.
        if host.run("push").code != Some(0) {
            host.ok("push");
        }
        host.ok("verify");
    }
    let local = Sandbox::with(&logs);
    assert_eq!(centre.sealed_rows(), local.sealed_rows());
    assert_same(&centre.contents_from_anywhere(), &local.contents_from_anywhere(), "pushed");
    centre.ok("verify --deep --identity key");
}
