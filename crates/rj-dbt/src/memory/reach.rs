//! Checks a buffer access whose descriptor may say more than the host's can, and traps if that matters.

use rj_code::Untranslatable::{self, Range, Swizzle};
use rj_lane::buffer::Layout;
use rj_lane::ir::{Access, Space};
use rj_lane::ops::PureOp::*;

use super::buffer::{ADDS_LANE, BYTES, CHECK, EMPTY, INDEX, INDEX_AND_OFFSET, Words, stride, swizzles};
use crate::code::Code;
use crate::lower::Val;

/// gfx11's top two bits of the second word, for elements of 16 bytes.
const LONG_ELEMENTS: u32 = 3;

/// Where in its buffer an access goes.
pub(super) struct Reach {
    access: Access,
    is_scalar: bool,
    pub is_indexed: bool,
    scalar_offset: Val,
    index: Val,
    offset: Val,
}

impl Reach {
    pub fn new(access: Access, args: &[Val], is_scalar: bool) -> Self {
        let is_indexed = access.space == Space::Buffer { indexed: true };
        Self { access, is_scalar, is_indexed, scalar_offset: args[4], index: args[5], offset: args[6] }
    }

    /// An access that no lane makes does no harm.
    fn trap_if(&self, code: &mut Code, condition: Val, cause: Untranslatable) {
        match condition {
            _ if self.is_scalar => code.trap_if(condition, cause),
            Val::Mask(_) => code.trap_if(condition, cause),
            _ => code.only_if(condition, |code| code.trap_if(Val::Mask(code.exec()), cause)),
        }
    }

    /// Whether its last byte lies past `limit`, not counting the scalar offset.
    fn ends_beyond(&self, code: &mut Code, limit: Val) -> Val {
        let offset = code.apply(Add, self.offset, self.access.displacement as u32);
        let room = at_least_zero(code, limit, (u32::from(self.access.bytes) - 1).into());
        code.apply(LeU, room, offset)
    }

    /// For a buffer that has no end on the guest, or a farther one than the host's largest size.
    pub fn check_limit(&self, code: &mut Code) {
        let limit = code.apply(Xor, self.scalar_offset, u32::MAX);
        let is_far = self.ends_beyond(code, limit);
        self.trap_if(code, is_far, Range);
        let is_last = code.apply(Eq, self.index, u32::MAX);
        self.trap_if(code, is_last, Range);
    }

    pub fn check_swizzle(&self, code: &mut Code, words: Words) {
        let is_beyond = match (Layout::of(code.rules.guest), Layout::of(code.target())) {
            (_, Layout::Wide) => {
                let (swizzles, adds_lane) = (swizzles(code, words), code.apply(And, words[3], ADDS_LANE));
                code.apply(Or, swizzles, adds_lane)
            }
            (Layout::Gfx11, _) => code.apply(LeU, LONG_ELEMENTS << 30, words[1]),
            _ => return,
        };
        self.trap_if(code, is_beyond, Swizzle);
    }

    /// The size with which a host that checks the index if there is one and a stride, and else bytes, checks as a
    /// guest would whose descriptors say what to check.
    pub fn implied_size(&self, code: &mut Code, words: Words) -> Val {
        let size = code.uniform(words[2]);
        let size = code.snapshot(size);
        let replace = |code: &mut Code| {
            self.check_swizzle(code, words);
            let implied = if self.is_indexed { self.count(code, words) } else { self.length(code, words) };
            code.copy(size, implied.low_half());
        };
        if self.is_indexed {
            replace(code);
        } else {
            let fields = code.apply(And, words[3], 3 << CHECK | ADDS_LANE);
            let (others, swizzles) = (code.apply(Xor, fields, BYTES << CHECK), swizzles(code, words));
            let is_unusual = code.apply(Or, others, swizzles);
            code.only_if(is_unusual, replace);
        }
        size.into()
    }

    /// What the guest checks, and the largest size unless the buffer is empty.
    fn check_and_limit(code: &mut Code, words: Words) -> (Val, Val) {
        let (named, stride, swizzles) =
            (code.field(words[3], CHECK, 2), stride(code, words), swizzles(code, words));
        let if_swizzled = code.select(stride, INDEX_AND_OFFSET, BYTES);
        let if_bytes = code.select(swizzles, if_swizzled, BYTES);
        let check = by_check(code, named, &[(BYTES, if_bytes)], named);
        (check, code.select(words[2], u32::MAX, 0))
    }

    /// gfx9 adds the lane's number only with one kind of check.
    fn check_added_lane(&self, code: &mut Code, words: Words, is_that_kind: Val) {
        let adds_lane = code.apply(And, words[3], ADDS_LANE);
        let differs = code.select(is_that_kind, 0, adds_lane);
        self.trap_if(code, differs, Range);
    }

    /// The size in bytes, for an access with no index.
    fn length(&self, code: &mut Code, words: Words) -> Val {
        let ((check, limit), stride) = (Self::check_and_limit(code, words), stride(code, words));
        let is_unchecked = by_check(code, check, &[(EMPTY, limit)], 0.into());
        self.check_added_lane(code, words, is_unchecked);
        let room = code.apply(Xor, stride, u32::MAX);
        let start = code.apply(MinU, self.scalar_offset, room);
        let end = code.apply(Add, start, stride);
        let record = code.apply(And, end, limit);
        let implied = by_check(code, check, &[(INDEX_AND_OFFSET, record), (BYTES, 0.into())], limit);
        let is_endless = code.apply(Eq, implied, u32::MAX);
        code.only_if(is_endless, |code| self.check_limit(code));
        by_check(code, check, &[(BYTES, words[2])], implied)
    }

    /// The size for an access with an index, which is in records if there is a stride.
    fn count(&self, code: &mut Code, words: Words) -> Val {
        let ((check, limit), stride) = (Self::check_and_limit(code, words), stride(code, words));
        let checks_index = code.apply(Eq, check, INDEX);
        self.check_added_lane(code, words, checks_index);
        let others = code.apply(Xor, check, BYTES);
        let lacks_stride = code.select(stride, 0, others);
        self.trap_if(code, lacks_stride, Range);
        let count = by_check(code, check, &[(EMPTY, limit), (BYTES, u32::MAX.into())], words[2]);
        code.only_if(stride, |code| {
            let (ignores_count, is_last) =
                (code.apply(LtU, INDEX, check), code.apply(Eq, self.index, u32::MAX));
            code.only_if(ignores_count, |code| self.trap_if(code, is_last, Range));
            let length = at_least_zero(code, words[2], self.scalar_offset);
            let end = by_check(code, check, &[(INDEX_AND_OFFSET, stride), (BYTES, length)], u32::MAX.into());
            let (is_beyond, has_record) = (self.ends_beyond(code, end), code.apply(LtU, self.index, count));
            let masks = [is_beyond, has_record].map(|condition| code.lane_mask(condition));
            let differs = code.compute("s_and_b*", masks[0].dwords, &masks, &[]);
            self.trap_if(code, Val::Mask(differs), Range);
        });
        code.select(stride, count, words[2])
    }
}

fn at_least_zero(code: &mut Code, value: Val, less: Val) -> Val {
    let least = code.apply(MaxU, value, less);
    code.apply(Sub, least, less)
}

/// The value beside the kind of check that `check` is.
fn by_check(code: &mut Code, check: Val, cases: &[(u32, Val)], otherwise: Val) -> Val {
    cases.iter().fold(otherwise, |otherwise, &(kind, value)| {
        let is_that = code.apply(Eq, check, kind);
        code.select(is_that, value, otherwise)
    })
}
