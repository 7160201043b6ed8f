//! Measuring a command.

use std::fmt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::{Run, Sandbox, VAULT, files_below};

/// What one run took.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_megabytes: f64,
}

impl Cost {
    pub const HEADER: &str = "Wall | CPU | Peak memory";

    /// Runs a line of shell, in which `vault` is our binary.
    pub fn of(sandbox: &Sandbox, line: &str) -> Self {
        Run::of(&mut Command::new("sync")).exits(0);
        let ours = Path::new(VAULT).parent().unwrap().display();
        let mut command = sandbox.program("/usr/bin/time");
        command.env("PATH", format!("{ours}:{}", std::env::var("PATH").unwrap()));
        command.args(["-o", "cost", "-f", "%U %S %M", "sh", "-c", &format!("({line}) >/dev/null")]);
        let started = Instant::now();
        Run::of(&mut command).exits(0);
        let (seconds, cost) =
            (started.elapsed().as_secs_f64(), String::from_utf8(sandbox.read("cost")).unwrap());
        let figures: Vec<f64> =
            cost.split_whitespace().map(|figure| figure.parse().unwrap()).collect();
        Self {
            seconds,
            cpu_seconds: figures[0] + figures[1],
            peak_megabytes: figures[2] * 1024.0 / 1e6,
        }
    }

    /// The fastest of three runs, each after `prepare`.
    pub fn best(sandbox: &Sandbox, prepare: &str, line: &str) -> Self {
        let runs = [(); 3].map(|()| {
            Self::of(sandbox, prepare);
            Self::of(sandbox, line)
        });
        runs.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap()
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.2} s | {:.2} s | {:.0} MB",
            self.seconds, self.cpu_seconds, self.peak_megabytes
        )
    }
}

pub fn timed(act: impl FnOnce()) -> Duration {
    let started = Instant::now();
    act();
    started.elapsed()
}

pub fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times[times.len() * percent / 100]
}

/// The size of a file, or of all that is in a folder.
pub fn megabytes(path: &Path) -> f64 {
    files_below(path).iter().map(|file| file.metadata().unwrap().len()).sum::<u64>() as f64 / 1e6
}

/// Starts a Markdown table.
pub fn header(titles: &str) {
    println!("| {titles} |\n{}|", "|---".repeat(titles.split('|').count()));
}
