//! Which project a task belongs to.

use super::{Policy, Settings};
use crate::redact::{Clear, Redactor};
use crate::source::Place;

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

    /// The name of the project for work in this place.
    pub(crate) fn assign(&self, Place { folder, remote, service }: &Place) -> Clear {
        let [folder, remote] =
            [folder, remote].map(|place| place.as_ref().map(|place| place.replace('\\', "/")));
        let spellings: Vec<_> =
            [&folder, &remote].into_iter().flatten().flat_map(|place| spellings(place)).collect();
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
            .or_else(|| folder.and_then(own_folder))
            .or(service.as_deref().map(str::trim).filter(|name| !name.is_empty()));
        self.name(named.unwrap_or(UNASSIGNED))
    }

    /// A project's name in the clear. Grants attach to names, so two projects must not meet under
    /// one mark: a name that needs masking is kept if the policy speaks of it anyway, and else dropped.
    pub fn name(&self, raw: &str) -> Clear {
        let masked = Redactor::with_terms(&self.settings(raw).redact).label(raw);
        if !masked.as_str().contains('[')
            && self.sections_for(raw).all(|section| section.pattern.is_match(masked.as_str()))
        {
            return masked;
        }
        let is_spoken_of = self.sections_for(raw).any(|section| section.name != "*")
            || self.grants.iter().any(|grant| !grant.everywhere && grant.projects.is_match(raw));
        let kept = Redactor::default().identifier(raw);
        if is_spoken_of && kept.as_str() == raw {
            kept
        } else {
            Redactor::default().label(UNASSIGNED)
        }
    }
}

/// The ways in which a pattern may mean a place: as it is, as a remote without its scheme's
/// punctuation, or as any folder above it, each with and without a slash on the end.
fn spellings(place: &str) -> Vec<String> {
    const MOST_FOLDERS: usize = 64;

    let bare = place.trim_end_matches('/').trim_end_matches(".git");
    let mut spellings = vec![place.to_owned()];
    for form in [format!("{bare}/"), format!("{}/", bare.replace([':', '@'], "/"))] {
        for (end, _) in form.match_indices('/').take(MOST_FOLDERS) {
            spellings.extend([&form[..end], &form[..=end]].map(str::to_owned));
        }
    }
    spellings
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
