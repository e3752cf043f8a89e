//! Prints the fields that say which lane reads which.

use std::fmt::{self, Formatter};

use crate::{Feature, Generation, Target};

pub(super) fn list(entries: impl Iterator<Item = u32>, f: &mut Formatter<'_>) -> fmt::Result {
    for (index, entry) in entries.enumerate() {
        write!(f, "{}{entry}", if index == 0 { '[' } else { ',' })?;
    }
    f.write_str("]")
}

/// The keyword and amount of a DPP control other than `quad_perm`.
fn row_control(target: Target, control: u32) -> Option<(&'static str, Option<u32>)> {
    let (is_gfx9, amount) = (target.generation() == Generation::Gfx9, Some(control & 15));
    Some(match control {
        0x101..=0x10f => ("row_shl", amount),
        0x111..=0x11f => ("row_shr", amount),
        0x121..=0x12f => ("row_ror", amount),
        0x130 if is_gfx9 => ("wave_shl", Some(1)),
        0x134 if is_gfx9 => ("wave_rol", Some(1)),
        0x138 if is_gfx9 => ("wave_shr", Some(1)),
        0x13c if is_gfx9 => ("wave_ror", Some(1)),
        0x140 => ("row_mirror", None),
        0x141 => ("row_half_mirror", None),
        0x142 if is_gfx9 => ("row_bcast", Some(15)),
        0x143 if is_gfx9 => ("row_bcast", Some(31)),
        0x150..=0x15f if !is_gfx9 => ("row_share", amount),
        0x150..=0x15f if target.has(Feature::DppNewBroadcast) => ("row_newbcast", amount),
        0x160..=0x16f if !is_gfx9 => ("row_xmask", amount),
        _ => return None,
    })
}

pub(super) fn is_dpp_control(target: Target, control: u32) -> bool {
    control < 0x100 || row_control(target, control).is_some()
}

pub(super) fn dpp_control(target: Target, control: u32, f: &mut Formatter<'_>) -> fmt::Result {
    match row_control(target, control) {
        Some((keyword, Some(amount))) => write!(f, "{keyword}:{amount}"),
        Some((keyword, None)) => f.write_str(keyword),
        None => {
            f.write_str("quad_perm:")?;
            list((0..4).map(|lane| control >> (2 * lane) & 3), f)
        }
    }
}

pub(super) fn swizzle(pattern: u32, f: &mut Formatter<'_>) -> fmt::Result {
    let (and, or, xor) = (pattern & 31, pattern >> 5 & 31, pattern >> 10 & 31);
    let (only_flips, group) = (and == 31 && or == 0, 32 - and);
    match pattern {
        0xe000.. => write!(f, "swizzle(FFT,{and})"),
        0xc000.. => write!(f, "swizzle(ROTATE,{},{or})", xor & 1),
        0x8100.. => write!(f, "{pattern}"),
        0x8000.. => {
            let [a, b, c, d] = [0, 2, 4, 6].map(|shift| pattern >> shift & 3);
            write!(f, "swizzle(QUAD_PERM,{a},{b},{c},{d})")
        }
        _ if only_flips && xor.is_power_of_two() => write!(f, "swizzle(SWAP,{xor})"),
        _ if only_flips && xor > 0 && (xor + 1).is_power_of_two() => {
            write!(f, "swizzle(REVERSE,{})", xor + 1)
        }
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
            write!(f, "swizzle(BROADCAST,{group},{or})")
        }
        _ => {
            // What becomes of a 0 and of a 1 in each bit of the lane's number.
            let (zero, one) = (or ^ xor, (and | or) ^ xor);
            let letter = |bit: u32| ['0', 'p', 'i', '1'][((zero >> bit & 1) << 1 | one >> bit & 1) as usize];
            write!(f, "swizzle(BITMASK_PERM,\"{}\")", (0..5).rev().map(letter).collect::<String>())
        }
    }
}
