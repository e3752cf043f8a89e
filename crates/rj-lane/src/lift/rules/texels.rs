//! Typed buffer and image instructions.

use rj_isa::{Field, Generation, Role};

use super::memory;
use crate::ir::{
    Atomic, AtomicOp, Conversion, Coordinates, Helper, ImageAccess, ImageOp, Level, Sampling, TypedAccess,
};
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::texel::Width;
use crate::typed::Val;

const ATOMICS: [(AtomicOp, &str); 19] = [
    (AtomicOp::Swap, "swap"),
    (AtomicOp::CompareSwap, "cmpswap"),
    (AtomicOp::CompareSwapFloat, "fcmpswap"),
    (AtomicOp::Add, "add,add_uint"),
    (AtomicOp::Sub, "sub,sub_uint"),
    (AtomicOp::Increment, "inc,inc_uint"),
    (AtomicOp::Decrement, "dec,dec_uint"),
    (AtomicOp::MinSigned, "smin,min_int"),
    (AtomicOp::MinUnsigned, "umin,min_uint"),
    (AtomicOp::MaxSigned, "smax,max_int"),
    (AtomicOp::MaxUnsigned, "umax,max_uint"),
    (AtomicOp::And, "and"),
    (AtomicOp::Or, "or"),
    (AtomicOp::Xor, "xor"),
    (AtomicOp::AddFloat, "add_flt"),
    (AtomicOp::MinFloat, "fmin,min_flt"),
    (AtomicOp::MaxFloat, "fmax,max_flt"),
    (AtomicOp::AddPackedF16, "pk_add_f16"),
    (AtomicOp::AddPackedBf16, "pk_add_bf16"),
];

/// Offsets, a depth, six gradients, three coordinates and a level.
const LONGEST_ADDRESS: u32 = 12;

pub(super) fn rules(t: &mut Table) {
    t.custom(
        "{t,}buffer_{load,store}_{format,format_d16,d16_format}_{x,xy,xyz,xyzw}
         buffer_{load,store}_{format_d16_hi,d16_hi_format}_x",
        typed_buffer,
    );
    t.custom("image_load{,_mip}{,_pck,_pck_sgn}", |l| {
        let op = ImageOp::Load { has_level: has_part(l, "mip"), conversion: conversion(l) };
        Components::of_image(l).write(l, &image(l, op, &[]));
    });
    t.custom("image_store{,_mip}{,_pck}", |l| {
        let op = ImageOp::Store { has_level: has_part(l, "mip"), conversion: conversion(l) };
        image(l, op, &Components::of_image(l).read(l));
    });
    t.custom("image_get_resinfo", |l| Components::of_image(l).write(l, &image(l, ImageOp::Size, &[])));
    t.custom("image_sample image_sample{,_c}_{l,lz}{,_o} image_sample{,_c}_d{,_cl}{,_o}{,_g16}", |l| {
        Components::of_image(l).write(l, &image(l, ImageOp::Sample(sampling(l, None)), &[]));
    });
    t.custom("image_gather4{,_c}_{l,lz}{,_o}", |l| {
        let mask = l.field(Field::Dmask);
        if !mask.is_power_of_two() {
            l.refuse("a dmask that does not pick one component");
        }
        let op = ImageOp::Sample(sampling(l, Some(mask.trailing_zeros() as u8)));
        Components { mask: 15, ..Components::of_image(l) }.write(l, &image(l, op, &[]));
    });
    for (op, names) in ATOMICS {
        t.custom(&format!("image_atomic_{{{names}}}"), move |l| {
            let (data, operands) = (l.dwords(Role::Data0), Atomic { op, wide: false }.operands());
            if data.len() != operands && data.len() != 2 * operands {
                l.refuse("data of an unexpected size");
            }
            let dwords = data.len() / operands;
            l.write(
                Role::Dst,
                &image(l, ImageOp::Atomic(Atomic { op, wide: dwords == 2 }), &data)[..dwords.min(2)],
            );
        });
    }
}

fn has_part(l: &Lifter, part: &str) -> bool {
    l.name().split('_').any(|candidate| candidate == part)
}

fn width(is_half: bool) -> Width {
    if is_half { Width::Half } else { Width::Full }
}

/// Which of a texel's components an instruction moves, and how they sit in its registers.
struct Components {
    mask: u32,
    width: Width,
    /// The half of the first register where 16-bit components start.
    first_half: u32,
}

impl Components {
    fn of_image(l: &Lifter) -> Self {
        // A mask of zero counts as the first component.
        Self { mask: l.field(Field::Dmask).max(1), width: width(l.flag(Field::D16, 0)), first_half: 0 }
    }

    /// Each component, with its place among those moved.
    fn each(&self) -> impl Iterator<Item = (u32, usize)> {
        (self.first_half..).zip((0..4).filter(|component| self.mask >> component & 1 != 0))
    }

