//! Converts a copy of a buffer descriptor at each use, since kernels build them at run time.

use rj_lane::buffer::Layout;
use rj_lane::ir::Access;
use rj_lane::ops::PureOp::*;

use super::reach::Reach;
use crate::code::{Arg, Code};
use crate::lower::Val;

pub(super) type Words = [Val; 4];

/// In the second word: the address's top and the stride. The bits above say how records are swizzled.
const UNSWIZZLED: u32 = 0x3fff_ffff;
const STRIDE: u32 = 0x3fff_0000;
pub(super) const ADDS_LANE: u32 = 1 << 23;
/// In the last word: how many records are interleaved, and whether the lane's number is added to the index.
const INDEXING: u32 = 3 << 21 | ADDS_LANE;
/// Where the last word says, from gfx10 on, what is checked.
pub(super) const CHECK: u32 = 28;
pub(super) const INDEX_AND_OFFSET: u32 = 0;
pub(super) const INDEX: u32 = 1;
/// Only whether there are any records.
pub(super) const EMPTY: u32 = 2;
pub(super) const BYTES: u32 = 3;

/// The last word's format, which only has to be valid.
fn format(layout: Layout) -> u32 {
    match layout {
        Layout::Gfx9 => 0x0002_0000,
        Layout::Gfx10 => 0x0101_4000,
        Layout::Gfx11 => 0x0100_4000,
        Layout::Wide => 0,
    }
}

fn gather(code: &mut Code, words: Words) -> Arg {
    let words = words.map(|word| code.uniform(word));
    code.tuple(&words)
}

/// These look only at the address and the size.
pub(super) fn for_scalar_loads(code: &mut Code, access: Access, args: &[Val]) -> Arg {
    let words = [args[0], args[1], args[2], args[3]];
    let words = match (Layout::of(code.rules.guest), Layout::of(code.target())) {
        (guest, host) if guest == host => words,
        (Layout::Wide, _) => from_wide(code, &Reach::new(access, args, true), words),
        (_, Layout::Wide) => to_wide(code, words),
        _ => words,
    };
    gather(code, words)
}

/// `args` are the access's address.
pub(super) fn for_vector_accesses(code: &mut Code, access: Access, args: &[Val]) -> Arg {
    let (guest, host) = (Layout::of(code.rules.guest), Layout::of(code.target()));
    let (mut words, reach) = ([args[0], args[1], args[2], args[3]], Reach::new(access, args, false));
    if guest == host {
        return gather(code, words);
    }
    let chooses_check = |layout| matches!(layout, Layout::Gfx10 | Layout::Gfx11);
    if guest == Layout::Wide {
        words = from_wide(code, &reach, words);
    } else if chooses_check(guest) && !chooses_check(host) {
        words[2] = reach.implied_size(code, words);
    } else if guest == Layout::Gfx11 {
        reach.check_swizzle(code, words);
    }
    if host == Layout::Wide {
        let words = to_wide(code, words);
        return gather(code, words);
    }
    let kept = code.apply(
        And,
        words[3],
        if chooses_check(guest) && chooses_check(host) { INDEXING | 3 << CHECK } else { INDEXING },
    );
    let changes_swizzle = guest != Layout::Wide && (guest == Layout::Gfx11) != (host == Layout::Gfx11);
    let mut kept_of_second = Val::from(if changes_swizzle { UNSWIZZLED } else { u32::MAX });
    let mut rest = Val::from(format(host));
    if chooses_check(host) && !chooses_check(guest) {
        let [index, empty, bytes] = [INDEX, EMPTY, BYTES].map(|check| check << CHECK | format(host));
        if reach.is_indexed {
            let stride = stride(code, words);
            rest = code.select(stride, index, bytes);
        } else {
            // With the lane's number added, nothing is checked. Without, a stride would only change the check.
            let adds_lane = code.apply(And, words[3], ADDS_LANE);
            rest = code.select(adds_lane, empty, bytes);
            words[2] = code.select(adds_lane, u32::MAX, words[2]);
            let without_stride = code.apply(And, kept_of_second, !STRIDE);
            kept_of_second = code.select(adds_lane, kept_of_second, without_stride);
        }
    }
    words[3] = code.apply(Or, kept, rest);
    let flag = match changes_swizzle {
        true => {
            let swizzles = swizzles(code, words);
            code.select(swizzles, if host == Layout::Gfx11 { 1 << 30 } else { 1 << 31 }, 0)
        }
        false => 0.into(),
    };
    if kept_of_second.as_constant() != Some(u32::MAX.into()) {
        let address = code.apply(And, words[1], kept_of_second);
        words[1] = code.apply(Or, address, flag);
    }
    gather(code, words)
}

pub(super) fn stride(code: &mut Code, words: Words) -> Val {
    code.field(words[1], STRIDE.trailing_zeros(), STRIDE.count_ones())
}

/// Other than zero if the guest interleaves records.
pub(super) fn swizzles(code: &mut Code, words: Words) -> Val {
    let first_bit = if Layout::of(code.rules.guest) == Layout::Gfx11 { 30 } else { 31 };
    code.apply(Shr, words[1], first_bit)
}

/// Gives gfx9's form, with the size limited to 32 bits.
fn from_wide(code: &mut Code, reach: &Reach, words: Words) -> Words {
    let (low, beyond) = (
        code.pure(Funnel, &[words[2], words[1], 25.into()]),
        code.pure(Funnel, &[words[3], words[2], 25.into()]),
    );
    let beyond = code.apply(And, beyond, 0x1fff);
    let is_huge = code.apply(Ne, beyond, 0);
    let (size, stride) = (code.select(is_huge, u32::MAX, low), code.field(words[3], 12, 14));
    code.only_if(is_huge, |code| reach.check_limit(code));
    [words[0], code.apply(PackHalves, words[1], stride), size, 0.into()]
}

fn to_wide(code: &mut Code, words: Words) -> Words {
    let (address, size, stride) =
        (code.apply(And, words[1], 0xffff), code.apply(Shl, words[2], 25), stride(code, words));
    [words[0], code.apply(Or, address, size), code.apply(Shr, words[2], 7), code.apply(Shl, stride, 12)]
}
