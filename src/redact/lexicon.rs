//! The words that we recognise.
//!
//! The lists hold the language of software work and everyday English. They leave out animals,
//! plants, food and places on purpose: tasks seldom need them, and passwords are made of them.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::LazyLock;

use super::text::{is_among, is_lowercase};

const LONGEST_WORD: usize = 24;

const EXTENSIONS: &str = "rs py js ts tsx jsx mjs cjs go c h cc cpp hpp cs java kt swift rb php \
    sh ps1 bat lua sql md mdx rst txt json jsonl yaml yml toml ini cfg conf xml html css scss vue \
    svelte lock log csv tsv pdf png jpg svg gif zip gz tar zst proto tf mod sum env db pem ipynb \
    ex exs zig dart scala hs ml pl mk nix gradle plist patch";

type Words = HashSet<&'static [u8], BuildHasherDefault<Fnv>>;

static WORDS: LazyLock<Words> = LazyLock::new(|| {
    words(&[include_str!("words/english.txt"), include_str!("words/computing.txt")])
});
static NAMES: LazyLock<Words> = LazyLock::new(|| words(&[include_str!("words/also-names.txt")]));

/// For each letter, how many times each other letter follows it in the lexicon.
static PAIRS: LazyLock<[[u8; 26]; 26]> = LazyLock::new(|| {
    let mut counts = [[0u8; 26]; 26];
    for pair in WORDS.iter().flat_map(|word| word.windows(2)) {
        if let [first @ b'a'..=b'z', second @ b'a'..=b'z'] = *pair {
            let count = &mut counts[usize::from(first - b'a')][usize::from(second - b'a')];
            *count = count.saturating_add(1);
        }
    }
    counts
});

/// Whether `word` is in the lexicon or is formed from a word that is.
///
/// It must be in lower case, in capitals or capitalised; `tHe` is more likely random.
pub(super) fn is_word(word: &str) -> bool {
    if is_lowercase(word) {
        return word.len() <= LONGEST_WORD && is_derived(word.as_bytes(), 3);
    }
    let tail = word.strip_suffix('s').unwrap_or(word).as_bytes();
    let is_even = !tail.iter().skip(1).any(u8::is_ascii_uppercase)
        || !tail.iter().any(u8::is_ascii_lowercase);
    with_lowercase(word, |lower| {
        if is_even { is_derived(lower, 3) } else { lower.len() > 4 && WORDS.contains(lower) }
    })
}

/// Whether `word` is in the lexicon just as it is.
pub(super) fn is_stem(word: &str) -> bool {
    with_lowercase(word, |lower| WORDS.contains(lower))
}

/// Whether `word` is two words run together, as in `httptest`. Many surnames are too, so a capital
/// rules it out.
pub(super) fn is_compound(word: &str) -> bool {
    let bytes = word.as_bytes();
    (6..=LONGEST_WORD).contains(&word.len())
        && is_lowercase(word)
        && (3..=word.len() - 3)
            .any(|at| WORDS.contains(&bytes[..at]) && is_derived(&bytes[at..], 1))
}

/// Whether `word` is a person's name that [`is_word`] might accept.
pub(super) fn is_also_name(word: &str) -> bool {
    with_lowercase(word, |lower| NAMES.contains(lower))
}

/// Whether `word` has vowels, and next to no pairs of letters that the lexicon avoids.
pub(super) fn is_pronounceable(word: &str) -> bool {
    const COMMON: u8 = 6;

    with_lowercase(word, |lower| {
        let vowels = lower.iter().filter(|letter| b"aeiouy".contains(letter)).count();
        let is_rare =
            |pair: &&[u8]| PAIRS[usize::from(pair[0] - b'a')][usize::from(pair[1] - b'a')] < COMMON;
        lower.iter().all(u8::is_ascii_lowercase)
            && 5 * vowels >= lower.len()
            && lower.windows(2).filter(is_rare).count() <= 1
    })
}

/// Whether `name` ends like the name of a file.
pub(super) fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| is_among(extension, EXTENSIONS))
}

