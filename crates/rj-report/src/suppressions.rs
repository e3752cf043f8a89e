//! The file that lists findings to leave out.

use rj_files::{Mistake, Text, suggest};
use rj_plugin::{Error, Host};

use crate::{Finding, text};

/// The checkers, and the kinds that each reports. They share a file, so each must know the others' too.
#[rustfmt::skip]
pub(crate) const KINDS: &[&str] = &[
    "race", "lds-race", "global-race", "register-race",
    "memcheck", "global-out-of-bounds", "lds-out-of-bounds", "scratch-out-of-bounds", "use-after-free",
    "undefined-register", "undefined-lds", "undefined-scratch",
];

/// A pattern for the kind, and one for a place.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Suppressions(Vec<(String, String)>);

impl Suppressions {
    /// An empty path gives none.
    pub fn load(path: &str) -> Result<Self, Error> {
        if path.is_empty() {
            return Ok(Self::default());
        }
        let text = Text::read(path.as_ref())
            .map_err(|error| format!("cannot read the suppressions {path}: {error}"))?;
        Ok(Self::parse(&text)?)
    }

    pub fn parse(text: &Text) -> Result<Self, Mistake> {
        let span = |part: &str| {
            let start = part.as_ptr().addr() - text.as_str().as_ptr().addr();
            start..start + part.len()
        };
        let rule = |line: &str| {
            text.intact(span(line))?;
            let parts = line.split_once(':').map(|(kind, place)| (kind.trim_end(), place.trim_start()));
            let is_whole = |(kind, place): &(&str, &str)| {
                !(kind.is_empty() || place.is_empty() || place.starts_with(':'))
            };
            let Some((kind, place)) = parts.filter(is_whole) else {
                return Err(text.mistake(
                    span(line),
                    "a suppression is KIND:PLACE",
                    "write one such as `race:reduce.hip:17`",
                ));
            };
            let pattern = kind.to_ascii_lowercase();
            if !KINDS.iter().any(|known| matches(&pattern, known)) {
                return Err(text.mistake(
                    span(kind),
                    format_args!("no checker or kind of report is called `{kind}`"),
                    suggest(kind, KINDS),
                ));
            }
            Ok((pattern, place.to_owned()))
        };
        let lines = text.as_str().lines().map(without_comment).filter(|line| !line.is_empty());
        lines.map(rule).collect::<Result<_, _>>().map(Self)
    }

    /// `kinds` are the names of the checker and of the finding's kind.
    pub fn cover(&self, host: Host, kinds: [&str; 2], finding: &Finding) -> bool {
        let (mut names, mut paths) = (vec![finding.kernel.as_str(), finding.symbol.as_str()], Vec::new());
        for location in finding.sites.iter().map(|site| host.locate(site.instruction)) {
            names.push(location.function.as_str());
            names.extend(location.frames.iter().map(|frame| frame.function.as_str()));
            paths
                .extend(location.frames.iter().flat_map(|frame| [frame.file.to_string(), text::line(frame)]));
        }
        self.0.iter().any(|(kind, place)| {
            kinds.iter().any(|name| matches(kind, name))
                && (names.iter().any(|name| names_function(place, name))
                    || paths.iter().any(|path| matches(place, path) || matches(&format!("*/{place}"), path)))
        })
    }
}

/// A comment starts a line or follows a space, since `#` is also part of a lambda's name.
fn without_comment(line: &str) -> &str {
    let starts = line.match_indices('#').chain(line.match_indices("//")).map(|(at, _)| at);
    let start = starts.filter(|&at| line[..at].chars().next_back().is_none_or(char::is_whitespace)).min();
    line[..start.unwrap_or(line.len())].trim().trim_end_matches([',', ' ', '\t'])
}

/// The result type, the template arguments and the parameters may be left out.
fn names_function(pattern: &str, name: &str) -> bool {
    let ends = name.match_indices(['(', '<']).map(|(at, _)| at).chain([name.len()]);
    ends.map(|end| &name[..end]).any(|name| {
        matches(pattern, name) || name.strip_prefix("void ").is_some_and(|name| matches(pattern, name))
    })
}

/// Whether all of `text` fits `pattern`, in which `*` stands for anything.
fn matches(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = parts.next().and_then(|first| text.strip_prefix(first)) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let after_middle = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    after_middle.is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_must_fit_the_whole_text() {
        assert!(matches("*/k.hip:12", "/src/k.hip:12") && matches("a*b*c", "abc") && matches("*", ""));
        assert!(!matches("*/k.hip:12", "/src/k.hip:123") && !matches("ab*ba", "aba") && !matches("a", "ab"));
    }

    #[test]
    fn a_function_answers_to_its_short_name() {
        for pattern in ["ns::fill", "ns::fill<float>", "void ns::fill<float>(float*)", "*fill"] {
            assert!(names_function(pattern, "void ns::fill<float>(float*)"), "{pattern}");
        }
        assert!(!names_function("ns::fil", "void ns::fill<float>(float*)"));
    }

    fn parse(bytes: impl AsRef<[u8]>) -> Result<Vec<(String, String)>, String> {
        Suppressions::parse(&Text::new("s", bytes)).map(|list| list.0).map_err(|mistake| mistake.to_string())
    }

    #[test]
    fn every_way_of_saving_means_the_same() {
        let clean =
            Ok(vec![("race".into(), "ns::f()::{lambda()#1}".into()), ("*-lds".into(), "a//b.hip".into())]);
        let untidy =
            "\u{feff}# why\r\n\r\nRace: ns::f()::{lambda()#1}, # and why\r\n// more\r*-lds:a//b.hip\t// too";
        assert_eq!(parse(untidy), clean);
        assert_eq!(parse(Vec::from_iter(untidy.encode_utf16().flat_map(u16::to_le_bytes))), clean);
    }

    #[test]
    fn a_bad_line_is_pointed_at() {
        for bad in [&b"race"[..], b"race:", b":f", b"k.hip:12", b"ns::f", b"race:gr\xf6\xdfe.hip"] {
            assert!(parse([b"*:* # \xf6\n", bad].concat()).unwrap_err().starts_with("s:2:"), "{bad:?}");
        }
        let expected = "s:1:2: no checker or kind of report is called `lds_race`\n  |  lds_race:f\n  |  ^^^^^^^^\n  \
                        help: did you mean `lds-race`?";
        assert_eq!(parse(" lds_race:f").unwrap_err(), expected);
    }
}
