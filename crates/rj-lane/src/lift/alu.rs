//! The shape that most instructions share: some typed sources in, one result out.

use rj_isa::Role;

use super::lifter::Lifter;
use super::modifiers::OtherHalf;
use crate::ir::Scalar;
use crate::typed::{Num, Val};

type Meaning = Box<dyn for<'a> Fn(&[Val<'a>]) -> Val<'a> + Send + Sync>;

fn boxed<const N: usize>(
    meaning: impl for<'a> Fn([Val<'a>; N]) -> Val<'a> + Send + Sync + 'static,
) -> Meaning {
    Box::new(move |sources| meaning(std::array::from_fn(|index| sources[index])))
}

/// The result and source types that end a mnemonic, as in `v_cvt_f32_u32`. One type serves as both.
pub(super) fn mnemonic_types(name: &str) -> (Num, Num) {
    let mut types = name.split('_').filter_map(Num::from_suffix);
    let result = types.next().unwrap_or(Num::U32);
    (result, types.next_back().unwrap_or(result))
}

/// An operation, and how it differs from what its mnemonic implies.
///
/// The first two sources have the source type, and a third has the result type. A `v_pk_` instruction
/// applies the operation to each of two elements. The result is written as the type that it has.
pub(super) struct Alu {
    arity: usize,
    meaning: Meaning,
    saturating: Option<Meaning>,
    source_types: [Option<Num>; 3],
    accumulates: bool,
    sets_scc: bool,
    other_half: OtherHalf,
}

impl Alu {
    pub fn new<const N: usize>(
        meaning: impl for<'a> Fn([Val<'a>; N]) -> Val<'a> + Send + Sync + 'static,
    ) -> Self {
        Self {
            arity: N,
            meaning: boxed(meaning),
            saturating: None,
            source_types: [None; 3],
            accumulates: false,
            sets_scc: false,
            other_half: if N == 3 { OtherHalf::Kept } else { OtherHalf::ZeroedOnGfx9 },
        }
    }

    pub fn source(&mut self, index: usize, ty: Num) -> &mut Self {
        self.source_types[index] = Some(ty);
        self
    }

    /// What `clamp` makes of an integer operation.
    pub fn saturating<const N: usize>(
        &mut self,
        meaning: impl for<'a> Fn([Val<'a>; N]) -> Val<'a> + Send + Sync + 'static,
    ) -> &mut Self {
        self.saturating = Some(boxed(meaning));
        self
    }

    /// The last source is the destination's old value.
    pub fn accumulates(&mut self) -> &mut Self {
        self.accumulates = true;
        self
    }

    /// The scalar forms set SCC if the result is not zero.
    pub fn sets_scc(&mut self) -> &mut Self {
        self.sets_scc = true;
        self
    }

    pub fn other_half(&mut self, other_half: OtherHalf) -> &mut Self {
        self.other_half = other_half;
        self
    }

    /// Evaluates the operation on `source(index, type)`, or `accumulator(type)`.
    fn evaluate<'a>(
        &self,
        l: &Lifter<'a>,
        source: impl Fn(usize, Num) -> Val<'a>,
        accumulator: impl Fn(Num) -> Val<'a>,
    ) -> Val<'a> {
        let (result_type, source_type) = mnemonic_types(l.name());
        let sources: Vec<Val> = (0..self.arity)
            .map(|index| {
                if self.accumulates && index + 1 == self.arity {
                    return accumulator(result_type);
                }
                source(
                    index,
                    self.source_types[index].unwrap_or(if index == 2 { result_type } else { source_type }),
                )
            })
            .collect();
        match &self.saturating {
            Some(saturating) if l.clamps() && !result_type.is_float() => saturating(&sources),
            _ => (self.meaning)(&sources),
        }
    }

    pub fn lift(&self, l: &Lifter) {
        if l.name().starts_with("v_pk_") {
            return self.lift_packed(l);
        }
        let result = self.evaluate(l, |index, ty| l.source(index, ty), |ty| l.accumulator(ty));
        let is_scalar = l.name().starts_with("s_");
        match result.ty {
            Num::Bool if is_scalar => l.set_scalar(Scalar::SCC, result),
            Num::Bool if l.name().starts_with("v_cmpx_") => l.set_exec(l.set_mask(Role::Dst, result)),
            Num::Bool => _ = l.set_mask(Role::Dst, result),
            _ => l.set_result_with(result, self.other_half),
        }
        if self.sets_scc && is_scalar {
            l.set_scalar(Scalar::SCC, result.ne(0));
        }
    }

    fn lift_packed(&self, l: &Lifter) {
        let [low, high] = [0, 1].map(|element| {
            let source = |index, ty| l.packed_source(index, element, ty);
            l.with_output_modifiers(self.evaluate(l, source, |ty| l.dword(Role::Dst, 0).half(element, ty)))
        });
        if low.ty.bits() == 16 {
            l.set_result_dwords(&[low.pack(high)])
        } else {
            l.set_result_dwords(&[low, high])
        }
    }
}
