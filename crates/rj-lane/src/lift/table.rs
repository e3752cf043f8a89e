//! Finds the rule for a mnemonic.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::alu::Alu;
use super::lifter::Lifter;
use super::rules;
use crate::typed::Val;

pub(super) enum Rule {
    Alu(Alu),
    Custom(Box<dyn Fn(&Lifter) + Send + Sync>),
}

impl Rule {
    pub fn lift(&self, lifter: &Lifter) {
        match self {
            Self::Alu(alu) => alu.lift(lifter),
            Self::Custom(lift) => lift(lifter),
        }
    }
}

/// Rules are given for patterns: names apart by spaces, with alternatives in braces as in a shell.
#[derive(Default)]
pub(super) struct Table {
    rules: Vec<Rule>,
    by_name: FxHashMap<String, usize>,
}

impl Table {
    fn add(&mut self, patterns: &str, rule: Rule) -> &mut Rule {
        let index = self.rules.len();
        for pattern in patterns.split_whitespace() {
            expand(&mut String::new(), pattern, &mut |name| {
                let earlier = self.by_name.insert(name.to_owned(), index);
                debug_assert!(earlier.is_none_or(|earlier| earlier == index), "two rules for {name}");
            });
        }
        self.rules.push(rule);
        &mut self.rules[index]
    }

    /// An operation from `N` sources to one result, whose types the mnemonic gives.
    pub fn op<const N: usize>(
        &mut self,
        patterns: &str,
        meaning: impl for<'a> Fn([Val<'a>; N]) -> Val<'a> + Send + Sync + 'static,
    ) -> &mut Alu {
        match self.add(patterns, Rule::Alu(Alu::new(meaning))) {
            Rule::Alu(alu) => alu,
            Rule::Custom(_) => unreachable!("just added"),
        }
    }

    /// An instruction that reads and writes its own operands.
    pub fn custom(&mut self, patterns: &str, lift: impl Fn(&Lifter) + Send + Sync + 'static) {
        self.add(patterns, Rule::Custom(Box::new(lift)));
    }
}

fn expand(prefix: &mut String, pattern: &str, found: &mut impl FnMut(&str)) {
    let restore = prefix.len();
    match pattern.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?))) {
        Some((head, (choices, tail))) => {
            for choice in choices.split(',') {
                prefix.extend([head, choice]);
                expand(prefix, tail, found);
                prefix.truncate(restore);
            }
        }
        None => {
            prefix.push_str(pattern);
            found(prefix);
            prefix.truncate(restore);
        }
    }
}

pub(super) fn find(name: &str) -> Option<&'static Rule> {
    static TABLE: LazyLock<Table> = LazyLock::new(rules::table);
    let index = match name.strip_prefix("v_dual_") {
        Some(operation) => TABLE.by_name.get(&format!("v_{operation}")),
        None => TABLE.by_name.get(name),
    };
    index.map(|&index| &TABLE.rules[index])
}
