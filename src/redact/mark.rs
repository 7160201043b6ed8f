//! Marks, and the list of places where they go.

use std::ops::Range;

/// What stands in for masked text. It tells the kind of value, and nothing of its length.
///
/// Where findings overlap, the variant that is declared first names them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark {
    Term,
    Address,
    Email,
    Ip,
    Host,
    User,
    Date,
    Id,
    Secret,
    Number,
    Name,
    Word,
    Code,
    Data,
}

impl Mark {
    pub(super) const ALL: [Self; 14] = [
        Self::Term,
        Self::Address,
        Self::Email,
        Self::Ip,
        Self::Host,
        Self::User,
        Self::Date,
        Self::Id,
        Self::Secret,
        Self::Number,
        Self::Name,
        Self::Word,
        Self::Code,
        Self::Data,
    ];

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Term => "[term]",
            Self::Address => "[address]",
            Self::Email => "[email]",
            Self::Ip => "[ip]",
            Self::Host => "[host]",
            Self::User => "[user]",
            Self::Date => "[date]",
            Self::Id => "[id]",
            Self::Secret => "[secret]",
            Self::Number => "[number]",
            Self::Name => "[name]",
            Self::Word => "[word]",
            Self::Code => "[code]",
            Self::Data => "[data]",
        }
    }

    /// The mark that `text` begins with.
    pub(super) fn opening(text: &str) -> Option<Self> {
        text.starts_with('[').then_some(())?;
        Self::ALL.into_iter().find(|mark| text.starts_with(mark.as_str()))
    }
}

/// The parts of one text that are to be masked, and those that are known to be harmless.
pub(super) struct Findings<'a> {
    text: &'a str,
    masked: Vec<(Range<usize>, Mark)>,
    spared: Vec<Range<usize>>,
}

impl<'a> Findings<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, masked: Vec::new(), spared: Vec::new() }
    }

    pub(super) fn text(&self) -> &'a str {
        self.text
    }

    /// Masks `range`, unless it is empty or lies within a mark from an earlier pass.
    pub(super) fn mask(&mut self, range: Range<usize>, mark: Mark) {
        if !range.is_empty() && !self.is_within_mark(&range) {
            self.masked.push((range, mark));
        }
    }

    /// Exempts `range` from the allow-list. A rule that masks it still wins.
    pub(super) fn spare(&mut self, range: Range<usize>) {
        self.spared.push(range);
    }

    pub(super) fn first_mark(&self) -> Option<Mark> {
        self.masked.first().map(|&(_, mark)| mark)
    }

    /// The stretches that are so far neither masked, spared nor marks already.
    pub(super) fn undecided(&self) -> Vec<Range<usize>> {
        let marks = memchr::memchr_iter(b'[', self.text.as_bytes()).filter_map(|at| {
            Mark::opening(&self.text[at..]).map(|mark| at..at + mark.as_str().len())
        });
        let masked = self.masked.iter().map(|(range, _)| range.clone());
        let mut decided: Vec<_> = masked.chain(self.spared.iter().cloned()).chain(marks).collect();
        decided.push(self.text.len()..self.text.len());
        decided.sort_unstable_by_key(|range| range.start);

        let mut gaps = Vec::new();
        let mut at = 0;
        for range in decided {
            if at < range.start {
                gaps.push(at..range.start);
            }
            at = at.max(range.end);
        }
        gaps
    }

    /// The text before `end` with its marks in place. A finding that straddles `end` is marked.
    pub(super) fn apply(mut self, end: usize) -> String {
        self.masked.sort_unstable_by_key(|(range, _)| range.start);
        let mut masked = self.masked.into_iter().peekable();
        let mut out = String::with_capacity(end);
        let mut at = 0;
        while let Some((mut range, mut mark)) = masked.next_if(|(range, _)| range.start < end) {
            while let Some((next, other)) = masked.next_if(|(next, other)| {
                next.start <= range.end
                    || (*other == mark && &self.text[range.end..next.start] == " ")
            }) {
                range.end = range.end.max(next.end);
                mark = mark.min(other);
            }
            out.push_str(&self.text[at..range.start]);
            out.push_str(mark.as_str());
            at = range.end;
        }
        out.push_str(&self.text[at.min(end)..end]);
        out
    }

    fn is_within_mark(&self, range: &Range<usize>) -> bool {
        let longest = Mark::Address.as_str().len();
        (range.start.saturating_sub(longest)..=range.start)
            .filter(|&at| self.text.as_bytes()[at] == b'[')
            .any(|at| {
                Mark::opening(&self.text[at..])
                    .is_some_and(|mark| range.end <= at + mark.as_str().len())
            })
    }
}
