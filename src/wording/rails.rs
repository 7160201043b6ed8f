//! The lines that join a tree's tasks to their parents.

/// What is drawn at one level, to the left of a task.
#[derive(Clone, Copy)]
pub(crate) enum Rail {
    Blank,
    /// On its way to a later task.
    Passing,
    /// To this task, and on to its next sibling.
    Fork,
    /// To this task, the last of its parent's.
    End,
}

/// For each level above the current task, whether more of its children follow.
#[derive(Default)]
pub(crate) struct Rails(Vec<bool>);

impl Rails {
    /// The rails of the next task, where parents come before their children.
    pub fn beside(&mut self, depth: usize, last: bool) -> Vec<Rail> {
        self.0.truncate(depth.saturating_sub(1));
        let mut rails: Vec<_> =
            self.0.iter().map(|&more| if more { Rail::Passing } else { Rail::Blank }).collect();
        if depth > 0 {
            rails.push(if last { Rail::End } else { Rail::Fork });
            self.0.push(!last);
        }
        rails
    }
}
