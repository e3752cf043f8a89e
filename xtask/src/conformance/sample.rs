//! Draws a sample that depends only on a seed and on the cases' names.

use std::collections::HashMap;
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Case<'a> {
    pub program: &'a str,
    pub name: String,
}

impl fmt::Display for Case<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.program, self.name)
    }
}

/// Takes from each group in turn, so that one with a huge number of parameters does not crowd out the others.
/// A group is what precedes the first `.` in a name. A larger sample contains every smaller one, and the cases
/// keep their order.
pub fn draw<'a>(cases: Vec<Case<'a>>, size: usize, seed: &str) -> Vec<Case<'a>> {
    let mut shuffled: Vec<_> = cases.into_iter().enumerate().collect();
    shuffled.sort_by_cached_key(|(_, case)| md5::compute(format!("{seed} {case}")).0);
    let mut turns = HashMap::new();
    let mut ranked: Vec<_> = (shuffled.into_iter())
        .map(|(position, case)| {
            let group = format!("{} {}", case.program, case.name.split('.').next().unwrap_or_default());
            let order = md5::compute(format!("{seed} {group}")).0;
            let turn: &mut usize = turns.entry(group).or_default();
            *turn += 1;
            ((*turn, order), position, case)
        })
        .collect();
    ranked.sort_by_key(|&(rank, ..)| rank);
    ranked.truncate(size);
    ranked.sort_by_key(|&(_, position, _)| position);
    ranked.into_iter().map(|(.., case)| case).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_follow_the_seed_nest_and_reach_small_groups() {
        let names = (0..500).map(|index| format!("big.{index}")).chain(["small.0".to_owned()]);
        let cases: Vec<_> = names.map(|name| Case { program: "p", name }).collect();
        let (few, more) = (draw(cases.clone(), 5, "1"), draw(cases.clone(), 50, "1"));
        assert_eq!((few.len(), more.len()), (5, 50));
        assert!(few.iter().all(|case| more.contains(case)));
        assert_eq!(few[4].name, "small.0");
        assert_ne!(few, draw(cases.clone(), 5, "2"));
        assert_eq!(draw(cases.clone(), usize::MAX, "1"), cases);
    }
}
