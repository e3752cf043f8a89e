//! Prints the packed immediates of waits, delays, messages and hardware registers.

use std::fmt::{self, Formatter};

use crate::schema::Spellings;
use crate::{Generation, Target};

/// Prints the counters, as name, value and maximum, that wait for anything; or all if none does.
fn waits(counters: &[(&str, u32, u32)], f: &mut Formatter<'_>) -> fmt::Result {
    let none_waits = counters.iter().all(|(_, value, max)| value == max);
    let mut separator = "";
    for (name, value, _) in counters.iter().filter(|(_, value, max)| none_waits || value != max) {
        write!(f, "{}{name}({value})", std::mem::replace(&mut separator, " "))?;
    }
    Ok(())
}

pub(super) fn counters(target: Target, value: u32, f: &mut Formatter<'_>) -> fmt::Result {
    let lgkm_max = if target.generation() == Generation::Gfx9 { 15 } else { 63 };
    let (vm, exp, lgkm) = match target.generation() {
        Generation::Gfx9 | Generation::Gfx10 => (value & 15 | value >> 14 << 4, value >> 4, value >> 8),
        Generation::Gfx11 | Generation::Gfx12 => (value >> 10, value, value >> 4),
    };
    waits(&[("vmcnt", vm, 63), ("expcnt", exp & 7, 7), ("lgkmcnt", lgkm & lgkm_max, lgkm_max)], f)
}

pub(super) fn dependency_counters(spellings: &Spellings, value: u32, f: &mut Formatter<'_>) -> fmt::Result {
    let mut unnamed = value;
    let mut counters = Vec::new();
    // Each counter is spelled under its mask.
    for mask in [0x80u32, 0x1, 0xf000, 0xe00, 0x100, 0x2, 0x1c] {
        if let Some(name) = spellings.get("depctr", mask) {
            counters.push((name, (value & mask) >> mask.trailing_zeros(), mask >> mask.trailing_zeros()));
            unnamed &= !mask;
        }
    }
    if unnamed == 0 && !counters.is_empty() { waits(&counters, f) } else { write!(f, "{value:#x}") }
}

pub(super) fn delay(value: u32, f: &mut Formatter<'_>) -> fmt::Result {
    const CAUSES: [&str; 11] = [
        "VALU_DEP_1",
        "VALU_DEP_2",
        "VALU_DEP_3",
        "VALU_DEP_4",
        "TRANS32_DEP_1",
        "TRANS32_DEP_2",
        "TRANS32_DEP_3",
        "FMA_ACCUM_CYCLE_1",
        "SALU_CYCLE_1",
        "SALU_CYCLE_2",
        "SALU_CYCLE_3",
    ];
    const SKIPS: [&str; 5] = ["NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];
    let parts = [
        ("instid0", value & 15, &CAUSES[..]),
        ("instskip", value >> 4 & 7, &SKIPS[..]),
        ("instid1", value >> 7 & 15, &CAUSES[..]),
    ];
    let mut separator = "";
    for (keyword, number, names) in parts.into_iter().filter(|part| part.1 != 0) {
        f.write_str(std::mem::replace(&mut separator, " | "))?;
        match names.get(number as usize - 1) {
            Some(name) => write!(f, "{keyword}({name})")?,
            None => write!(f, "{keyword}(/* invalid {} value */)", keyword.trim_end_matches(['0', '1']))?,
        }
    }
    if separator.is_empty() { f.write_str("0") } else { Ok(()) }
}

pub(super) fn message(
    target: Target,
    spellings: &Spellings,
    value: u32,
    f: &mut Formatter<'_>,
) -> fmt::Result {
    let (used, id) = if target.generation() < Generation::Gfx11 {
        (value & 0x37f, value & 15)
    } else {
        (value & 0xff, value)
    };
    match spellings.get("message", used) {
        Some(name) => f.write_str(name),
        None if used == value => write!(f, "sendmsg({id}, {}, {})", (value - id) >> 4 & 7, value >> 8),
        None => write!(f, "{value}"),
    }
}

pub(super) fn hardware_register(spellings: &Spellings, value: u32, f: &mut Formatter<'_>) -> fmt::Result {
    match spellings.get("hwreg", value & 63) {
        Some(name) => write!(f, "hwreg({name}")?,
        None => write!(f, "hwreg({}", value & 63)?,
    }
    match (value >> 6 & 31, (value >> 11) + 1) {
        (0, 32) => f.write_str(")"),
        (offset, width) => write!(f, ", {offset}, {width})"),
    }
}

pub(super) fn index_mode(value: u32, f: &mut Formatter<'_>) -> fmt::Result {
    if value > 15 {
        return write!(f, "{value:#x}");
    }
    let names = (0..).zip(["SRC0", "SRC1", "SRC2", "DST"]).filter(|(bit, _)| value >> bit & 1 == 1);
    write!(f, "gpr_idx({})", names.map(|(_, name)| name).collect::<Vec<_>>().join(","))
}

pub(super) fn version(value: u32, f: &mut Formatter<'_>) -> fmt::Result {
    if value & 0x1f00 != 0 {
        return write!(f, "{value:#x}");
    }
    let mut text = match value & 0xff {
        0 => "UC_VERSION_GFX7".to_owned(),
        4 => "UC_VERSION_GFX10".to_owned(),
        6 => "UC_VERSION_GFX11".to_owned(),
        9 => "UC_VERSION_GFX12".to_owned(),
        other => other.to_string(),
    };
    for (_, flag) in (13..).zip(["W64", "W32", "MDP"]).filter(|(bit, _)| value >> bit & 1 == 1) {
        let left = if text.contains('|') { format!("({text})") } else { text };
        text = format!("{left}|UC_VERSION_{flag}_BIT");
    }
    f.write_str(&text)
}
