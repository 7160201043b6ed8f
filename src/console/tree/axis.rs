//! Time along a lane. A session can lie idle for days, so long pauses are drawn short.

use std::fmt;

use crate::model::Time;

/// In milliseconds.
const LONGEST_PAUSE: i64 = 10 * 60 * 1000;
const MOST_PAUSES_MARKED: usize = 40;
const TICKS: i32 = 4;

/// How far along a lane, in tenths of a percent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(u16);

pub(super) struct Axis {
    /// Each moment, and how far along it is from 0 to 1.
    knots: Vec<(Time, f64)>,
    /// The middle of each pause that is drawn short.
    pub pauses: Vec<Place>,
    pub is_shortened: bool,
}

impl Axis {
    pub fn through(moments: impl Iterator<Item = Time>) -> Self {
        let mut moments: Vec<_> = moments.filter(|at| *at != Time::default()).collect();
        moments.sort();
        moments.dedup();
        let gaps: Vec<_> =
            moments.windows(2).map(|two| two[1].millis() - two[0].millis()).collect();
        let (long, short): (Vec<i64>, Vec<i64>) =
            gaps.iter().partition(|gap| **gap > LONGEST_PAUSE);
        let busy = short.iter().sum::<i64>().max(1) as f64;
        let pause = busy / long.len().max(12) as f64 / 3.0;
        let total = busy + pause * long.len() as f64;

        let (mut reached, mut pauses) = (0.0, Vec::new());
        let ends = gaps.iter().map(|&gap| {
            let length = if gap > LONGEST_PAUSE { pause } else { gap as f64 } / total;
            pauses.extend((gap > LONGEST_PAUSE).then(|| Place::at(reached + length / 2.0)));
            reached += length;
            reached
        });
        let knots = moments.into_iter().zip([0.0].into_iter().chain(ends)).collect();
        pauses.retain(|_| long.len() <= MOST_PAUSES_MARKED);
        Self { knots, pauses, is_shortened: !long.is_empty() }
    }

    /// Where one of its moments is. A time that no log gave is nowhere.
    pub fn place(&self, at: Time) -> Option<Place> {
        let (_, share) = self.knots.get(self.knots.partition_point(|(knot, _)| *knot < at))?;
        (at != Time::default()).then(|| Place::at(*share))
    }

    pub fn span(&self) -> Option<(Time, Time)> {
        Some((self.knots.first()?.0, self.knots.last()?.0))
    }

    /// Evenly spaced places, each with its time.
    pub fn ticks(&self) -> Vec<(Place, String)> {
        let is_one_day = self.span().is_some_and(|(first, last)| first.date() == last.date());
        let ticks = (0..=TICKS).filter_map(|nth| {
            let share = f64::from(nth) / f64::from(TICKS);
            let at = self.time(share)?;
            let day = at.date().format("%b %-d");
            let label = if is_one_day { at.clock() } else { format!("{day} {:.5}", at.clock()) };
            Some((Place::at(share), label))
        });
        ticks.collect()
    }

    fn time(&self, share: f64) -> Option<Time> {
        let (before, after) =
            self.knots.split_at(self.knots.partition_point(|(_, at)| *at < share));
        let (Some(&(start, from)), Some(&(end, to))) = (before.last(), after.first()) else {
            return before.last().or(after.first()).map(|(at, _)| *at);
        };
        let part = (end.millis() - start.millis()) as f64 * (share - from) / (to - from);
        Some(Time::from_millis(start.millis() + part as i64))
    }
}

impl Place {
    fn at(share: f64) -> Self {
        Self((share * 1000.0).round() as u16)
    }

    /// How far it is on from an earlier place.
    pub fn since(self, earlier: Self) -> Self {
        Self(self.0.saturating_sub(earlier.0))
    }

    /// Marks at places that round alike would hide each other.
    pub fn rounded(self) -> Self {
        Self(self.0 / 4 * 4)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}%", self.0 / 10, self.0 % 10)
    }
}
