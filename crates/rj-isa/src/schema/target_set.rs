//! Sets of targets, written as `gfx9`, `gfx90a..gfx950`, `gfx11+` or a list of those.

use std::fmt;

use crate::{Generation, Target};

const GENERATIONS: [(&str, Generation); 4] = [
    ("gfx9", Generation::Gfx9),
    ("gfx10", Generation::Gfx10),
    ("gfx11", Generation::Gfx11),
    ("gfx12", Generation::Gfx12),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TargetSet(u16);

/// The positions in [`Target::ALL`] of the first and last target that `name` covers.
fn span(name: &str) -> (usize, usize) {
    let generation = GENERATIONS.iter().find(|entry| entry.0 == name).map(|entry| entry.1);
    let covers =
        |target: &Target| generation.map_or_else(|| target.name() == name, |g| target.generation() == g);
    let span = Target::ALL.iter().position(covers).zip(Target::ALL.iter().rposition(covers));
    span.unwrap_or_else(|| panic!("instruction tables: `{name}` is not a target"))
}

impl TargetSet {
    pub fn parse(text: &str) -> Self {
        let range = |range: &str| {
            let (first, last) = match (range.strip_suffix('+'), range.split_once("..")) {
                (Some(first), _) => (span(first).0, Target::ALL.len() - 1),
                (_, Some((first, last))) => (span(first).0, span(last).1),
                _ => span(range),
            };
            (2 << last) - (1 << first)
        };
        Self(text.split(',').map(range).fold(0, |set, range: u16| set | range))
    }

    pub fn contains(self, target: Target) -> bool {
        self.0 >> target as usize & 1 == 1
    }

    pub fn insert(&mut self, target: Target) {
        self.0 |= 1 << target as usize;
    }
}

impl fmt::Display for TargetSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        let runs = Target::ALL.chunk_by(|a, b| self.contains(*a) == self.contains(*b));
        for run in runs.filter(|run| self.contains(run[0])) {
            let (first, last) = (run[0], run[run.len() - 1]);
            let within = |name: &&str| first as usize <= span(name).0 && span(name).1 <= last as usize;
            let name = |end: Target| {
                Some(GENERATIONS[end.generation() as usize].0).filter(within).unwrap_or(end.name())
            };
            match (name(first), name(last)) {
                (first, last) if first == last => write!(f, "{separator}{first}")?,
                (first, _) if Some(&last) == Target::ALL.last() => write!(f, "{separator}{first}+")?,
                (first, last) => write!(f, "{separator}{first}..{last}")?,
            }
            separator = ",";
        }
        Ok(())
    }
}
