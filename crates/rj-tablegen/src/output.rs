//! Merges the targets' rows into one file for each format.

use std::collections::BTreeMap;

use rj_isa::Format;
use rj_isa::schema::TargetSet;
use strum::VariantArray;

use crate::rows::Row;

pub const HEADER: &str =
    "# @generated from LLVM 22, layouts.txt and overrides.txt by `cargo xtask codegen`. Do not edit.\n";

/// Size tables longer than this get a name.
const LONGEST_INLINE_TABLE: usize = 8;

/// The targets that have each opcode number, by mnemonic.
type Opcodes<'a> = BTreeMap<&'a str, BTreeMap<u32, TargetSet>>;

pub fn tables(rows: &[Row]) -> Vec<(String, String)> {
    let file = |format: &Format| {
        (format!("{format:?}.txt"), table(rows.iter().filter(|row| row.layout.format == *format)))
    };
    Format::VARIANTS.iter().map(file).collect()
}

fn table<'a>(rows: impl Iterator<Item = &'a Row>) -> String {
    let mut forms: BTreeMap<(&str, &str), Opcodes> = BTreeMap::new();
    for row in rows {
        let opcodes = forms.entry((row.layout.name, &row.form)).or_default();
        opcodes.entry(&row.name).or_default().entry(row.opcode).or_default().insert(row.layout.target);
    }
    let mut size_tables = Vec::new();
    let mut body = String::new();
    for ((layout, form), opcodes) in &forms {
        body += &format!("\n[{layout}]");
        for word in form.split_whitespace() {
            body += " ";
            body += &name_size_table(word, &mut size_tables);
        }
        body += "\n";
        for (name, numbers) in opcodes {
            body += &format!("  {name}");
            body.extend(numbers.iter().map(|(opcode, targets)| format!(" {targets}={opcode:#x}")));
            body += "\n";
        }
    }
    let definitions = size_tables.iter().enumerate().map(|(index, sizes)| format!("${index} {sizes}\n"));
    format!("{HEADER}{}{body}", definitions.collect::<String>())
}

fn name_size_table<'a>(word: &'a str, tables: &mut Vec<&'a str>) -> String {
    match word.split_once('*') {
        Some((operand, sizes)) if sizes.len() > LONGEST_INLINE_TABLE && !sizes.contains('.') => {
            let index = tables.iter().position(|table| *table == sizes).unwrap_or_else(|| {
                tables.push(sizes);
                tables.len() - 1
            });
            format!("{operand}*${index}")
        }
        _ => word.to_owned(),
    }
}