    /// Components that a store leaves out are zero; from gfx12 on, copies of the first that it has.
    fn read<'a>(&self, l: &Lifter<'a>) -> [Val<'a>; 4] {
        let at = |place: u32| match self.width {
            Width::Full => l.dword(Role::Data0, place),
            Width::Half => l.dword(Role::Data0, place / 2).field(16 * (place % 2), 16),
        };
        let mut texel =
            [if l.generation() >= Generation::Gfx12 { at(self.first_half) } else { l.ir.u32(0) }; 4];
        self.each().for_each(|(place, component)| texel[component] = at(place));
        texel
    }

    fn write<'a>(&self, l: &Lifter<'a>, texel: &[Val<'a>]) {
        let mut dwords: Vec<Val> = Vec::new();
        for (place, component) in self.each() {
            if self.width == Width::Full {
                dwords.push(texel[component]);
                continue;
            }
            let dword = place as usize / 2;
            if dword == dwords.len() {
                // As in other 16-bit loads, a part with ECC writes the whole register.
                let keeps_half = l.generation() != Generation::Gfx9;
                dwords.push(if keeps_half { l.dword(Role::Dst, place / 2) } else { l.ir.u32(0) });
            }
            dwords[dword] = dwords[dword].insert(16 * (place % 2), 16, texel[component]);
        }
        l.write(Role::Dst, &dwords);
    }
}

fn typed_buffer(l: &Lifter) {
    let count = l.name().rsplit('_').next().map_or(0, str::len);
    let components = Components {
        mask: (1 << count) - 1,
        width: width(has_part(l, "d16")),
        first_half: has_part(l, "hi").into(),
    };
    let access = TypedAccess {
        store: has_part(l, "store"),
        indexed: l.flag(Field::Idxen, 0),
        format: has_part(l, "tbuffer").then(|| l.field(Field::Format) as u8),
        width: components.width,
    };
    let place = memory::place(l, 4);
    let mut args = place.address;
    args[6] = args[6] + place.displacement as u32;
    if access.store {
        args.extend(components.read(l));
        l.helper(Helper::TypedBuffer(access), &args, 0);
    } else {
        components.write(l, &l.helper(Helper::TypedBuffer(access), &args, 4));
    }
}

fn conversion(l: &Lifter) -> Conversion {
    match (has_part(l, "pck"), has_part(l, "sgn")) {
        (false, _) => Conversion::Formatted,
        (true, false) => Conversion::Packed,
        (true, true) => Conversion::PackedSigned,
    }
}

fn sampling(l: &Lifter, gathers: Option<u8>) -> Sampling {
    let level = if has_part(l, "lz") {
        Level::Zero
    } else if has_part(l, "l") {
        Level::Given
    } else if has_part(l, "d") {
        // gfx9 has no `_g16` forms: its gradients are as wide as its coordinates.
        let is_half = has_part(l, "g16") || l.generation() == Generation::Gfx9 && l.flag(Field::A16, 0);
        Level::Gradients { width: width(is_half), has_minimum: has_part(l, "cl") }
    } else {
        Level::Implicit
    };
    let (has_offsets, compares) = (has_part(l, "o"), has_part(l, "c"));
    Sampling { has_offsets, compares, level, unnormalised: l.flag(Field::Unorm, 0), gathers }
}

fn image<'a>(l: &Lifter<'a>, op: ImageOp, data: &[Val<'a>]) -> Vec<Val<'a>> {
    if l.flag(Field::Tfe, 0) || l.flag(Field::Lwe, 0) {
        l.refuse("tfe or lwe");
    }
    let given = |count, axes| Coordinates::Given { count, axes };
    let coordinates = match l.instruction.field(Field::Dim) {
        None => Coordinates::OfImage { layered: l.flag(Field::Da, 0) },
        Some(0) => given(1, 1),
        Some(1) => given(2, 2),
        Some(2) => given(3, 3),
        Some(3 | 5) => given(3, 2),
        Some(4) => given(2, 1),
        Some(_) => return vec![l.refuse("a multisampled image"); 4],
    };
    let mut args = Vec::new();
    let descriptor = l.dwords(Role::Resource).into_iter().take(if l.flag(Field::R128, 0) { 4 } else { 8 });
    for (group, end) in [(descriptor.collect(), 8), (l.dwords(Role::Sampler), 12), (data.to_vec(), 16)] {
        args.extend::<Vec<Val>>(group);
        args.resize(end, l.ir.u32(0));
    }
    if let Coordinates::OfImage { .. } = coordinates {
        // The encoding does not tell how many registers the address has.
        let longest = if matches!(op, ImageOp::Sample(_)) { LONGEST_ADDRESS } else { 4 };
        args.extend((0..longest).map(|dword| l.dword(Role::Address, dword)));
    } else {
        let groups = [Role::Address].into_iter().chain((1..LONGEST_ADDRESS as u8).map(Role::ExtraAddress));
        args.extend(groups.flat_map(|role| l.dwords(role)));
    }
    let (address_width, data_width) = (width(l.flag(Field::A16, 0)), width(l.flag(Field::D16, 0)));
    let results = if matches!(op, ImageOp::Store { .. }) { 0 } else { 4 };
    l.helper(Helper::Image(ImageAccess { op, coordinates, address_width, data_width }), &args, results)
}
