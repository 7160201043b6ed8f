//! A2A 0.3 and 1.0 over JSON-RPC: files of traffic, bare or in our envelope, and Agent Cards.

mod canonical;
mod credentials;
mod exchange;
mod wire;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::{Capture, Format, Identified, Recognition, Splitter};
use crate::model::{Id, Source, Time};
pub(crate) use exchange::{Exchange, Roster, card};
pub(crate) use wire::{Direction, Record, card_name};
use wire::{Object, Payload};

/// The most bytes in a card, and in any body or event that the proxy passes on.
pub(crate) const BODY_LIMIT: usize = 16 << 20;

pub(super) struct A2a;

impl Format for A2a {
    fn recognise(&self, record: &str, path: &Path) -> Recognition {
        // Other protocols speak JSON-RPC too.
        if Record::parse(record).is_some_and(|record| record.is_a2a()) {
            Recognition::Stream(Box::new(Traffic {
                agent: agent_beside(path),
                ..Traffic::default()
            }))
        } else {
            Recognition::Foreign
        }
    }

    fn side_file(&self, path: &Path) -> Option<Identified> {
        Some(Identified::Captures(vec![card(&card_at(path)?)]))
    }
}

fn card_at(path: &Path) -> Option<Record> {
    let is_small = |file: fs::Metadata| file.is_file() && file.len() <= BODY_LIMIT as u64;
    let name = path.file_name()?.to_str()?.to_ascii_lowercase();
    let is_named = name.ends_with(".json") && (name.contains("card") || name == "agent.json");
    if !is_named || !path.metadata().is_ok_and(is_small) {
        return None;
    }
    let text = crate::text::read(path).ok()?;
    let agent = card_name(&text)?;
    Some(Record::bare(Direction::Card, &text, Some(agent.into())))
}

/// Whom the cards in a file's folder name, if they name only one.
fn agent_beside(traffic: &Path) -> Option<String> {
    // A pipe has no folder.
    let folder = traffic.parent().filter(|_| traffic.is_absolute())?;
    let files = fs::read_dir(folder).ok()?.flatten();
    let mut agents = files.filter_map(|file| card_at(&file.path())?.agent);
    agents.next().filter(|first| agents.all(|other| other == *first))
}

/// A file of traffic, in wire order.
#[derive(Default)]
struct Traffic {
    /// Whom its bare records are taken to be for.
    agent: Option<String>,
    roster: Roster,
    exchanges: BTreeMap<String, Exchange>,
    /// A bare record has a time only in a status, so the others take that of the next one.
    untimed: Vec<Record>,
    clock: Option<Time>,
}

impl Splitter for Traffic {
    fn source(&self) -> Source {
        Source::A2a
    }

    fn record(&mut self, record: &str, out: &mut Vec<Capture>) -> Result<(), String> {
        const MOST_UNTIMED: usize = 256;

        let record = Record::parse(record).ok_or("it is neither JSON-RPC nor an A2A capture")?;
        let at = record.at.or_else(|| {
            Payload::all(Object::parse(record.body()).get("result")).first()?.1.timestamp()
        });
        self.clock = self.clock.max(at);
        self.untimed.push(record);
        if at.is_some() || self.untimed.len() == MOST_UNTIMED {
            self.play(out);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<Capture>) {
        self.play(out);
        out.extend(self.exchanges.values().filter_map(Exchange::unanswered));
    }
}

impl Traffic {
    fn play(&mut self, out: &mut Vec<Capture>) {
        for mut record in self.untimed.drain(..) {
            record.at = record.at.or(self.clock);
            if record.exchange.is_none() {
                record.agent.clone_from(&self.agent);
            }
            let key = record.exchange_key();
            match record.direction {
                Direction::Card => out.push(card(&record)),
                Direction::Request => {
                    let is_bare = record.exchange.is_none();
                    let mut exchange = Exchange::open(record, &mut self.roster, out);
                    // A client's ids may recur in other files, so a bare request waits for its task's.
                    if !is_bare {
                        out.extend(exchange.release());
                    }
                    out.extend(
                        self.exchanges.insert(key, exchange).and_then(|old| old.unanswered()),
                    );
                }
                Direction::Response => {
                    let unasked = |key: &String| Exchange::unasked(Id::of("a2a-exchange", key));
                    let exchange = self.exchanges.entry(key).or_insert_with_key(unasked);
                    exchange.answer(&record, &mut self.roster, out);
                }
            }
        }
    }
}
