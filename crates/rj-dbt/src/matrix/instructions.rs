//! Chooses the host's matrix instruction that serves a guest's product best.

use rj_isa::{Feature, Field, Generation, Opcode, Role};
use rj_lane::matrix::{Element, Family, Matrix, Part};
use rj_lane::ops::small::SmallFloat;

use crate::code::{Arg, Code};

/// An instruction that makes one dense product.
pub(super) struct Product {
    name: &'static str,
    pub matrix: Matrix,
    /// It takes the guest's elements as they are.
    pub is_direct: bool,
}

/// How a mnemonic spells the elements of A and B, if it can.
fn spelling(code: &Code, family: Family, elements: [Element; 2]) -> Option<String> {
    let formats = match code.target().has(Feature::FnuzFp8) {
        true => [SmallFloat::E4M3_FNUZ, SmallFloat::E5M2_FNUZ],
        false => [SmallFloat::E4M3, SmallFloat::E5M2],
    };
    let small = |format| Some(["fp8", "bf8"][formats.iter().position(|&own| own == format)?]);
    let signed = Element::Integer { bits: 8, signed: true };
    Some(match elements {
        [Element::F64, _] => "f64".into(),
        [Element::F32, _] => "f32".into(),
        [Element::F16, _] => "f16".into(),
        [Element::Bf16, _] => "bf16".into(),
        [Element::Small(a), Element::Small(b)] => format!("{}_{}", small(a)?, small(b)?),
        [Element::Integer { bits, .. }, _] if family != Family::Mfma => format!("iu{bits}"),
        _ => (elements == [signed; 2]).then_some("i8")?.into(),
    })
}

impl Product {
    /// Gives `None` if ordinary arithmetic must do.
    pub fn choose(code: &Code, guest: &Matrix) -> Option<Self> {
        let is_plain = !guest.sparse && guest.scales.is_none();
        let own = guest.elements[0];
        // A `bf16` holds every value of the narrower types, and those times their scales. An `f16` is quicker to make.
        let keeps_denormals = !code.target().has(Feature::MatrixFlushesHalves);
        let fits_f16 = own == Element::F16 || matches!(own, Element::Small(_)) && is_plain && keeps_denormals;
        let wider = [if fits_f16 { Element::F16 } else { Element::Bf16 }, Element::F32];
        let wider = wider
            .into_iter()
            .filter(|element| element.bits() >= own.bits())
            .map(|element| ([element; 2], false));
        let loses_denormals =
            |elements: [Element; 2]| own.bits() == 16 && elements[0].bits() == 16 && !keeps_denormals;
        let choices = is_plain.then_some((guest.elements, true)).into_iter().chain(wider);
        choices.filter(|choice| !loses_denormals(choice.0)).find_map(|(elements, is_direct)| {
            let all = Self::all(code, elements, is_direct).into_iter();
            // Each group of lanes must have a term, and the largest shape that is not padded takes fewest steps.
            let fitting = all.filter(|own| own.matrix.size <= guest.size && guest.depth >= own.groups());
            fitting.max_by_key(|own| {
                let depth = own.matrix.depth as isize;
                (own.matrix.size, if own.matrix.depth <= guest.depth { depth } else { -depth })
            })
        })
    }

    fn all(code: &Code, elements: [Element; 2], is_direct: bool) -> Vec<Self> {
        let (target, wave) = (code.target(), code.host.wave);
        let (family, kind) = match target.generation() {
            Generation::Gfx9 => (Family::Mfma, "mfma"),
            Generation::Gfx11 => (Family::RepeatedWmma, "wmma"),
            _ => (Family::Wmma, "wmma"),
        };
        let Some(spelt) = spelling(code, family, elements) else { return Vec::new() };
        let sum = match elements[0] {
            Element::F64 => "f64",
            Element::Integer { .. } => "i32",
            _ => "f32",
        };
        let find = |(size, depth)| {
            let matrix =
                Matrix { family, wave, size, depth, blocks: 1, elements, sparse: false, scales: None };
            let stem = format!("v_{kind}_{sum}_{size}x{size}x{depth}");
            // Older mnemonics join the elements to the shape, and do not say that they have several blocks.
            let is_one_block = |opcode: &Opcode| {
                let result = opcode.sample(wave, 0).and_then(|sample| sample.operand(Role::Dst));
                result.is_some_and(|result| usize::from(result.dwords) == matrix.arguments(Part::C).len())
            };
            let names = [format!("{stem}_{spelt}"), format!("{stem}{spelt}"), format!("{stem}{spelt}_1k")];
            let opcode = names.iter().flat_map(|name| Opcode::named(target, name)).find(is_one_block)?;
            Some(Self { name: opcode.name(), matrix, is_direct })
        };
        let shapes = [16, 32].into_iter().flat_map(|size| (1..8).map(move |power| (size, 1 << power)));
        shapes.filter(|&(size, depth)| size * depth >= 64).filter_map(find).collect()
    }

    /// Among how many groups of lanes the depth is shared.
    pub fn groups(&self) -> usize {
        let Matrix { size, depth, .. } = self.matrix;
        (0..depth).map(|at| self.matrix.place(Part::A, 0, 0, at).lane / size + 1).max().unwrap_or(1)
    }

    /// `addend` is a tuple, or a constant for every element.
    pub fn emit(&self, code: &mut Code, a: Arg, b: Arg, addend: Arg) -> Arg {
        let is_signed = |side: usize| {
            i32::from(matches!(self.matrix.elements[side], Element::Integer { signed: true, .. }))
        };
        let signs = (super::sums_integers(&self.matrix) && self.matrix.family != Family::Mfma)
            .then(|| (Field::Neg, is_signed(0) | is_signed(1) << 1));
        code.compute(self.name, self.matrix.arguments(Part::C).len() as u8, &[a, b, addend], signs.as_slice())
    }
}
