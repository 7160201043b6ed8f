//! Generated logs. Their text is made-up words, common and rare, so it compresses as code and prose do.

use fastrand::Rng;

use crate::support::{Claude, Codex, Log, json};

pub struct Author {
    random: Rng,
    words: Vec<String>,
}

impl Author {
    pub fn new() -> Self {
        const PLAIN: &str = "the of and to in is that for it with as on not this be by or from an are which if \
            test file error value return function module request query table index build run read write fix check";

        let mut random = Rng::with_seed(1);
        let plain: Vec<_> = PLAIN.split_whitespace().collect();
        let compounds: Vec<_> = (0..4000)
            .map(|_| {
                [(); 2]
                    .map(|()| plain[random.usize(22..plain.len())])
                    .join(["_", ".", "::", "/"][random.usize(..4)])
            })
            .collect();
        Self { random, words: plain.into_iter().map(str::to_owned).chain(compounds).collect() }
    }

    /// About this many bytes, in lines.
    pub fn text(&mut self, bytes: usize) -> String {
        let mut text = String::with_capacity(bytes + 32);
        while text.len() < bytes {
            let rank = (self.words.len() as f64).powf(self.random.f64()) as usize - 1;
            text += &self.words[rank];
            text += match self.random.u8(..24) {
                0 | 1 => "\n",
                2 => ", \"",
                3 => "\"; ",
                _ => " ",
            };
        }
        text + "done."
    }

    /// A Codex thread that delegates this many times. Each child runs one command.
    pub fn delegations(&mut self, hour: u32, count: u32, output_bytes: usize) -> Vec<Log> {
        let mut root = Codex::root(hour);
        root.prompt(&self.text(200));
        let mut logs: Vec<_> =
            (0..count).map(|nth| self.delegate(&mut root, nth, output_bytes).log()).collect();
        logs.push(root.reply(&self.text(500)).log());
        logs
    }

    /// Has a thread start a child, and hear its answer.
    pub fn delegate(&mut self, parent: &mut Codex, nth: u32, output_bytes: usize) -> Codex {
        let (brief, result) = (self.text(500), self.text(500));
        let mut child = parent.spawn(&format!("reader{nth}"), &brief);
        child
            .turn()
            .receive("NEW_TASK", parent, &brief)
            .shell("make test", 0, &self.text(output_bytes))
            .reply(&result);
        parent.receive("FINAL_ANSWER", &child, &result);
        child
    }

    /// A Claude Code session, with this many tool calls in each turn.
    pub fn session(&mut self, hour: u32, turns: u32, calls: u32) -> Claude {
        let mut session = Claude::session(hour);
        (0..turns).for_each(|turn| self.turn(&mut session, turn, calls));
        session
    }

    pub fn turn(&mut self, session: &mut Claude, turn: u32, calls: u32) {
        session.user(&self.text(200));
        for call in 0..calls {
            let (id, bytes) = (format!("toolu_{turn}_{call}"), 64 << self.random.usize(..9));
            let output = self.text(bytes);
            session.call(&id, "Bash", json!({ "command": self.text(60) }));
            session.result(&id, &output, json!({ "stdout": output }));
        }
        session.reply(&self.text(800));
    }
}
