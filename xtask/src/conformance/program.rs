//! A test program, and the two ways in which one lists its cases and reports on them.

use std::ffi::OsString;

use super::results::Verdict;

pub struct Program {
    /// The first part of its cases' names.
    pub name: String,
    pub command: Vec<OsString>,
    pub environment: Vec<(String, OsString)>,
    pub protocol: Protocol,
    /// How a line ends when the case that prints it does nothing, although it will claim to have passed.
    pub skip_mark: Option<&'static str>,
}

impl Program {
    /// `command` is what follows `rocjitsu --`.
    pub fn new(name: &str, protocol: Protocol, command: impl IntoIterator<Item: Into<OsString>>) -> Self {
        let command = command.into_iter().map(Into::into).collect();
        Self { name: name.to_owned(), command, environment: Vec::new(), protocol, skip_mark: None }
    }

    pub fn arg(mut self, argument: impl Into<OsString>) -> Self {
        self.command.push(argument.into());
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.environment.push((name.to_owned(), value.into()));
        self
    }
}

#[derive(Clone, Copy)]
pub enum Protocol {
    GoogleTest,
    /// `--list` prints a name a line. Given names, the program runs them in that order, and after each prints
    /// and flushes `PASS name`, `FAIL name reason` or `SKIP name reason`. Names hold no spaces.
    Lines,
}

#[derive(Debug, PartialEq)]
pub enum Event<'a> {
    Started(&'a str),
    Ended(&'a str, Verdict),
}

impl Protocol {
    pub fn list_argument(self) -> &'static str {
        match self {
            Self::GoogleTest => "--gtest_list_tests",
            Self::Lines => "--list",
        }
    }

    /// Each case's name, and the types and values that GoogleTest says it is given.
    pub fn parse_list(self, output: &str) -> Vec<(String, String)> {
        if let Self::Lines = self {
            return output.split_whitespace().map(|name| (name.to_owned(), String::new())).collect();
        }
        let (mut group, mut cases) = (None, Vec::new());
        for line in output.lines() {
            let (name, comment) = line.split_once("  #").unwrap_or((line, ""));
            match (name.strip_prefix("  "), group) {
                (Some(test), Some((group, types))) => {
                    cases.push((format!("{group}{test}"), format!("{types}{comment}")))
                }
                _ => group = (name.ends_with('.') && !name.contains(' ')).then_some((name, comment)),
            }
        }
        // GoogleTest lists the tests that their authors disabled, but never runs them.
        cases.retain(|(name, _)| !name.split(['.', '/']).any(|part| part.starts_with("DISABLED_")));
        cases
    }

    /// The arguments that choose `cases`.
    pub fn selection(self, cases: &[&str]) -> Vec<String> {
        match self {
            Self::GoogleTest => {
                vec![format!("--gtest_filter={}", cases.join(":")), "--gtest_color=no".to_owned()]
            }
            Self::Lines => cases.iter().map(|&case| case.to_owned()).collect(),
        }
    }

    pub fn parse_event(self, line: &str) -> Option<Event<'_>> {
        match self {
            Self::GoogleTest => {
                // A test's own output may leave the line unfinished.
                let after = |tag| line.split_once(tag)?.1.split([' ', ',']).next();
                let ended = |tag, verdict| Some(Event::Ended(after(tag)?, verdict));
                (after("[ RUN      ] ").map(Event::Started))
                    .or_else(|| ended("[       OK ] ", Verdict::Passed))
                    .or_else(|| ended("[  FAILED  ] ", Verdict::Failed(String::new())))
                    .or_else(|| ended("[  SKIPPED ] ", Verdict::Skipped(String::new())))
            }
            Self::Lines => Verdict::parse(line).map(|(name, verdict)| Event::Ended(name, verdict)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_loses_its_banner_and_disabled_tests() {
        let listing = "Found a device.\n  size 4\na/0.  # TypeParam = int\n  x/1  # GetParam() = 3\n  \
                       DISABLED_y\nDISABLED_b.\n  z\nc.\n  w\n";
        let expected = [("a/0.x/1", " TypeParam = int GetParam() = 3"), ("c.w", "")];
        assert_eq!(
            Protocol::GoogleTest.parse_list(listing),
            expected.map(|(a, b)| (a.to_owned(), b.to_owned()))
        );
    }

    #[test]
    fn verdicts_are_found_in_output() {
        let event = |line| Protocol::GoogleTest.parse_event(line);
        assert_eq!(event("[ RUN      ] a.b"), Some(Event::Started("a.b")));
        assert_eq!(event("done[       OK ] a.b (3 ms)"), Some(Event::Ended("a.b", Verdict::Passed)));
        let failed = Event::Ended("a.b/1", Verdict::Failed(String::new()));
        assert_eq!(event("[  FAILED  ] a.b/1, where GetParam() = 2 (0 ms)"), Some(failed));
        assert_eq!(event("[----------] 1 test from a"), None);
        let skipped = Event::Ended("x", Verdict::Skipped("no such type".into()));
        assert_eq!(Protocol::Lines.parse_event("SKIP x no such type"), Some(skipped));
    }
}
