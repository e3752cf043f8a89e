//! Reads `tables/layouts.txt`.

use super::{Bits, FieldLayout, Layout, Pattern, Slot, Style, TargetSet, number};
use crate::{Format, Target, Variant};

const TEXT: &str = include_str!("../../tables/layouts.txt");

/// A section's name, and those of its statements that apply to the target.
type Section = (&'static str, Vec<&'static str>);

/// The layouts of a target, in the order in which to try them.
pub fn layouts(target: Target) -> Vec<Layout> {
    let mut sections: Vec<Section> = Vec::new();
    for line in TEXT.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(name) = line.strip_prefix('[') {
            sections.push((name.trim_end_matches(']'), Vec::new()));
            continue;
        }
        let statements = match line.split_once(": ") {
            Some((targets, _)) if !TargetSet::parse(targets).contains(target) => continue,
            Some((_, statements)) => statements,
            None => line,
        };
        sections.last_mut().expect("a section comes first").1.extend(statements.split(';'));
    }
    let build = |name| {
        let mut parser = Parser { layout: empty(name, target), exists: true, sections: &sections };
        parser.section(name);
        parser.exists.then_some(parser.layout)
    };
    sections.iter().map(|section| section.0).filter(|name| !name.starts_with('%')).filter_map(build).collect()
}

fn empty(name: &'static str, target: Target) -> Layout {
    Layout {
        name,
        target,
        format: Format::Sop1,
        variant: Variant::Plain,
        words: 0,
        fixed: Pattern::default(),
        complement: None,
        default: Pattern::default(),
        tries: Vec::new(),
        opcode: Bits::default(),
        only: "*",
        except: "",
        takes_literal: false,
        brackets: false,
        partner: None,
        is_second: false,
        slots: Vec::new(),
        fields: Vec::new(),
    }
}

struct Parser<'a> {
    layout: Layout,
    exists: bool,
    sections: &'a [Section],
}

fn option(options: &[&'static str], key: &str) -> Option<&'static str> {
    options.iter().find_map(|option| option.strip_prefix(key))
}

/// A second definition of a name takes the place of the first.
fn define<T>(list: &mut Vec<T>, new: T, name: impl Fn(&T) -> &str) {
    match list.iter_mut().find(|old| name(old) == name(&new)) {
        Some(old) => *old = new,
        None => list.push(new),
    }
}

impl Parser<'_> {
    fn section(&mut self, name: &str) {
        let section = self.sections.iter().find(|section| section.0 == name).expect("`use` names a section");
        for statement in &section.1 {
            if self.exists {
                self.statement(&statement.split_ascii_whitespace().collect::<Vec<_>>());
            }
        }
    }

    fn statement(&mut self, statement: &[&'static str]) {
        let layout = &mut self.layout;
        match *statement {
            ["use", name] => self.section(name),
            ["targets", targets] => self.exists = TargetSet::parse(targets).contains(layout.target),
            ["format", format] => layout.format = format.parse().expect("a format"),
            ["variant", variant] => layout.variant = variant.parse().expect("a variant"),
            ["words", count] => layout.words = number(count) as usize,
            ["fixed", ref bits @ ..] => bits.iter().for_each(|bits| layout.fixed.add(bits)),
            ["default", ref bits @ ..] => bits.iter().for_each(|bits| layout.default.add(bits)),
            ["try", ref bits @ ..] => {
                let mut pattern = Pattern::default();
                bits.iter().for_each(|bits| pattern.add(bits));
                layout.tries.push(pattern);
            }
            ["complement", a, b] => layout.complement = Some((Bits::parse(a), Bits::parse(b))),
            ["opcode", bits] => layout.opcode = Bits::parse(bits),
            ["only", patterns] => layout.only = patterns,
            ["except", patterns] => layout.except = patterns,
            ["literal"] => layout.takes_literal = true,
            ["brackets"] => layout.brackets = true,
            ["partner", name] => layout.partner = Some(name),
            ["second"] => layout.is_second = true,
            ["slot", name, bits, ref options @ ..] => self.slot(name.to_owned(), bits, options),
            ["addresses", ranges, ref options @ ..] => {
                let bytes = ranges.split(',').flat_map(|range| {
                    let (first, last) = range.split_once('-').expect("a range");
                    (number(first)..number(last)).step_by(8)
                });
                for (index, first) in bytes.enumerate() {
                    self.slot(format!("address{}", index + 1), &format!("{first}-{},%1", first + 7), options);
                }
            }
            ["field", name, field, bits, style, ref options @ ..] => {
                let field = FieldLayout {
                    name,
                    field: field.parse().expect("a field"),
                    bits: Bits::parse(bits),
                    style: match style.strip_prefix("names=") {
                        Some(names) => Style::Names(names.split('|').collect()),
                        None => style.parse().expect("a style"),
                    },
                    is_operand: options.contains(&"operand"),
                    bare: options.contains(&"bare"),
                    shown: options.contains(&"shown"),
                    signed: options.contains(&"signed"),
                    raw: options.contains(&"raw"),
                    whole: options.contains(&"whole"),
                    only: option(options, "only=").unwrap_or("*"),
                };
                define(&mut layout.fields, field, |field| field.name);
            }
            _ => panic!("layouts.txt: cannot read `{}`", statement.join(" ")),
        }
    }

    fn slot(&mut self, name: String, bits: &str, options: &[&'static str]) {
        let half = option(options, "half=").map(Bits::parse);
        let sized_by = option(options, "by=").map(Bits::parse).unwrap_or_default();
        define(&mut self.layout.slots, Slot { name, bits: Bits::parse(bits), half, sized_by }, |slot| {
            &slot.name
        });
    }
}
