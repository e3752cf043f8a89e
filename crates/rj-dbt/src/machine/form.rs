//! Finds the fewest operands that must move for an instruction to be legal.

use std::cell::OnceCell;
use std::rc::Rc;

use rj_analysis::effects::{LaneSet, RegisterUse, WHOLE};
use rj_analysis::{Addressing, Op};
use rj_isa::{Feature, Field, Format, Generation, InlineFloat, Instruction, Location, Role, Special};
use rj_lane::ir::Scalar;
use smallvec::SmallVec;

use super::{Encoding, Fields, Interned, Machine, Memo, remember, typical};
use crate::code::is_result;

/// What an operand is, as far as legality goes. Equal numbers stand for the same register or bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Vgpr,
    Agpr,
    Sgpr(u8),
    Special(Special),
    Zero,
    Inline,
    Literal(u8),
    Literal64(u8),
}

type Operands = SmallVec<[(Role, Kind); 4]>;
pub(super) type Forms = Memo<(Interned, Operands, Fields), Option<Rc<Form>>>;

pub struct Form {
    /// What each operand must become.
    pub kinds: SmallVec<[Kind; 4]>,
    pub dwords: SmallVec<[u8; 4]>,
    pub writes_scc: bool,
    probe: Op,
    uses: OnceCell<SmallVec<[Use; 4]>>,
    roles: SmallVec<[Role; 4]>,
    encodings: Rc<[Encoding]>,
    /// None before this one can hold it.
    first: usize,
}

/// What an instruction does with an operand.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// Its old value matters, if only because a part of it stays.
    pub is_read: bool,
    pub is_written: bool,
    /// Lanes that are not active matter.
    pub in_all_lanes: bool,
}

impl Form {
    pub fn encode(&self, operands: &[(Role, Location)], fields: &[(Field, i32)]) -> Option<Instruction> {
        self.encodings[self.first..].iter().find_map(|encoding| encoding.encode(operands, fields))
    }

    pub fn use_of(&self, operand: usize) -> Use {
        self.uses.get_or_init(|| self.roles.iter().map(|&role| self.derive_use(role)).collect())[operand]
    }

    fn derive_use(&self, role: Role) -> Use {
        let (effects, instruction) = (self.probe.effects(), &self.probe.instruction);
        // A buffer's atomic gives its result in its data.
        let returns_here = role == Role::Data0
            && instruction.operand(Role::Dst).is_some()
            && !self.roles.contains(&Role::Dst);
        let is_own =
            |used: &&RegisterUse| used.role == Some(role) || returns_here && used.role == Some(Role::Dst);
        let (reads, writes) =
            (|| effects.reads.iter().filter(is_own), || effects.writes.iter().filter(is_own));
        let is_partial = |write: &RegisterUse| {
            write.bytes != WHOLE
                || write.conditional
                || !matches!(write.lanes, LaneSet::Active | LaneSet::All)
        };
        let is_masked = |used: &RegisterUse| matches!(used.lanes, LaneSet::Active | LaneSet::DppEnabled);
        let dwords = instruction.operand(role).map_or(0, |operand| usize::from(operand.dwords));
        Use {
            is_read: !is_result(role)
                || reads().next().is_some()
                || writes().any(is_partial)
                || writes().count() < dwords.min(1),
            is_written: writes().next().is_some(),
            in_all_lanes: !reads().chain(writes()).all(is_masked),
        }
    }
}

impl Kind {
    fn probe(self, position: usize) -> Location {
        match self {
            Self::Vgpr => Location::Vgpr(32 * position as u16),
            Self::Agpr => Location::Agpr(32 * position as u16),
            Self::Sgpr(number) => Location::Sgpr(16 * number),
            Self::Special(special) => Location::Special(special),
            Self::Zero => Location::Integer(0),
            Self::Inline => Location::Float(InlineFloat::One),
            Self::Literal(number) => Location::Literal(0x1234 + u32::from(number)),
            Self::Literal64(number) => Location::Literal64(0x1234_5678_9abc + u64::from(number)),
        }
    }

