//! Reads `tables/overrides.txt`.

use rj_isa::schema::matches_any;

const TEXT: &str = include_str!("../../rj-isa/tables/overrides.txt");

pub struct Overrides(Vec<[&'static str; 4]>);

impl Overrides {
    pub fn read() -> Self {
        let columns = |line: &'static str| {
            let columns: Vec<_> = line.split_whitespace().collect();
            columns.try_into().unwrap_or_else(|_| panic!("overrides.txt: `{line}` needs four columns"))
        };
        Self(TEXT.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(columns).collect())
    }

    fn find(&self, verb: &str, name: &str, subject: &str) -> impl Iterator<Item = &'static str> {
        let applies = move |rule: &&[&str; 4]| {
            rule[0] == verb && matches_any(rule[2], subject) && matches_any(rule[1], name)
        };
        self.0.iter().filter(applies).map(|rule| rule[3])
    }

    pub fn role(&self, name: &str, slot: &str) -> Option<&'static str> {
        self.find("role", name, slot).next()
    }

    pub fn classes(&self, name: &str, slot: &str) -> Option<&'static str> {
        self.find("classes", name, slot).next()
    }

    pub fn additions(&self, name: &str, layout: &str) -> impl Iterator<Item = &'static str> {
        self.find("add", name, layout)
    }
}
