//! Messages over time, laid out as stacked bars.

use std::collections::BTreeMap;

use chrono::{Datelike, Days, Months, NaiveDate};

use crate::model::{State, Time};

const MOST_BARS: usize = 62;
const WIDTH: f64 = 660.0;
const HEIGHT: f64 = 130.0;

/// For each day, how many messages were readable, provider-encrypted, and neither.
#[derive(Default)]
pub(crate) struct Activity(BTreeMap<NaiveDate, [u64; 3]>);

pub(crate) struct Chart {
    pub width: f64,
    pub height: f64,
    pub unit: &'static str,
    /// The count that a full bar stands for.
    pub top: u64,
    pub bars: Vec<Bar>,
}

pub(crate) struct Bar {
    pub name: String,
    pub labelled: bool,
    pub total: u64,
    pub x: f64,
    pub width: f64,
    /// The top and height of each class's part.
    pub parts: Vec<(f64, f64)>,
}

/// A length of time, its first day's name, the first day of the one that a date is in, and the next.
type Unit = (
    &'static str,
    &'static str,
    fn(NaiveDate) -> Option<NaiveDate>,
    fn(NaiveDate) -> Option<NaiveDate>,
);

const UNITS: [Unit; 5] = [
    ("day", "%Y-%m-%d", Some, |day| day.succ_opt()),
    (
        "week",
        "%Y-%m-%d",
        |day| day.week(chrono::Weekday::Mon).checked_first_day(),
        |day| day.checked_add_days(Days::new(7)),
    ),
    ("month", "%Y-%m", |day| day.with_day(1), |day| day.checked_add_months(Months::new(1))),
    ("year", "%Y", |day| day.with_ordinal(1), |day| day.checked_add_months(Months::new(12))),
    (
        "two centuries",
        "%Y",
        |day| day.with_ordinal(1),
        |day| day.checked_add_months(Months::new(2400)),
    ),
];

impl Activity {
    /// Counts a message, unless no log gave its time.
    pub fn count(&mut self, at: Time, state: State) {
        let class = match state {
            _ if at == Time::default() => return,
            State::Readable => 0,
            State::ProviderEncrypted => 1,
            _ => 2,
        };
        self.0.entry(at.date()).or_default()[class] += 1;
    }

    /// In the finest unit that fits.
    pub fn chart(&self) -> Option<Chart> {
        let (&first, &last) = (self.0.keys().next()?, self.0.keys().next_back()?);
        let ((unit, format, _, next), starts) =
            UNITS.into_iter().find_map(|unit @ (_, _, floor, next)| {
                let starts = std::iter::successors(floor(first), |start| next(*start))
                    .take_while(|start| *start <= last);
                let starts: Vec<_> = starts.take(MOST_BARS + 1).collect();
                (starts.len() <= MOST_BARS).then_some((unit, starts))
            })?;
        let sums = starts.iter().map(|&start| {
            let days = self.0.range(start..next(start).unwrap_or(NaiveDate::MAX));
            days.fold([0; 3], |sum, (_, counts)| {
                std::array::from_fn(|class| sum[class] + counts[class])
            })
        });
        let sums: Vec<[u64; 3]> = sums.collect();
        let top = sums.iter().map(|sum| sum.iter().sum()).max()?;
        let (slot, every) = (WIDTH / starts.len().max(8) as f64, starts.len().div_ceil(8));
        let bars = starts.iter().zip(sums).enumerate().map(|(nth, (start, sum))| {
            let mut floor = HEIGHT;
            let parts = sum.map(|count| {
                let height = HEIGHT * count as f64 / top as f64;
                floor -= height;
                (floor, height)
            });
            let name = start.format(format).to_string();
            Bar {
                name,
                labelled: nth % every == 0,
                total: sum.iter().sum(),
                x: slot * (nth as f64 + 0.1),
                width: slot * 0.8,
                parts: parts.into(),
            }
        });
        Some(Chart { width: WIDTH, height: HEIGHT, unit, top, bars: bars.collect() })
    }
}
