//! Finds rows in the generated tables, reading each file for each target when it is first needed.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use strum::VariantArray;

use crate::schema::{Form, Layout, Spellings, TargetSet, Words, layouts, number};
use crate::{Format, Target};

/// One opcode in one layout.
#[derive(Debug)]
pub(crate) struct Row {
    pub name: &'static str,
    pub opcode: u32,
    pub form: &'static Form,
    /// Those of its layout, which passes over code ask for at every instruction.
    pub format: Format,
    pub target: Target,
}

/// How many leading bits of the first dword narrow the search for a layout.
const PREFIX_BITS: u32 = 9;

/// How the mnemonics of some formats begin. To find one, only those formats are read.
const FAMILIES: [(&str, &[Format]); 5] = {
    use Format::*;
    [
        ("s_", &[Sop1, Sop2, Sopk, Sopc, Sopp, Smem]),
        ("v_", &[Vop1, Vop2, Vopc, Vop3, Vop3p, Vopd, Interpolation]),
        ("ds_", &[Ds, LdsDirect]),
        ("global_", &[Global]),
        ("scratch_", &[Scratch]),
    ]
};

/// A place in [`FAMILIES`], or the one after the last.
fn family(name: &str) -> usize {
    FAMILIES.iter().position(|family| name.starts_with(family.0)).unwrap_or(FAMILIES.len())
}

type RowsByName = FxHashMap<&'static str, SmallVec<[&'static Row; 2]>>;

pub(crate) struct Table {
    target: Target,
    layouts: Vec<Layout>,
    /// For each prefix, the layouts that allow it.
    candidates: Vec<Vec<u8>>,
    /// By format, layout and opcode.
    rows: [OnceLock<Vec<Vec<Option<Row>>>>; Format::VARIANTS.len()],
    /// By [`family`].
    by_name: [OnceLock<RowsByName>; FAMILIES.len() + 1],
    spellings: OnceLock<Spellings>,
}

fn text(format: Format) -> &'static str {
    macro_rules! files {
        ($($format:ident)*) => {
            match format {
                $(Format::$format => include_str!(concat!("../tables/generated/", stringify!($format), ".txt")),)*
            }
        };
    }
    files!(Sop1 Sop2 Sopk Sopc Sopp Smem Vop1 Vop2 Vopc Vop3 Vop3p Vopd Ds Flat Global Scratch Buffer TypedBuffer
        Image Export Interpolation LdsDirect)
}

impl Table {
    pub fn of(target: Target) -> &'static Self {
        static TABLES: [OnceLock<Table>; Target::ALL.len()] = [const { OnceLock::new() }; _];
        TABLES[target as usize].get_or_init(|| Self::new(target))
    }

    fn new(target: Target) -> Self {
        let layouts = layouts(target);
        let allowing = |prefix: u32| {
            let allows = |layout: &Layout| {
                let shift = 32 - PREFIX_BITS;
                prefix & layout.fixed.mask[0] >> shift == layout.fixed.value[0] >> shift && !layout.is_second
            };
            (0..).zip(&layouts).filter(|(_, layout)| allows(layout)).map(|(index, _)| index).collect()
        };
        Self {
            target,
            candidates: (0..1 << PREFIX_BITS).map(allowing).collect(),
            layouts,
            rows: [const { OnceLock::new() }; _],
            by_name: [const { OnceLock::new() }; _],
            spellings: OnceLock::new(),
        }
    }

    /// The layouts that `words` could be in, by index.
    #[inline]
    pub fn matching(&self, words: &Words) -> impl Iterator<Item = (usize, &Layout)> {
        let candidates = self.candidates[(words[0] >> (32 - PREFIX_BITS)) as usize].iter();
        let layouts = candidates.map(|&index| (usize::from(index), &self.layouts[usize::from(index)]));
        layouts.filter(|(_, layout)| layout.matches(words))
    }

    pub fn layout_index(&self, name: &str) -> Option<usize> {
        self.layouts.iter().position(|layout| layout.name == name)
    }

    /// The row for the opcode that `words` hold in a layout.
    #[inline]
    pub fn row(&'static self, index: usize, words: &Words) -> Option<&'static Row> {
        self.rows_in(index).get(self.layouts[index].opcode.get(words) as usize)?.as_ref()
    }

    pub fn all_rows(&'static self) -> impl Iterator<Item = &'static Row> {
        (0..self.layouts.len()).flat_map(|index| self.rows_in(index)).flatten()
    }

    /// The rows with a mnemonic, shortest first.
    pub fn named(&'static self, name: &str) -> &'static [&'static Row] {
        let family = family(name);
        let by_name = self.by_name[family].get_or_init(|| {
            let may_hold = |&index: &usize| {
                FAMILIES.get(family).is_none_or(|family| family.1.contains(&self.layouts[index].format))
            };
            let mut by_name = RowsByName::default();
            for row in
                (0..self.layouts.len()).filter(may_hold).flat_map(|index| self.rows_in(index)).flatten()
            {
                by_name.entry(row.name).or_default().push(row);
            }
            for rows in by_name.values_mut() {
                rows.sort_by_key(|row| (row.form.is_alias, row.form.layout.variant, row.form.layout.words));
            }
            by_name
        });
        by_name.get(name).map_or(&[], SmallVec::as_slice)
    }

    pub fn spellings(&self) -> &Spellings {
        let text = include_str!("../tables/generated/spellings.txt");
        self.spellings.get_or_init(|| Spellings::parse(text, self.target))
    }

    #[inline]
    fn rows_in(&'static self, index: usize) -> &'static [Option<Row>] {
        let format = self.layouts[index].format;
        &self.rows[format as usize].get_or_init(|| self.read(text(format)))[index]
    }

    #[cold]
    fn read(&'static self, text: &'static str) -> Vec<Vec<Option<Row>>> {
        let mut rows: Vec<Vec<Option<Row>>> = self.layouts.iter().map(|_| Vec::new()).collect();
        let mut size_tables = FxHashMap::default();
        let mut has_target = FxHashMap::default();
        let mut header = None;
        let mut form: Option<&'static Form> = None;
        for line in text.lines() {
            match line.as_bytes().first() {
                Some(b'$') => size_tables.extend(line.split_once(' ')),
                Some(b'[') => {
                    let (layout, uses) = line[1..].split_once(']').expect("a form names its layout");
                    (header, form) = (self.layout_index(layout).map(|index| (index, uses)), None);
                }
                Some(b' ') => {
                    let Some((index, uses)) = header else { continue };
                    let mut columns = line.split_ascii_whitespace();
                    let name = columns.next().expect("a row has a mnemonic");
                    for (targets, opcode) in columns.filter_map(|column| column.split_once('=')) {
                        let contains = || TargetSet::parse(targets).contains(self.target);
                        if *has_target.entry(targets).or_insert_with(contains) {
                            let parse = || Form::parse(&self.layouts[index], uses, &size_tables);
                            let form = *form.get_or_insert_with(|| Box::leak(Box::new(parse())));
                            let (opcode, rows) = (number(opcode), &mut rows[index]);
                            rows.resize_with(rows.len().max(opcode as usize + 1), || None);
                            rows[opcode as usize] = Some(Row {
                                name,
                                opcode,
                                form,
                                format: form.layout.format,
                                target: self.target,
                            });
                        }
                    }
                }
                _ => {}
            }
        }
        rows
    }
}
