//! Text in, clear text out.
//!
//! No list of secret formats is ever complete, so clear text works the other way round: a token
//! stays only if it is recognisably harmless ([`token`]). The other modules find what looks
//! harmless and is not, such as the word after `password is`. Each reports [`Findings`] against
//! the same text, and they are replaced by marks in one pass.

mod address;
mod credential;
mod cue;
mod excerpt;
mod home;
mod keywords;
mod lexicon;
mod mark;
mod mask;
mod name;
mod network;
mod number;
mod terms;
#[cfg(test)]
mod tests;
mod text;
mod token;
mod value;

use std::fmt;
use std::net::IpAddr;

use excerpt::Excerpt;
use mark::{Findings, Mark};
use terms::Terms;

/// Text that may be stored in the clear. Only this module makes one; the rest of the crate can only
/// read one back from where it was stored.
///
/// It is a single line with no control, bidirectional or zero-width characters.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Clear(String);

impl Clear {
    /// The address that a request came from, which the trail exists to hold.
    pub fn address(address: IpAddr) -> Self {
        Self(address.to_string())
    }

    /// Whether the two were made from different texts. Those that differ in how much was masked
    /// may only have had different rules.
    pub(crate) fn contradicts(&self, other: &Self) -> bool {
        self != other && self.0.matches('[').count() == other.0.matches('[').count()
    }

    /// The redacted text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Clear {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Makes [`Clear`] text. Redacting a method's own output again changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    terms: Terms,
}

impl Redactor {
    /// A redactor whose every method also masks `terms`, in any letter case.
    pub fn with_terms(terms: &[String]) -> Self {
        Self { terms: Terms::new(terms) }
    }

    /// The opening of a message, in at most 160 characters, less code blocks and pasted data.
    ///
    /// Reads a bounded part of `text`, however long it is.
    pub fn summary(&self, text: &str) -> Clear {
        self.clear(text, Genre::Prose, 160)
    }

    /// A reviewer's reason or an error message: a summary of at most 500 characters.
    pub fn note(&self, text: &str) -> Clear {
        self.clear(text, Genre::Prose, 500)
    }

    /// The name of a tool, model, role, branch or project, in at most 120 characters.
    ///
    /// Unknown words stay if they can be pronounced, so that distinct names stay distinct.
    pub fn label(&self, text: &str) -> Clear {
        self.clear(text, Genre::Label, 120)
    }

    /// A folder, file or git remote, in at most 1,024 characters: a label that also keeps ids.
    pub fn path(&self, text: &str) -> Clear {
        self.clear(text, Genre::Path, 1024)
    }

    /// A source's own id: kept whole, or else replaced whole by a mark.
    ///
    /// Ids are random by nature, so only what is known to be sensitive is refused.
    pub fn identifier(&self, text: &str) -> Clear {
        let is_id_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"._:/@-".contains(&byte);
        if Mark::ALL.iter().any(|mark| mark.as_str() == text) {
            return Clear(text.to_owned());
        }
        let is_personal = text.parse::<IpAddr>().is_ok()
            || (9..20).contains(&text.len()) && text::is_digits(text);
        if text.len() > 128 || is_personal || !text.bytes().all(is_id_byte) {
            return Clear(Mark::Id.as_str().to_owned());
        }
        let mut found = Findings::new(text);
        self.terms.find(&mut found);
        credential::find(&mut found);
        network::find_emails(&mut found);
        Clear(found.first_mark().map_or(text, |mark| mark.as_str()).to_owned())
    }

    /// The whole of `text`, with marks for its secrets, email addresses and card numbers.
    ///
    /// Layout, ids and code are kept, and a line of JSON stays valid. This is a deny-list, so the
    /// result is fit to be sealed but not to be stored in the clear.
    pub fn mask(&self, text: &str) -> String {
        mask::mask(text, &self.terms)
    }

    /// Redacts until nothing changes: joining lines, masking and shortening all make new
    /// neighbours, which a context rule may object to.
    fn clear(&self, text: &str, genre: Genre, limit: usize) -> Clear {
        const MAX_PASSES: usize = 8;

        let mut settled = self.pass(text, genre, limit);
        if settled == text {
            return Clear(settled);
        }
        for _ in 1..MAX_PASSES {
            let next = self.pass(&settled, genre, limit);
            if next == settled {
                return Clear(settled);
            }
            settled = next;
        }
        Clear(Mark::Data.as_str().to_owned())
    }

    fn pass(&self, text: &str, genre: Genre, limit: usize) -> String {
        let excerpt = Excerpt::new(text, genre, limit, self.terms.longest());
        let mut found = Findings::new(excerpt.text());

        // These know where a value begins and ends, so the rest of its token is judged apart.
        self.terms.find(&mut found);
        credential::find(&mut found);
        cue::find_all(&mut found);
        home::find(&mut found);
        network::find(&mut found, genre);
        number::spare_harmless(&mut found, genre);

        let undecided = found.undecided();
        for range in undecided {
            number::find(&mut found, range.clone());
            token::find(&mut found, range, genre);
        }
        if genre == Genre::Prose {
            token::find_scrambled(&mut found);
            address::find(&mut found);
            name::find(&mut found);
            value::find_seed_phrases(&mut found);
        }
        excerpt.render(found)
    }
}

/// Whether `text` holds a credential in a known form: a vendor's key, a private key block, a JWT
/// or a URL with a password. Placeholders and documentation examples do not count.
pub fn holds_credential(text: &str) -> bool {
    credential::holds_real(text)
}

/// What kind of string is being redacted, which decides how much is presumed harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Genre {
    Prose,
    Label,
    Path,
}