    /// What else it could be, each with the instructions that this takes.
    fn choices(self, role: Role, position: u8, name: &str) -> SmallVec<[(Self, u32); 4]> {
        let (sgpr, literal) = (Self::Sgpr(position), Self::Literal(position));
        let others: &[(Self, u32)] = match self {
            Self::Vgpr if name.contains("mfma") => &[(Self::Agpr, 2)],
            Self::Vgpr => &[],
            Self::Agpr => &[(Self::Vgpr, 2)],
            Self::Special(_) if is_result(role) => &[(sgpr, 2)],
            Self::Sgpr(_) if is_result(role) => &[],
            Self::Sgpr(_) => &[(Self::Vgpr, 2)],
            Self::Zero => &[(Self::Special(Special::Null), 1), (literal, 1), (sgpr, 2), (Self::Vgpr, 2)],
            Self::Inline => &[(literal, 1), (sgpr, 2), (Self::Vgpr, 2)],
            _ => &[(sgpr, 2), (Self::Vgpr, 2)],
        };
        let accumulates =
            name.contains("mfma") && role == Role::Src2 && !matches!(self, Self::Vgpr | Self::Agpr);
        [(self, 0)]
            .into_iter()
            .chain(others.iter().copied())
            .chain(accumulates.then_some((Self::Agpr, 3)))
            .collect()
    }
}

impl Machine {
    pub fn form(&self, name: &'static str, operands: Operands, fields: &[(Field, i32)]) -> Option<Rc<Form>> {
        remember(&self.forms, (Interned::of(name), operands, typical(fields)), |(_, operands, fields)| {
            let mut choices: Vec<(u32, SmallVec<[Kind; 4]>)> = vec![(0, SmallVec::new())];
            for (position, &(role, kind)) in (0..).zip(operands) {
                let more = kind.choices(role, position, name);
                let longer = |(cost, kinds): &(u32, SmallVec<[Kind; 4]>)| {
                    more.iter()
                        .map(|&(kind, price)| (cost + price, kinds.iter().copied().chain([kind]).collect()))
                        .collect::<Vec<_>>()
                };
                choices = choices.iter().flat_map(longer).collect();
            }
            choices.sort_by_key(|choice| choice.0);
            let roles: SmallVec<[Role; 4]> = operands.iter().map(|operand| operand.0).collect();
            choices.into_iter().find_map(|(_, kinds)| self.try_form(name, &roles, kinds, fields)).map(Rc::new)
        })
    }

    fn try_form(
        &self,
        name: &'static str,
        roles: &[Role],
        kinds: SmallVec<[Kind; 4]>,
        fields: &Fields,
    ) -> Option<Form> {
        let probes = kinds.iter().enumerate().map(|(position, kind)| kind.probe(position));
        let operands: Vec<_> = roles.iter().copied().zip(probes).collect();
        let encodings = self.encodings(name);
        let encode =
            |(index, encoding): (usize, &Encoding)| Some((index, encoding.encode(&operands, fields)?));
        let (first, probe) = encodings.iter().enumerate().find_map(encode)?;
        if !self.fits_constant_bus(&probe) {
            return None;
        }
        let dwords =
            roles.iter().map(|&role| probe.operand(role).map_or(0, |operand| operand.dwords)).collect();
        let probe = Op::new(probe, Addressing::default());
        let writes_scc =
            probe.instruction.format() < Format::Smem && probe.uses().writes.contains(Scalar::SCC);
        Some(Form {
            kinds,
            dwords,
            writes_scc,
            probe,
            uses: OnceCell::new(),
            roles: roles.into(),
            encodings,
            first,
        })
    }

    /// A vector instruction can read one scalar value, and from gfx10 on mostly two.
    fn fits_constant_bus(&self, instruction: &Instruction) -> bool {
        let name = instruction.name();
        if !name.starts_with("v_") {
            return true;
        }
        let is_gfx9 = self.target.generation() == Generation::Gfx9;
        let is_wide_shift = name.contains("rev_") && name.ends_with("64");
        let limit: usize = match name {
            "v_accvgpr_write_b32" if !self.target.has(Feature::UnifiedVgprs) => 0,
            _ if name.contains("mfma") && !name.contains("scale") => 0,
            _ if is_gfx9 || is_wide_shift => 1,
            _ => 2,
        };
        let mut scalars: Vec<Location> = Vec::new();
        scalars.extend(name.starts_with("v_div_fmas").then_some(Location::Special(Special::VccLo)));
        for (role, operand) in instruction.operands().filter(|(role, _)| !is_result(*role)) {
            let is_free = match operand.location {
                Location::Special(Special::M0) => role == Role::Src1 && name == "v_writelane_b32",
                Location::Vgpr(_) | Location::Agpr(_) | Location::Integer(_) | Location::Float(_) => true,
                location => location == Location::Special(Special::Null) || scalars.contains(&location),
            };
            scalars.extend((!is_free).then_some(operand.location));
        }
        scalars.len() <= limit
    }
}
