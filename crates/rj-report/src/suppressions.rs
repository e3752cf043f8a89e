//! The file that lists findings to leave out.

use rj_plugin::{Error, Host};

use crate::{Finding, text};

/// A pattern for the kind, and one for a place.
#[derive(Default)]
pub struct Suppressions(Vec<(String, String)>);

impl Suppressions {
    /// An empty path gives none.
    pub fn load(path: &str) -> Result<Self, Error> {
        if path.is_empty() {
            return Ok(Self::default());
        }
        let text = std::fs::read_to_string(path)
            .map_err(|error| format!("cannot read the suppressions {path}: {error}"))?;
        Self::parse(&text).map_err(|line| {
            format!("{path}:{line}: a suppression is KIND:PLACE, such as `race:reduce.hip:17`").into()
        })
    }

    /// The error is the number of a line.
    fn parse(text: &str) -> Result<Self, usize> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
        let rules =
            lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).map(|(number, line)| {
                let (kind, place) = line.split_once(':').ok_or(number)?;
                let (kind, place) = (kind.trim_end(), place.trim_start());
                let is_kind = kind.chars().all(|c| c.is_ascii_alphanumeric() || "-_*".contains(c));
                let is_valid = is_kind && !kind.is_empty() && !place.is_empty() && !place.starts_with(':');
                is_valid.then(|| (kind.to_owned(), place.to_owned())).ok_or(number)
            });
        rules.collect::<Result<_, _>>().map(Self)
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

    #[test]
    fn a_bad_line_is_named() {
        assert_eq!(
            Suppressions::parse("# why\r\n\r\nrace: ns::f \r\n").unwrap().0,
            [("race".into(), "ns::f".into())]
        );
        for bad in ["race", "race:", ":f", "k.hip:12", "ns::f"] {
            assert_eq!(Suppressions::parse(&format!("*:*\n{bad}")).err(), Some(2), "{bad}");
        }
    }
}
