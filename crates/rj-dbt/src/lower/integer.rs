//! The host's instructions for the lane IR's integer operations.

use rj_isa::{Feature, Field, Role};
use rj_lane::ops::PureOp::{self, *};

use super::Val;
use crate::code::{Arg, Code};

const ADD_WITH_CARRY: &str = "v_add_co_ci_u32|v_addc_co_u32";
const SUBTRACT_WITH_BORROW: &str = "v_sub_co_ci_u32|v_subb_co_u32";

/// The scalar and the vector mnemonics of an operation that is one instruction. Either may be missing.
fn plain(op: PureOp) -> Option<[&'static str; 2]> {
    Some(match op {
        Add => ["s_add_co_u32|s_add_u32", "v_add_nc_u32|v_add_u32"],
        Sub => ["s_sub_co_u32|s_sub_u32", "v_sub_nc_u32|v_sub_u32"],
        Mul => ["s_mul_i32", "v_mul_lo_u32"],
        MulHighU => ["s_mul_hi_u32", "v_mul_hi_u32"],
        MulHighS => ["s_mul_hi_i32", "v_mul_hi_i32"],
        And => ["s_and_b32", "v_and_b32"],
        AndNot => ["s_and_not1_b32|s_andn2_b32", ""],
        Or => ["s_or_b32", "v_or_b32"],
        Xor => ["s_xor_b32", "v_xor_b32"],
        Shl => ["s_lshl_b32", "v_lshlrev_b32"],
        Shr => ["s_lshr_b32", "v_lshrrev_b32"],
        Sar => ["s_ashr_i32", "v_ashrrev_i32"],
        Shl64 => ["s_lshl_b64", "v_lshlrev_b64"],
        Shr64 => ["s_lshr_b64", "v_lshrrev_b64"],
        Sar64 => ["s_ashr_i64", "v_ashrrev_i64"],
        MinU => ["s_min_u32", "v_min_u32"],
        MinS => ["s_min_i32", "v_min_i32"],
        MaxU => ["s_max_u32", "v_max_u32"],
        MaxS => ["s_max_i32", "v_max_i32"],
        CountOnes => ["s_bcnt1_i32_b32", ""],
        LeadingZeros => ["s_clz_i32_u32|s_flbit_i32_b32", "v_clz_i32_u32|v_ffbh_u32"],
        TrailingZeros => ["s_ctz_i32_b32|s_ff1_i32_b32", "v_ctz_i32_b32|v_ffbl_b32"],
        ReverseBits => ["s_brev_b32", "v_bfrev_b32"],
        Funnel => ["", "v_alignbit_b32"],
        ExtractU => ["", "v_bfe_u32"],
        ExtractS => ["", "v_bfe_i32"],
        PermuteBytes => ["", "v_perm_b32"],
        Eq => ["s_cmp_eq_u32", "v_cmp_eq_u32"],
        Ne => ["s_cmp_lg_u32", "v_cmp_ne_u32"],
        LtU => ["s_cmp_lt_u32", "v_cmp_lt_u32"],
        LtS => ["s_cmp_lt_i32", "v_cmp_lt_i32"],
        LeU => ["s_cmp_le_u32", "v_cmp_le_u32"],
        LeS => ["s_cmp_le_i32", "v_cmp_le_i32"],
        Eq64 => ["s_cmp_eq_u64", "v_cmp_eq_u64"],
        Ne64 => ["s_cmp_lg_u64", "v_cmp_ne_u64"],
        LtU64 => ["", "v_cmp_lt_u64"],
        LtS64 => ["", "v_cmp_lt_i64"],
        _ => return None,
    })
}

