//! Instants, as they are stored and as people type them.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, NaiveDate, NaiveDateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

/// An instant between 1970 and 9999, to the millisecond. Its text sorts as it does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    const LAST: i64 = 253_402_300_799_999;

    /// This machine's idea of the present.
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// The nearest instant to so many milliseconds after 1970.
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, Self::LAST))
    }

    /// Milliseconds since 1970.
    pub fn millis(self) -> i64 {
        self.0
    }

    /// This instant, moved on.
    #[must_use]
    pub fn plus(self, span: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(millis(span)))
    }

    /// This instant, moved back.
    #[must_use]
    pub fn minus(self, span: Duration) -> Self {
        Self::from_millis(self.0.saturating_sub(millis(span)))
    }

    /// Date and time of day in UTC, for tables. The default stands for a time that no log gave.
    pub fn brief(self) -> String {
        if self == Self::default() {
            return "unknown".into();
        }
        self.utc().format("%Y-%m-%d %H:%M:%S").to_string()
    }

    /// Time of day in UTC.
    pub fn clock(self) -> String {
        self.utc().format("%H:%M:%S").to_string()
    }

    /// Its day in UTC.
    pub fn date(self) -> NaiveDate {
        self.utc().date_naive()
    }

    fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).expect("clamped to chrono's range")
    }

    /// Reads a typed time. A bare date stands for its first instant plus `into_day`.
    fn typed(text: &str, into_day: Duration) -> Result<Self, String> {
        let text = text.trim();
        let naive = |time: NaiveDateTime| Self::from_millis(time.and_utc().timestamp_millis());
        if let Ok(time) = text.parse() {
            return Ok(time);
        }
        let dashed = text.replace(['/', '.'], "-").replace(['T', 't'], " ");
        // With fewer than four digits first, 01/02/03 could be any of three dates.
        if dashed.find('-') == Some(4) {
            if let Ok(date) = NaiveDate::parse_from_str(&dashed, "%Y-%m-%d") {
                return Ok(naive(date.into()).plus(into_day));
            }
            let read = |format| NaiveDateTime::parse_from_str(&dashed, format);
            if let Ok(time) = read("%Y-%m-%d %H:%M:%S").or_else(|_| read("%Y-%m-%d %H:%M")) {
                return Ok(naive(time));
            }
        }
        // To humantime, M is a month and m a minute.
        let ago =
            humantime::parse_duration(&text.replace('D', "d").replace('H', "h").replace('W', "w"));
        ago.map(|ago| Self::now().minus(ago)).map_err(|_| {
            "give the year first, as in 2027-01-31 or 2027-01-31 14:00 (both UTC) or \
             2027-01-31T14:00:00+09:00, or an age such as 30d or 12h"
                .to_owned()
        })
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self::default().plus(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.utc().to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl FromStr for Time {
    type Err = chrono::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Parsing a `DateTime` is slower, and takes the looser spellings too.
        let time = DateTime::parse_from_rfc3339(text).or_else(|_| text.parse());
        time.map(|time| Self::from_millis(time.timestamp_millis()))
    }
}

super::serde_as_text!(Time);

/// A stretch of time that includes both its ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
pub struct Period {
    /// From this time on: 2027-01-31 (UTC), an RFC 3339 time, or an age such as 30d
    #[arg(long, value_name = "TIME", value_parser = Period::parse_start)]
    pub since: Option<Time>,
    /// Up to this time; a date includes its whole day
    #[arg(long, value_name = "TIME", value_parser = Period::parse_end)]
    pub until: Option<Time>,
}

impl Period {
    /// Reads the start of a period as people type it.
    pub fn parse_start(text: &str) -> Result<Time, String> {
        Time::typed(text, Duration::ZERO)
    }

    /// Reads the end of a period as people type it.
    pub fn parse_end(text: &str) -> Result<Time, String> {
        Time::typed(text, Duration::from_millis(86_399_999))
    }

    /// Whether any instant from `first` to `last` is in the period.
    pub fn overlaps(self, first: Time, last: Time) -> bool {
        self.since.is_none_or(|since| since <= last)
            && self.until.is_none_or(|until| first <= until)
    }

    /// Whether the instant is in the period.
    pub fn contains(self, time: Time) -> bool {
        self.overlaps(time, time)
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.since.map(Time::brief), self.until.map(Time::brief)) {
            (Some(since), Some(until)) => write!(f, "{since} to {until} UTC"),
            (Some(since), None) => write!(f, "from {since} UTC"),
            (None, Some(until)) => write!(f, "until {until} UTC"),
            (None, None) => f.write_str("all time"),
        }
    }
}

fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}
