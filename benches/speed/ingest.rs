//! A first ingest beside its peers, on the same input. A peer that is not on PATH is left out.

use std::os::unix::fs::symlink;
use std::path::Path;

use crate::logs::Author;
use crate::support::Sandbox;
use crate::timing::{Cost, header, megabytes};

const AFRESH: &str = "rm -rf vault && vault init --identity key";
const CLIENTS: [&str; 2] = [".codex", ".claude"];

pub fn run(input: Option<&str>) {
    let (home, input) = (Sandbox::bare(), input.unwrap_or("500"));
    match input.parse() {
        Ok(size) => generate(&home, size),
        Err(_) => link(&home, Path::new(input)),
    }
    let size: f64 = CLIENTS.iter().map(|client| megabytes(&home.path(client))).sum();
    println!("{size:.0} MB of logs, {} cores\n", std::thread::available_parallelism().unwrap());
    header(&format!("Command | {} | Stored", Cost::HEADER));
    let row = |name: &str, cost: Cost, stored: Option<&str>| {
        let stored = stored.map(|path| megabytes(&home.path(path)));
        let stored = stored.map(|stored| format!("{stored:.0} MB, {:.0}%", 100.0 * stored / size));
        println!("| {name} | {cost} | {} |", stored.unwrap_or_default());
        cost.seconds
    };

    let first = row("`vault ingest`", Cost::best(&home, AFRESH, "vault ingest"), Some("vault"));
    let again = row("`vault ingest`, nothing new", Cost::best(&home, ":", "vault ingest"), None);
    for line in ["verify", "verify --deep", "check", "backup backup.tar", "key rotate"] {
        // `check` exits 6 if it finds something.
        let run = format!("vault {line} --identity key --yes || test $? = 6");
        row(&format!("`vault {line}`"), Cost::best(&home, "rm -f backup.tar", &run), None);
    }
    let mut ratios =
        vec![format!("With nothing new, ingest takes {:.1}% as long.", 100.0 * again / first)];
    if ["zstd", "age"].into_iter().all(is_installed) {
        let line =
            "tar -chf - .codex .claude | zstd -3 -T0 | age -e -i key -o archive && sync archive";
        let archive = row(
            "`tar`, `zstd -3`, `age`",
            Cost::best(&home, "rm -f archive", line),
            Some("archive"),
        );
        ratios.push(format!("It takes {:.2} times as long as the archive.", first / archive));
    }
    if is_installed("agentsview") {
        let cost = Cost::of(&home, "AGENTSVIEW_NO_DAEMON=1 agentsview sync");
        let peer = row("`agentsview sync`", cost, Some(".agentsview"));
        ratios.push(format!("It is {:.1} times as fast as agentsview.", peer / first));
    }
    println!("\n{}", ratios.join(" "));
}

pub fn generate(home: &Sandbox, megabytes: usize) {
    let (mut author, mut hours, mut written) = (Author::new(), 0.., 0);
    while written < megabytes * 1_000_000 {
        let mut logs = author.delegations(hours.next().unwrap(), 4, 200_000);
        logs.push(author.session(hours.next().unwrap(), 20, 12).log());
        written += logs.iter().map(|log| log.bytes.len()).sum::<usize>();
        home.put(&logs);
    }
}

fn link(home: &Sandbox, folder: &Path) {
    assert!(
        CLIENTS.iter().any(|client| folder.join(client).exists()),
        "it has neither .codex nor .claude"
    );
    for client in CLIENTS {
        match folder.join(client).canonicalize() {
            Ok(logs) => symlink(logs, home.path(client)).unwrap(),
            Err(_) => std::fs::create_dir(home.path(client)).unwrap(),
        }
    }
}

fn is_installed(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .any(|folder| folder.join(program).exists())
}
