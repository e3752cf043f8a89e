//! Records the address of each lane's loads and stores, in a buffer of fixed size.

use std::collections::HashMap;

use rj_analysis::effects::MemorySpace;
use rj_analysis::flow::Unit;
use rj_analysis::waits::{Counter, Wait};
use rj_code::CodeObject;
use rj_isa::Location::{Integer, Literal};
use rj_isa::Role::{Address, Base, Data0, Dst};
use rj_isa::{Field, Format};

use crate::access::{global_store, lane_number};
use crate::{
    Access, BadVariable, Class, Data, Editor, Pass, Request, Result, Site, Tool, Variables, Verdict, names,
    print,
};

/// An entry is an address, the instruction's, and a lane. The first holds their number instead.
const ENTRY_BYTES: u32 = 16;

pub struct Tracer {
    /// How many entries a code object's buffer has.
    limit: u32,
    buffer: Option<Data>,
    dropped: u64,
    untraced: u64,
}

impl Tracer {
    pub fn new(variables: &Variables) -> std::result::Result<Self, BadVariable> {
        let limit = variables.number(names::TRACE_LIMIT, 1..=1 << 25)?.unwrap_or(1 << 16) as u32;
        Ok(Self { limit, buffer: None, dropped: 0, untraced: 0 })
    }

    /// Each active lane takes the next entry, if there is one, and fills it from four VGPRs.
    fn append(&self, editor: &mut Editor, buffer: Data, entry: rj_isa::Location) -> Result<()> {
        let base = editor.address_of(buffer)?.location();
        let [index, one] = [(); 2].map(|()| editor.reserve(Request::new(Class::Vgpr).count(2)));
        let (index, one) = (index?, one?);
        let limit = editor.reserve(Request::new(Class::Sgpr).count(2))?;
        let fits = editor.reserve(Request::new(Class::LaneMask))?.location();
        let exec = editor.reserve(Request::new(Class::Exec))?.location();
        for (value, to) in [
            (Integer(1), one.part(0)),
            (Integer(0), one.part(1)),
            (Literal(self.limit), limit.part(0)),
            (Integer(0), limit.part(1)),
        ] {
            editor.copy(value, to);
        }
        let operands =
            [(Dst, index.location()), (Address, one.part(1)), (Data0, one.location()), (Base, base)];
        editor.emit("global_atomic_add_u64|global_atomic_add_x2", &operands, &[(Field::Return, 1)]);
        editor.wait(Wait::default().and(Counter::Load, 0));
        editor.alu("v_cmp_gt_u64", [fits, limit.location(), index.location()]);
        editor.alu("s_mov_b*", [exec, fits]);
        editor.alu("v_lshlrev_b32", [index.part(0), Integer(ENTRY_BYTES.ilog2() as i8), index.part(0)]);
        editor.emit(
            global_store(4),
            &[(Address, index.part(0)), (Data0, entry), (Base, base)],
            &[(Field::Offset, ENTRY_BYTES as i32)],
        );
        Ok(())
    }
}

impl Pass for Tracer {
    fn select(&mut self, _: usize, _: &Unit) -> Result<bool> {
        Ok(true)
    }

    fn before(&mut self, editor: &mut Editor) -> Result<()> {
        let placed = editor.instruction();
        let Some(access) = Access::of(&placed.op).filter(|_| editor.addressing().is_plain()) else {
            self.untraced += u64::from(
                placed.op.instruction.format() > Format::Smem && !placed.op.shape().memory.is_empty(),
            );
            return Ok(());
        };
        let buffer = self.buffer.map_or_else(|| editor.allocate(ENTRY_BYTES * (1 + self.limit)), Ok)?;
        self.buffer = Some(buffer);
        editor.record(buffer, 0);
        let entry = editor.reserve(Request::new(Class::Vgpr).count(4))?;
        editor.copy(Literal(placed.address as u32), entry.part(2));
        lane_number(editor, entry.part(3));
        for part in access.parts() {
            if access.memory.space == MemorySpace::Lds {
                Access::lds_address(editor, entry.part(0))?;
                editor.alu(
                    "v_add_nc_u32|v_add_u32",
                    [entry.part(0), Literal(part.offset as u32), entry.part(0)],
                );
                editor.copy(Integer(0), entry.part(1));
            } else {
                access.wide_address(editor, entry.location())?;
            }
            editor.scope(|editor| self.append(editor, buffer, entry.location()))?;
        }
        Ok(())
    }
}

impl Tool for Tracer {
    fn name(&self) -> &'static str {
        "trace"
    }

    fn open(&mut self, _: &CodeObject) {
        self.buffer = None;
    }

    fn collect(&mut self, sites: &[Site]) {
        let Some(buffer) = sites.first() else { return };
        let (count, room) =
            (buffer.number(0, 8), (buffer.data.len() as u64 / u64::from(ENTRY_BYTES)).saturating_sub(1));
        self.dropped = self.dropped.saturating_add(count.saturating_sub(room));
        let describe = |site: &Site| {
            (
                site.address,
                format!("{} {site}", site.instruction().map_or("?", |instruction| instruction.name())),
            )
        };
        let places: HashMap<_, _> = sites.iter().filter(|_| count > 0).map(describe).collect();
        for offset in (1..=count.min(room)).map(|entry| entry as usize * ENTRY_BYTES as usize) {
            let place = places.get(&buffer.number(offset + 8, 4)).map_or("?", String::as_str);
            print(
                self.name(),
                format_args!(
                    "address={:#x} lane={} {place}",
                    buffer.number(offset, 8),
                    buffer.number(offset + 12, 4)
                ),
            );
        }
    }

    fn finish(&mut self) -> Verdict {
        print(self.name(), format_args!("dropped={} untraced_instructions={}", self.dropped, self.untraced));
        Verdict::default()
    }
}
