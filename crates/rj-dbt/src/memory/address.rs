//! Gives the lane IR's addresses the operands and the offset that the host's instructions have.

use rj_isa::{Feature, Field, Generation, Location, Role, Special};
use rj_lane::LANE_SCRATCH_APERTURE;
use rj_lane::ir::{Access, Space};
use rj_lane::ops::PureOp::*;
use smallvec::SmallVec;

use super::buffer;
use crate::code::{Arg, Code};
use crate::lower::Val;
use crate::machine::Fields;

/// Where flat addresses of scratch memory have the lane's number, in their upper dword.
const LANE_BIT: u32 = 20;

#[derive(Default)]
pub(super) struct Address {
    pub operands: SmallVec<[(Role, Arg); 6]>,
    pub fields: Fields,
}

pub(super) fn form(code: &mut Code, name: &'static str, access: Access, args: &[Val]) -> Address {
    let (is_scalar, mut range) = (name.starts_with("s_"), code.host.offsets(name));
    // Hardware mistreats these: negative offsets of scratch and scalar accesses, and on RDNA1 any of flat ones.
    match access.space {
        Space::Flat if code.target().generation() == Generation::Gfx10 => range = 0..1,
        Space::Global | Space::Based if !is_scalar => {}
        _ => range.start = 0,
    }
    let (mut args, mut displacement) = (SmallVec::<[Val; 7]>::from(args), access.displacement);
    if let Some((offset, constant)) =
        args.last_mut().filter(|_| is_scalar).and_then(|last| last.as_constant().map(|bits| (last, bits)))
        && let Some(sum) =
            i32::try_from(constant).ok().and_then(|constant| constant.checked_add(displacement))
    {
        (*offset, displacement) = (0.into(), sum);
    }
    let (near, far) = if range.contains(&displacement) { (displacement, 0) } else { (0, displacement) };
    let mut address = Address::default();
    address.fields.extend((near != 0 || is_scalar).then_some((Field::Offset, near)));
    let pair = |code: &mut Code| {
        let base = Val::Pair([code.word(args[0]), code.word(args[1])]);
        code.apply(Add64, base, Arg::constant(i64::from(far) as u64, 2))
    };
    let mut add = |role, arg| address.operands.push((role, arg));
    let vector = |code: &mut Code, value| {
        let whole = code.whole(value);
        code.in_vgprs(whole)
    };
    match access.space {
        Space::Based | Space::Buffer { .. } if is_scalar => {
            let (base, offset) = match access.space {
                Space::Based => (pair(code), args[2]),
                _ => (
                    Val::Word(buffer::for_scalar_loads(code, Access { displacement, ..access }, &args)),
                    code.apply(Add, args[6], far as u32),
                ),
            };
            add(Role::Base, code.uniform(base));
            // On gfx10 and gfx11, the form with no offset is the one with a register.
            let needs_register =
                near == 0 && matches!(code.target().generation(), Generation::Gfx10 | Generation::Gfx11);
            if offset.as_constant() != Some(0) || needs_register {
                add(Role::ScalarOffset, code.uniform(offset));
            }
        }
        Space::Based if !code.target().has(Feature::SignedLaneOffsets) => {
            let base = pair(code);
            add(Role::Base, code.uniform(base));
            add(Role::Address, vector(code, args[2]));
        }
        Space::Based => {
            let base = pair(code);
            let sum = code.pure(MulAddWideU, &[args[2], 1.into(), base]);
            add(Role::Address, vector(code, sum));
        }
        Space::Global | Space::Flat => {
            let mut sum = pair(code);
            if access.space == Space::Flat && code.rules.has_scratch && code.differs(Feature::GlobalScratch) {
                sum = with_hosts_scratch_aperture(code, sum);
            }
            if access.space == Space::Flat && code.rules.lds_in_global {
                sum = crate::lds::flat_address(code, sum);
            }
            add(Role::Address, vector(code, sum));
        }
        Space::Lds => {
            let sum = code.apply(Add, args[0], far as u32);
            add(Role::Address, vector(code, sum));
        }
        Space::Buffer { indexed } if !code.has_scratch_descriptor => {
            add(Role::Resource, buffer::for_vector_accesses(code, access, &args));
            add(Role::ScalarOffset, code.uniform(args[4]));
            let offset =
                Some(code.apply(Add, args[6], far as u32)).filter(|offset| offset.as_constant() != Some(0));
            let parts: SmallVec<[Arg; 2]> =
                indexed.then_some(args[5]).into_iter().chain(offset).map(|part| vector(code, part)).collect();
            if !parts.is_empty() {
                add(Role::Address, code.tuple(&parts));
            }
            address.fields.extend([(Field::Idxen, indexed.into()), (Field::Offen, offset.is_some().into())]);
        }
        Space::Scratch | Space::Buffer { .. } => {
            let mut offset = args[0];
            if access.space != Space::Scratch {
                // The scalar offset counts the bytes of all lanes.
                let frame = code.apply(Shr, args[4], code.rules.wave.lanes().ilog2());
                offset = code.apply(Add, frame, args[6]);
            }
            let offset = code.apply(Add, offset, far as u32);
            match code.word(offset) {
                offset if offset.is_vector() => add(Role::Address, offset),
                offset
                    if offset.as_constant() == Some(0) && code.target().has(Feature::ArchitectedScratch) => {}
                offset if offset.as_constant().is_some() => add(Role::Base, code.snapshot(offset)),
                offset => add(Role::Base, offset),
            }
        }
    }
    address
}

/// A generic pointer to scratch memory has the lane's number in it on some targets, and on others does not.
fn with_hosts_scratch_aperture(code: &mut Code, address: Val) -> Val {
    let [low, high] = code.halves(address);
    let private = code.aperture(Special::PrivateBase);
    if !code.target().has(Feature::GlobalScratch) {
        let top = code.apply(Shr, high, LANE_BIT + 6);
        let is_scratch = code.apply(Eq, top, (LANE_SCRATCH_APERTURE >> (32 + LANE_BIT + 6)) as u32);
        return Val::Pair([low, code.select(is_scratch, private, high).low_half()]);
    }
    let base = [Special::FlatScratchBaseLo, Special::FlatScratchBaseHi]
        .map(|half| code.snapshot(Arg::host(Location::Special(half), 1)));
    let lane = code.lanes(|lane| lane << LANE_BIT);
    let own = code.apply(Add64, Val::Pair([low, lane.low_half()]), Val::Pair(base));
    let is_scratch = code.apply(Eq, high, private);
    code.select(is_scratch, own, address)
}
