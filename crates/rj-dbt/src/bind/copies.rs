//! Copies between any two places: registers of each file, lanes and scratch memory.

use rj_isa::{Feature, Field, Location, Role};
use rj_rewrite::{SCRATCH_LOADS, SCRATCH_STORES};

use super::{Binder, constants};
use crate::code::{Arg, File, Place, Result};
use crate::placement::Spot;

fn is_accumulation(arg: Arg) -> bool {
    matches!(arg.place, Place::Host(Location::Agpr(_)) | Place::Temporary { file: File::Accumulation, .. })
}

impl Binder<'_> {
    /// Where an operand's first dword is, unless that is a register.
    fn exile(&self, arg: Arg) -> Option<Spot> {
        let Place::Guest(register) = arg.place else { return None };
        Some(self.placement.spot(register)).filter(|spot| !matches!(spot, Spot::Register(_)))
    }

    pub(super) fn copy(&mut self, to: Arg, from: Arg) -> Result<()> {
        constants::check_movable(from)?;
        // The apertures can only be read whole.
        if matches!(from.place, Place::Host(Location::Special(_)))
            && from.dwords == 2
            && from.dword(1).place == from.place
        {
            let whole = self.temporary(File::Scalar, 2);
            self.alu("s_mov_b64", [whole, from])?;
            return self.copy(to, whole);
        }
        let mut done = 0;
        while done < to.dwords {
            done += self.copy_some(to.part(done, to.dwords - done), from.part(done, to.dwords - done))?;
        }
        Ok(())
    }

    /// Copies the first dwords, and tells how many.
    fn copy_some(&mut self, to: Arg, from: Arg) -> Result<u8> {
        let carrier = |vgpr| Arg::host(Location::Vgpr(vgpr), 1);
        match (self.exile(to), self.exile(from)) {
            (Some(Spot::Memory(offset)), _) => {
                let dwords = if from.is_vector() { to.dwords.min(4) } else { 1 };
                self.scratch(
                    SCRATCH_STORES[usize::from(dwords) - 1],
                    (Role::Data0, from.part(0, dwords)),
                    None,
                    offset,
                )?;
                return Ok(dwords);
            }
            (_, Some(Spot::Memory(offset))) if to.is_vector() => {
                let dwords = to.dwords.min(4);
                self.scratch(
                    SCRATCH_LOADS[usize::from(dwords) - 1],
                    (Role::Dst, to.part(0, dwords)),
                    None,
                    offset,
                )?;
                return Ok(dwords);
            }
            _ if from.is_vector() && !to.is_vector() => {
                self.alu("v_readfirstlane_b32", [to.dword(0), from.dword(0)])?
            }
            (Some(Spot::Lane(vgpr, lane)), _) => {
                self.alu("v_writelane_b32", [carrier(vgpr), from.dword(0), u32::from(lane).into()])?
            }
            (_, Some(Spot::Lane(vgpr, lane))) if !to.is_vector() && !to.is_exec() => {
                self.alu("v_readlane_b32", [to.dword(0), carrier(vgpr), u32::from(lane).into()])?
            }
            _ => return self.move_registers(to, from),
        }
        Ok(1)
    }

    fn move_registers(&mut self, to: Arg, from: Arg) -> Result<u8> {
        let pair = |arg: Arg| {
            let pair = self
                .resolve(arg.part(0, 2))
                .filter(|&pair| to.dwords > 1 && self.is_aligned(pair, 2) && !is_accumulation(pair))?;
            let is_short =
                |bits| matches!(constants::encode(self.host, "", bits, 2), Some(Location::Integer(_)));
            pair.as_constant().is_none_or(is_short).then_some(pair)
        };
        let wide = if to.is_vector() { "v_mov_b64" } else { "s_mov_b64" };
        if let Some((to, from)) = pair(to).zip(pair(from)).filter(|_| self.host.has(wide)) {
            return self.alu(wide, [to, from]).map(|()| 2);
        }
        let (to, from) = (to.dword(0), from.dword(0));
        let is_agpr = |arg| self.resolve(arg).is_some_and(is_accumulation);
        let name = match (is_agpr(to), is_agpr(from)) {
            (true, true) if self.host.has("v_accvgpr_mov_b32") => "v_accvgpr_mov_b32",
            (true, _) => "v_accvgpr_write_b32",
            (_, true) => "v_accvgpr_read_b32",
            _ if to.is_vector() => "v_mov_b32",
            _ => "s_mov_b32",
        };
        self.alu(name, [to, from]).map(|()| 1)
    }

    /// Moves registers to or from an offset in scratch memory, to which `base` is added.
    pub(super) fn scratch(
        &mut self,
        names: &'static str,
        data: (Role, Arg),
        base: Option<Arg>,
        offset: u32,
    ) -> Result<()> {
        let reach = self.host.name(names).map_or(0, |name| self.host.offsets(name).end) as u32;
        let near = if offset < reach { offset } else { 0 };
        let fields = [(Field::Offset, near as i32)];
        let start = self.bound.program.steps.len();
        match base {
            None if near == offset && self.host.target.has(Feature::ArchitectedScratch) => {
                self.emit(names, &[data], &fields)
            }
            None => {
                let base = self.temporary(File::Scalar, 1);
                self.copy(base, (offset - near).into())?;
                self.emit(names, &[data, (Role::Base, base)], &fields)
            }
            Some(base) => return self.emit(names, &[data, (Role::Base, base)], &fields),
        }?;
        self.bound.exiles.extend(start..self.bound.program.steps.len());
        Ok(())
    }

    pub(super) fn scratch_dword(&mut self, is_store: bool, data: Arg, base: Arg) -> Result<()> {
        let (names, role) =
            if is_store { (SCRATCH_STORES[0], Role::Data0) } else { (SCRATCH_LOADS[0], Role::Dst) };
        self.scratch(names, (role, data), Some(base), 0)
    }
}
