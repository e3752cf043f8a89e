//! Collects the names that each target has for messages, hardware registers, formats and the like.

use std::collections::BTreeMap;

use anyhow::Result;
use rj_isa::schema::{TargetSet, layouts};
use rj_isa::{Field, Target};

use crate::disassembler::Llvm;
use crate::llvm_mc;
use crate::output::HEADER;

/// The bits that can be a dependency counter.
const DEPENDENCY_MASKS: [u32; 7] = [0x1, 0x2, 0x1c, 0x80, 0x100, 0xe00, 0xf000];

type Spelling = (&'static str, u32, String);

pub fn generate(llvm: &Llvm) -> Result<String> {
    let mut spellings: BTreeMap<Spelling, TargetSet> = BTreeMap::new();
    for target in Target::ALL {
        for spelling in assembled(target)?.into_iter().chain(export_targets(llvm, target)?) {
            spellings.entry(spelling).or_default().insert(target);
        }
    }
    let lines = spellings
        .iter()
        .map(|((kind, value, text), targets)| format!("{kind} {value:#x} {targets} {text}\n"));
    Ok(format!("{HEADER}{}", lines.collect::<String>()))
}

/// Gives the assembler numbers, and reads the names that it prints for them.
fn assembled(target: Target) -> Result<Vec<Spelling>> {
    let last_message = if target.generation() < rj_isa::Generation::Gfx11 { 0x37f } else { 0xff };
    let mut questions: Vec<Spelling> = vec![("depctr", 0, "s_waitcnt_depctr 0".to_owned())];
    questions.extend(DEPENDENCY_MASKS.map(|mask| ("depctr", mask, format!("s_waitcnt_depctr {mask}"))));
    questions.extend(
        (0..=last_message)
            .filter(|id| id & !last_message == 0)
            .map(|id| ("message", id, format!("s_sendmsg {id}"))),
    );
    questions.extend((0..64).map(|id| ("hwreg", id, format!("s_getreg_b32 s0, hwreg({id})"))));
    questions.extend(
        (0..128).map(|id| ("format", id, format!("tbuffer_load_format_x v0, off, s[0:3], s0 format:{id}"))),
    );

    let lines: Vec<_> = questions.iter().map(|question| question.2.clone()).collect();
    let answers = llvm_mc::assemble(target, target.default_wave_size(), &lines)?;
    let all_counters = answers[0].as_ref().map(|listing| listing.text.clone()).unwrap_or_default();
    let spelling = |((kind, value, _), answer): (Spelling, llvm_mc::Outcome)| {
        let text = answer.ok()?.text;
        let name = match kind {
            // A counter at its maximum is left out.
            "depctr" if text.contains('(') => {
                all_counters.split(' ').find(|counter| !text.contains(counter))?.trim_end_matches("(0)")
            }
            "message" => &text[text.find("sendmsg(MSG")?..],
            "hwreg" => text[text.find("HW_REG")?..].trim_end_matches(')'),
            "format" => &text[text.find("[BUF")?..],
            _ => return None,
        };
        Some((kind, value, name.to_owned()))
    };
    Ok(questions.into_iter().zip(answers).filter_map(spelling).collect())
}

fn export_targets(llvm: &Llvm, target: Target) -> Result<Vec<Spelling>> {
    let disassembler = llvm.disassembler(target, target.default_wave_size())?;
    let Some(layout) = layouts(target).into_iter().find(|layout| layout.name == "export") else {
        return Ok(Vec::new());
    };
    let bits = layout.fields.iter().find(|field| field.field == Field::ExportTarget).map(|field| &field.bits);
    let spelling = |value| {
        let mut words = [0; 8];
        words[..5].copy_from_slice(&bits?.with(&layout.blank(0), value));
        let (text, _) = disassembler.disassemble(&words)?;
        Some((
            "export",
            value,
            text.split(' ').nth(1).filter(|name| !name.starts_with("invalid"))?.to_owned(),
        ))
    };
    Ok((0..64).filter_map(spelling).collect())
}
