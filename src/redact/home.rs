//! User names in home folders.

use super::lexicon;
use super::mark::{Findings, Mark};
use super::text::{
    behind, is_among, is_cjk, is_token_char, occurrences, run_end, run_start, runs_near,
    starts_word, within,
};

pub(super) fn find(found: &mut Findings) {
    let text = found.text();
    for tilde in occurrences(text, "~") {
        let is_named = text[tilde + 1..].starts_with(|c: char| c.is_ascii_alphabetic());
        if is_named && starts_word(text, tilde) && !text[..tilde].ends_with('~') {
            found.mask(tilde + 1..user_end(text, tilde + 1), Mark::User);
        }
    }
    let is_separator = |byte| (byte == b'/') | (byte == b'\\') | (byte == b'-');
    for word in runs_near(text, is_separator, |c| c.is_ascii_alphabetic()) {
        let (before, name, after) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
        let is_parent =
            ["home", "homes", "users"].iter().any(|parent| name.eq_ignore_ascii_case(parent))
                || (name == "media" && before.ends_with("/run/"))
                || (name == "Settings" && before.ends_with("Documents and "));
        if !is_parent {
            continue;
        }
        if after.starts_with(['/', '\\']) && is_rooted(text, word.start, name) {
            let start = run_end(text, word.end, |c| c == '/' || c == '\\');
            found.mask(start..spaced_user_end(text, start), Mark::User);
        } else if after.starts_with('-') && is_flattened(before) {
            found.mask(word.end + 1..flattened_user_end(text, word.end + 1), Mark::User);
        }
    }
}

/// Whether the folder at `at` is a system's own, unlike `src/home/` or the route `/api/users/`.
fn is_rooted(text: &str, at: usize, name: &str) -> bool {
    const VOLUMES: &str = "data export gpfs mnt net nfs scratch srv storage usr var";

    let before = behind(text, at, 64);
    let parents = &before
        [run_start(before, before.len(), |c| c.is_ascii_alphanumeric() || "/\\:.$".contains(c))..];
    match name {
        "users" => {
            let volume = parents.strip_prefix('/').and_then(|rest| rest.strip_suffix('/'));
            volume.is_some_and(|volume| is_among(volume, VOLUMES))
                || ["\\", ":/", "/c/"].iter().any(|end| parents.ends_with(end))
        }
        "home" | "homes" => parents.starts_with(['/', '\\', '.']) || parents.contains([':', '\\']),
        _ => name == "Settings" || parents.ends_with(['/', '\\']),
    }
}

/// Claude Code names a project's folder after its path, with dashes for the separators.
fn is_flattened(before: &str) -> bool {
    let Some(before) = before.strip_suffix('-') else {
        return false;
    };
    let start = run_start(before, before.len(), |c| c.is_ascii_alphanumeric() || c == '-');
    let parents = &before[start..];
    parents.is_empty() || parents.starts_with('-') || parents.ends_with('-')
}

fn user_end(text: &str, start: usize) -> usize {
    let is_cjk_name = text[start..].starts_with(is_cjk);
    let belongs =
        |c: char| (c.is_alphanumeric() && is_cjk(c) == is_cjk_name) || "._-@$".contains(c);
    text[..run_end(text, start, belongs)].trim_end_matches('.').len().max(start)
}

/// Windows allows `Users\Mary Ann O'Neil\`: a name runs on to a separator that is near.
fn spaced_user_end(text: &str, start: usize) -> usize {
    let end = user_end(text, start);
    let near = within(text, end, 32);
    let far =
        run_end(near, end, |c| (c.is_alphanumeric() && is_token_char(c)) || " .'-".contains(c));
    let words = || text[end..far].split_whitespace();
    let is_name = match text[far..].chars().next() {
        Some('\\') => words().count() <= 2,
        Some('/') | None => {
            words().all(|word| word.starts_with(|c: char| c.is_uppercase() || c == '\''))
        }
        _ => false,
    };
    if is_name && end > start && !text[..far].ends_with(' ') && !text[end..far].starts_with('.') {
        far
    } else {
        end
    }
}

/// The dot in `first.last` became a dash too, so an unknown word after the name goes with it.
fn flattened_user_end(text: &str, start: usize) -> usize {
    let end = run_end(text, start, |c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
    if end == start || !text[end..].starts_with('-') {
        return end;
    }
    let next = run_end(text, end + 1, |c| c.is_ascii_alphanumeric());
    let word = &text[end + 1..next];
    if word.is_empty() || (lexicon::is_word(word) && !lexicon::is_also_name(word)) {
        end
    } else {
        next
    }
}
