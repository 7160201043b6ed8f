//! Which project a task belongs to.

use super::{Policy, Settings};
use crate::redact::{Clear, Redactor};

/// The project of a task that gives no sign of one.
pub const UNASSIGNED: &str = "unassigned";

/// A project, ready for recording.
#[derive(Clone, Debug)]
pub struct Project {
    /// Its name.
    pub name: Clear,
    /// What applies to it.
    pub settings: Settings,
    /// Masks its extra terms too.
    pub redactor: Redactor,
}

impl Policy {
    /// The project that has this name.
    pub fn project(&self, name: Clear) -> Project {
        let settings = self.settings(name.as_str());
        Project { name, redactor: Redactor::with_terms(&settings.redact), settings }
    }

    /// The name of the project for work in this folder and repository, both unredacted.
    pub fn assign(&self, folder: Option<&str>, remote: Option<&str>) -> Clear {
        let [folder, remote] =
            [folder, remote].map(|place| place.map(|place| place.replace('\\', "/")));
        // With a slash on the end, `**/finance/**` covers the folder itself too.
        let spellings = [&folder, &remote].into_iter().flatten().flat_map(|place| {
            let bare = place.trim_end_matches('/').trim_end_matches(".git");
            [
                place.clone(),
                bare.to_owned(),
                format!("{bare}/"),
                format!("{}/", bare.replace(':', "/")),
            ]
        });
        let spellings: Vec<_> = spellings.collect();
        let listed = self
            .sections
            .iter()
            .find(|section| spellings.iter().any(|place| section.paths.is_match(place)));
        if let Some(section) = listed {
            return Redactor::default().identifier(&section.name);
        }
        // A worktree belongs to the repository that it was made from.
        let folder =
            folder.as_deref().and_then(|folder| folder.split("/.claude/worktrees/").next());
        let repository =
            remote.as_deref().and_then(|remote| last_part(remote.split(['?', '#']).next()?));
        let named = repository
            .map(|name| name.trim_end_matches(".git"))
            .or_else(|| folder.and_then(own_folder));
        self.name(named.unwrap_or(UNASSIGNED))
    }

    /// Redacts a project's name, unless that would hide it from a table that is meant for it.
    pub fn name(&self, raw: &str) -> Clear {
        let masked = Redactor::with_terms(&self.settings(raw).redact).label(raw);
        // Grants attach to names, so unrelated work must not meet under a bare mark.
        let is_bare_mark = masked.as_str().starts_with('[') && masked.as_str().ends_with(']');
        if !is_bare_mark
            && self.sections_for(raw).all(|section| section.pattern.is_match(masked.as_str()))
        {
            return masked;
        }
        let kept = Redactor::default().identifier(raw);
        if kept.as_str() == raw && self.sections_for(raw).any(|section| section.name != "*") {
            kept
        } else {
            Redactor::default().label(UNASSIGNED)
        }
    }
}

/// A folder's name, unless it is a home folder, whose name is a person's.
fn own_folder(folder: &str) -> Option<&str> {
    let above = folder.trim_end_matches('/').rsplit('/').nth(1).unwrap_or_default();
    last_part(folder)
        .filter(|_| !["home", "users"].iter().any(|homes| above.eq_ignore_ascii_case(homes)))
}

fn last_part(place: &str) -> Option<&str> {
    place.trim_end_matches('/').rsplit(['/', ':']).next().filter(|name| !name.is_empty())
}