impl Code<'_> {
    pub(super) fn integer(&mut self, op: PureOp, args: &[Val], known: [Option<u64>; 4]) -> Option<Val> {
        let is_scalar = args.iter().all(|arg| arg.is_scalar());
        Some(match (op, known) {
            (Copy, _)
            | (Add | Sub | Or | Xor | Shl | Shr | Sar, [_, Some(0), ..])
            | (Mul, [_, Some(1), ..]) => args[0],
            (Add | Or | Xor, [Some(0), ..]) => args[1],
            (And | Mul | MulHighU, [Some(0), ..] | [_, Some(0), ..]) => 0.into(),
            (Select, [Some(holds), ..]) => args[if holds != 0 { 1 } else { 2 }],
            (Select, _) => {
                let [then, otherwise] = [args[1], args[2]].map(|value| self.word(value));
                if is_scalar {
                    self.set_scc(args[0]);
                    return Some(self.compute("s_cselect_b32", 1, &[then, otherwise], &[]).into());
                }
                let mask = self.lane_mask(args[0]);
                self.compute("v_cndmask_b32", 1, &[otherwise, then, mask], &[]).into()
            }
            (Ne, [_, Some(0), ..]) if is_scalar => Val::Flag(args[0].low_half()),
            (PackHalves, _) => self.pack_halves([(args[0], false), (args[1], false)]),
            (ExtractU | ExtractS, [_, Some(offset), Some(width), _]) if is_scalar => {
                let control = ((width as u32 & 31) << 16 | offset as u32 & 31).into();
                self.compute(
                    if op == ExtractU { "s_bfe_u32" } else { "s_bfe_i32" },
                    1,
                    &[args[0].low_half(), control],
                    &[],
                )
                .into()
            }
            (Funnel, [_, _, Some(count), _]) if is_scalar => {
                let pair = Val::Pair([args[1], args[0]].map(Val::low_half));
                self.apply(Shr64, pair, count as u32 & 31).low_half().into()
            }
            (AndNot, _) if !is_scalar => self.vector("v_bfi_b32", &[args[1], 0.into(), args[0]]),
            (CountOnes, _) if !is_scalar => self.vector("v_bcnt_u32_b32", &[args[0], 0.into()]),
            (AddSaturateU | AddSaturateS | SubSaturateU | SubSaturateS, _) => {
                let names = match op {
                    AddSaturateU => "v_add_nc_u32|v_add_u32",
                    AddSaturateS => "v_add_nc_i32|v_add_i32",
                    SubSaturateU => "v_sub_nc_u32|v_sub_u32",
                    _ => "v_sub_nc_i32|v_sub_i32",
                };
                let sources = self.wholes(args);
                self.compute(names, 1, &sources, &[(Field::Clamp, 1)]).into()
            }
            (AddCarry | Carry | SubBorrow | Borrow, _) => {
                let sources = self.wholes(args);
                let names =
                    if matches!(op, AddCarry | Carry) { ADD_WITH_CARRY } else { SUBTRACT_WITH_BORROW };
                let (result, carry) = self.carrying(names, &sources);
                if matches!(op, Carry | Borrow) { Val::Mask(carry) } else { result.into() }
            }
            (AddHigh, _) => {
                let [a, b, a_low, b_low] = [0, 1, 2, 3].map(|index| self.word(args[index]));
                let sum = self.apply(Add64, Val::Pair([a_low, a]), Val::Pair([b_low, b]));
                self.halves(sum)[1].into()
            }
            _ => self.one_instruction(op, plain(op)?, args, is_scalar),
        })
    }

    fn one_instruction(
        &mut self,
        op: PureOp,
        [scalar, vector]: [&'static str; 2],
        args: &[Val],
        is_scalar: bool,
    ) -> Val {
        let mut sources = self.wholes(args);
        let dwords = if matches!(op, Shl64 | Shr64 | Sar64) { 2 } else { 1 };
        if is_scalar && scalar.starts_with("s_cmp") {
            self.emit(scalar, &[(Role::Src0, sources[0]), (Role::Src1, sources[1])], &[]);
            return self.flag();
        } else if is_scalar && !scalar.is_empty() {
            let result = self.compute(scalar, dwords, &sources, &[]);
            self.scc = matches!(op, And | AndNot | Or | Xor | Shl | Shr | Sar | CountOnes).then_some(result);
            return result.into();
        }
        // The short encodings want a vector register last.
        let commutes = matches!(op, Add | And | Or | Xor | MinU | MinS | MaxU | MaxS | Eq | Ne);
        if vector.contains("rev_") && sources.len() == 2 || commutes && !sources[1].is_vector() {
            sources.swap(0, 1);
        }
        sources[0] = self.shift_count(vector, sources[0]);
        match vector.starts_with("v_cmp") {
            true => Val::Mask(self.compute(vector, self.host.mask_dwords(), &sources, &[])),
            false => self.compute(vector, dwords, &sources, &[]).into(),
        }
    }

    /// The first source of the instruction with this name, where the host can read it.
    pub fn shift_count(&mut self, name: &str, source: Arg) -> Arg {
        let is_at_risk = self.target().has(Feature::ShiftsMisreadLastVgpr) && source.is_vector();
        if !is_at_risk || !matches!(name, "v_lshlrev_b64" | "v_lshrrev_b64" | "v_ashrrev_i64") {
            return source;
        }
        let first_of_two = self.vgprs(2).dword(0);
        self.copy(first_of_two, source);
        first_of_two
    }

    /// One vector instruction with a result of one dword.
    pub fn vector(&mut self, names: &'static str, args: &[Val]) -> Val {
        let sources = self.wholes(args);
        self.compute(names, 1, &sources, &[]).into()
    }

    /// One half of each of two values: the upper where it says so.
    pub(super) fn pack_halves(
        &mut self,
        [(low, low_is_upper), (high, high_is_upper)]: [(Val, bool); 2],
    ) -> Val {
        if low.is_scalar() && high.is_scalar() {
            let halves = [(low, low_is_upper), (high, high_is_upper)]
                .map(|(value, is_upper)| self.apply(Shr, value, 16 * u32::from(is_upper)).low_half());
            return self.compute("s_pack_ll_b32_b16", 1, &halves, &[]).into();
        }
        let selectors =
            0x0504_0100 + 0x0202 * u32::from(low_is_upper) + 0x0202_0000 * u32::from(high_is_upper);
        let [high, low] = [(high, high_is_upper), (low, low_is_upper)]
            .map(|(value, is_upper)| if is_upper { self.word(value) } else { value.low_half() });
        self.compute("v_perm_b32", 1, &[high, low, selectors.into()], &[]).into()
    }

    fn carrying(&mut self, names: &'static str, sources: &[Arg]) -> (Arg, Arg) {
        let (result, carry) = (self.vgprs(1), self.mask());
        let sources = [Role::Src0, Role::Src1, Role::Src2].into_iter().zip(sources.iter().copied());
        self.emit(
            names,
            &[(Role::Dst, result), (Role::CarryOut, carry)].into_iter().chain(sources).collect::<Vec<_>>(),
            &[],
        );
        (result, carry)
    }

    pub(super) fn wide_integer(&mut self, op: PureOp, args: &[Val]) -> Option<Val> {
        let is_scalar = args.iter().all(|arg| arg.is_scalar());
        let halves = |code: &mut Self| [code.halves(args[0]), code.halves(args[1])];
        Some(match op {
            Add64 | Sub64 if args[1].as_constant() == Some(0) => args[0],
            Add64 | Sub64 if is_scalar => {
                let [a, b] = halves(self);
                let names = match op {
                    Add64 => ["s_add_co_u32|s_add_u32", "s_add_co_ci_u32|s_addc_u32"],
                    _ => ["s_sub_co_u32|s_sub_u32", "s_sub_co_ci_u32|s_subb_u32"],
                };
                Val::Pair([0, 1].map(|half| self.compute(names[half], 1, &[a[half], b[half]], &[])))
            }
            Add64 | Sub64 => {
                let [a, b] = halves(self);
                let names = if op == Add64 {
                    ["v_add_co_u32", ADD_WITH_CARRY]
                } else {
                    ["v_sub_co_u32", SUBTRACT_WITH_BORROW]
                };
                let (low, carry) = self.carrying(names[0], &[a[0], b[0]]);
                let high = self.vgprs(1);
                let unread = Arg { dwords: carry.dwords, ..Arg::NULL };
                let operands = [
                    (Role::Dst, high),
                    (Role::CarryOut, unread),
                    (Role::Src0, a[1]),
                    (Role::Src1, b[1]),
                    (Role::Src2, carry),
                ];
                self.emit(names[1], &operands, &[]);
                Val::Pair([low, high])
            }
            And64 | AndNot64 | Or64 | Xor64 => {
                let [a, b] = halves(self);
                let (narrow, names) = match op {
                    And64 => (And, "s_and_b64"),
                    AndNot64 => (AndNot, "s_and_not1_b64|s_andn2_b64"),
                    Or64 => (Or, "s_or_b64"),
                    _ => (Xor, "s_xor_b64"),
                };
                match a[0].joined(a[1]).zip(b[0].joined(b[1])).filter(|_| is_scalar) {
                    Some((a, b)) => self.compute(names, 2, &[a, b], &[]).into(),
                    None => Val::Pair([0, 1].map(|half| self.apply(narrow, a[half], b[half]).low_half())),
                }
            }
            Mul64 => {
                let [a, b] = halves(self);
                let low = self.apply(Mul, a[0], b[0]);
                let terms =
                    [(MulHighU, 0, 0), (Mul, 0, 1), (Mul, 1, 0)].map(|(op, i, j)| self.apply(op, a[i], b[j]));
                let high = terms.into_iter().fold(Val::from(0), |sum, term| self.apply(Add, sum, term));
                Val::Pair([low, high].map(Val::low_half))
            }
            MulAddWideU | MulAddWideS => {
                let (sources, result) = (self.wholes(args), self.vgprs(2));
                let names = if op == MulAddWideU {
                    "v_mad_co_u64_u32|v_mad_u64_u32"
                } else {
                    "v_mad_co_i64_i32|v_mad_i64_i32"
                };
                let unread = Arg { dwords: self.host.mask_dwords(), ..Arg::NULL };
                let operands = [
                    (Role::Dst, result),
                    (Role::CarryOut, unread),
                    (Role::Src0, sources[0]),
                    (Role::Src1, sources[1]),
                    (Role::Src2, sources[2]),
                ];
                self.emit(names, &operands, &[]);
                result.into()
            }
            _ => return None,
        })
    }
}