/// The endings whose last letter is `last`, each with what to put in its place to get the stem.
fn endings(last: u8) -> &'static [(&'static str, &'static [&'static str])] {
    match last {
        b'd' => &[("ed", &["", "e"]), ("ied", &["y"])],
        b'e' => &[
            ("able", &["", "e"]),
            ("ive", &["", "e"]),
            ("ize", &["", "e"]),
            ("ise", &["", "e", "ize"]),
            ("ance", &["", "e"]),
        ],
        b'g' => &[("ing", &["", "e"])],
        b'l' => &[("al", &["", "e"]), ("ful", &[""])],
        b'n' => &[("ion", &["", "e"]), ("ation", &["", "e"]), ("ication", &["y"])],
        b'p' => &[("ship", &[""])],
        b'r' => &[("er", &["", "e"]), ("ier", &["y"]), ("or", &["", "e"])],
        b's' => &[
            ("s", &[""]),
            ("es", &[""]),
            ("ies", &["y"]),
            ("ness", &[""]),
            ("iness", &["y"]),
            ("less", &[""]),
        ],
        b't' => &[("est", &["", "e"]), ("iest", &["y"]), ("ment", &[""])],
        b'y' => &[
            ("ly", &["", "le"]),
            ("ily", &["y"]),
            ("ally", &[""]),
            ("ability", &["", "e", "able"]),
            ("ity", &["", "e"]),
        ],
        _ => &[],
    }
}

/// The beginnings whose first letter is `first`.
fn beginnings(first: u8) -> &'static [&'static str] {
    match first {
        b'a' => &["auto"],
        b'd' => &["de", "dis"],
        b'i' => &["inter"],
        b'm' => &["mis", "multi"],
        b'n' => &["non"],
        b'o' => &["over"],
        b'p' => &["pre"],
        b'r' => &["re"],
        b's' => &["sub"],
        b'u' => &["un", "under"],
        _ => &[],
    }
}

/// Whether removing at most `affixes` beginnings and endings leaves a word of the lexicon.
fn is_derived(word: &[u8], affixes: usize) -> bool {
    const SHORTEST_STEM: usize = 3;

    if WORDS.contains(word) {
        return true;
    }
    let (Some(affixes), &[first, .., last]) = (affixes.checked_sub(1), word) else {
        return false;
    };
    let is_base = |stem: &[u8]| stem.len() >= SHORTEST_STEM && is_derived(stem, affixes);
    let has_ending = endings(last).iter().any(|(ending, replacements)| {
        let Some(stem) = without_ending(word, ending) else {
            return false;
        };
        let is_doubled = ending.len() > 1 && matches!(stem, [.., first, second] if first == second);
        replacements.iter().any(|&replacement| match replacement {
            "" => is_base(stem),
            _ => is_base(joined(&mut [0; 2 * LONGEST_WORD], stem, replacement.as_bytes())),
        }) || (is_doubled && is_base(&stem[..stem.len() - 1]))
    });
    has_ending
        || beginnings(first)
            .iter()
            .filter_map(|start| word.strip_prefix(start.as_bytes()))
            .any(is_base)
}

/// Endings are so short that a loop beats the call to `memcmp` in `strip_suffix`.
fn without_ending<'a>(word: &'a [u8], ending: &str) -> Option<&'a [u8]> {
    let (stem, tail) = word.split_at(word.len().checked_sub(ending.len())?);
    tail.iter().copied().eq(ending.bytes()).then_some(stem)
}

fn joined<'a>(buffer: &'a mut [u8], stem: &[u8], ending: &[u8]) -> &'a [u8] {
    let (word, _) = buffer.split_at_mut(stem.len() + ending.len());
    word[..stem.len()].copy_from_slice(stem);
    word[stem.len()..].copy_from_slice(ending);
    word
}

fn with_lowercase(word: &str, test: impl FnOnce(&[u8]) -> bool) -> bool {
    let mut buffer = [0; LONGEST_WORD];
    buffer.get_mut(..word.len()).is_some_and(|lower| {
        lower.copy_from_slice(word.as_bytes());
        lower.make_ascii_lowercase();
        test(lower)
    })
}

fn words(lists: &[&'static str]) -> Words {
    let bytes: usize = lists.iter().map(|list| list.len()).sum();
    let mut words = Words::with_capacity_and_hasher(bytes / 6, BuildHasherDefault::default());
    let lines = lists.iter().flat_map(|list| list.lines()).filter(|line| !line.starts_with('#'));
    words.extend(lines.flat_map(str::split_ascii_whitespace).map(str::as_bytes));
    words
}

/// FNV-1a. The keys are our own, so the cost of a keyed hash would buy nothing.
struct Fnv(u64);

impl Default for Fnv {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Hasher for Fnv {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }

    fn write_usize(&mut self, _length: usize) {}

    fn finish(&self) -> u64 {
        self.0
    }
}
