//! A long listing, a part at a time. However little matches, a page reads only so much.

/// One part of a listing, newest first.
pub(crate) struct Page<T, Place> {
    pub items: Vec<T>,
    /// Where the next part starts, unless this is the last.
    pub next: Option<Place>,
    size: usize,
    /// How much more it may read.
    effort: u64,
    latest: Option<Place>,
}

impl<T, Place> Page<T, Place> {
    pub fn new(size: usize, effort: u64) -> Self {
        Self { items: Vec::new(), next: None, size, effort, latest: None }
    }

    /// It stopped for having read enough, and so older matches may or may not exist.
    pub fn is_cut_short(&self) -> bool {
        self.next.is_some() && self.items.len() < self.size
    }

    /// Takes note of one more candidate, and of its `item` if it matches. Says whether to go on.
    pub(super) fn offer(&mut self, place: Place, cost: u64, item: Option<T>) -> bool {
        if self.effort == 0 || item.is_some() && self.items.len() == self.size {
            self.next = self.latest.take();
            return false;
        }
        self.items.extend(item);
        (self.latest, self.effort) = (Some(place), self.effort.saturating_sub(cost));
        true
    }
}
