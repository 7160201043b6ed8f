//! The nouns. Nothing here does I/O.

/// Declares an enum whose variants are spelt alike in JSON, on the command line and in print.
macro_rules! vocabulary {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, clap::ValueEnum)]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $word)] #[value(name = $word)] $variant,)+
        }

        impl $name {
            /// The word for this value.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

/// Gives a type with `Display` and `FromStr` the same spelling in JSON.
macro_rules! serde_as_text {
    ($name:ident $(<const $size:ident>)?) => {
        impl$(<const $size: usize>)? serde::Serialize for $name$(<$size>)? {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de, $(const $size: usize)?> serde::Deserialize<'de> for $name$(<$size>)? {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                input.deserialize_str($crate::model::Parsed(std::marker::PhantomData))
            }
        }
    };
}

pub(crate) use {serde_as_text, vocabulary};

mod action;
mod bytes;
mod event;
mod export;
mod finding;
mod handoff;
mod message;
pub mod report;
mod sighting;
mod task;
mod time;
mod transcript;

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

pub use action::{Action, ActionNote, ActionOutcome, CallDetail, Executor};
pub use bytes::{Bytes, Digest, Hex, Id, Salt};
pub use event::{Act, Actor, Event, Extent, Name, Rule, Verdict};
pub use export::{Exported, Format};
pub use finding::{CheckRule, Finding};
pub use handoff::{Handoff, HandoffFault, HandoffField};
pub use message::{
    Agreement, Comparison, Kind, Message, MessageCopy, Party, Peer, Position, Side, State,
};
pub use sighting::{Basis, Change, Fact, Setting, Sighting};
pub use task::{Client, Outcome, Profile, Source, Task, Tokens};
pub use time::{Period, Time};
pub use transcript::{Chunk, FileRole, Transcript};

/// For `skip_serializing_if`: leaves out what a reader would assume anyway.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Parses a string where it lies. Ids and times are most of what the ledger holds.
pub(crate) struct Parsed<T>(pub PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> serde::de::Visitor<'_> for Parsed<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}
