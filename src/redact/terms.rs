//! The extra terms that a policy wants masked.

use std::fmt;

use memchr::memmem::Finder;
use unicode_normalization::UnicodeNormalization;

use super::mark::{Findings, Mark};
use super::text::plain;

#[derive(Clone, Default)]
pub(super) struct Terms(Vec<Finder<'static>>);

impl Terms {
    pub(super) fn new(terms: &[String]) -> Self {
        // Clear text is searched in its plain form and masked content as it is, so take every form.
        let mut forms: Vec<String> = terms
            .iter()
            .flat_map(|term| {
                [
                    term.nfd().collect::<String>(),
                    term.nfc().collect(),
                    term.nfc().filter_map(plain).collect(),
                ]
            })
            .map(|term| fold(&term.split_whitespace().collect::<Vec<_>>().join(" ")))
            .filter(|term| !term.is_empty())
            .collect();
        forms.dedup();
        Self(forms.iter().map(|term| Finder::new(term).into_owned()).collect())
    }

    /// The length of the longest term, in bytes.
    pub(super) fn longest(&self) -> usize {
        self.0.iter().map(|term| term.needle().len()).max().unwrap_or(0)
    }

    pub(super) fn find(&self, found: &mut Findings) {
        if self.0.is_empty() {
            return;
        }
        let folded = fold(found.text());
        for term in &self.0 {
            for at in term.find_iter(folded.as_bytes()) {
                found.mask(at..at + term.needle().len(), Mark::Term);
            }
        }
    }
}

/// The terms are themselves confidential.
impl fmt::Debug for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Terms").finish_non_exhaustive()
    }
}

/// Lower case in which every character keeps its offset.
fn fold(text: &str) -> String {
    let fold_char = |c: char| match c {
        '\t' | '\n' => ' ',
        'ς' => 'σ',
        _ if c.is_ascii() => c.to_ascii_lowercase(),
        _ => c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c),
    };
    text.chars().map(fold_char).collect()
}
