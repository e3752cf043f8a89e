//! What a pass sees of the code, and how it adds to it.

mod translating;
mod walk;

use std::rc::Rc;

use rj_analysis::flow::{Placed, Unit};
use rj_analysis::waits::Wait;
use rj_analysis::{Addressing, Op};
use rj_isa::{EncodeError, Field, Format, Location, Operand, Role, Target, WaveSize};
pub(crate) use walk::{Edited, edit};

use crate::assembler::Assembler;
use crate::broker::Broker;
use crate::stream::{ADD, ADD_WITH_CARRY, Aim, Item, Link, Stream};
use crate::{Class, Label, Record, Refusal, Request, Reserved, Result, next_location};

/// Zeroed memory that the added code can reach, and that the host can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Data {
    pub offset: u32,
    pub size: u32,
}

/// The place between two instructions at which a [`Pass`](crate::Pass) was called.
///
/// Added code must leave every register that it has not [reserved](Self::reserve) as it was, and must wait
/// for its own loads before the call returns. Hazards, branch ranges and register banks are taken care of.
/// An instruction that cannot be encoded refuses the unit when the call returns.
pub struct Editor<'a> {
    pub(crate) unit: &'a Unit,
    pub(crate) assembler: &'a mut Assembler,
    pub(crate) broker: Broker,
    pub(crate) at: Position,
    stream: Stream,
    /// The register banks that the code so far leaves selected.
    banks: u8,
    data_size: &'a mut u32,
    records: Vec<Record>,
    failure: Option<Refusal>,
    subroutines: translating::Subroutines,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Position {
    pub routine: usize,
    pub block: usize,
    pub index: usize,
    pub is_after: bool,
    pub pass: usize,
}

impl<'a> Editor<'a> {
    pub fn unit(&self) -> &'a Unit {
        self.unit
    }

    /// The target that is being written.
    pub fn target(&self) -> Target {
        self.assembler.target
    }

    pub fn wave(&self) -> WaveSize {
        self.assembler.wave
    }

    /// The current routine's place in the unit.
    pub fn routine(&self) -> usize {
        self.at.routine
    }

    /// The current block's place in the unit's graph.
    pub fn block(&self) -> usize {
        self.at.block
    }

    /// The current instruction's place in the unit's graph.
    pub fn index(&self) -> usize {
        self.at.index
    }

    pub fn instruction(&self) -> &'a Placed {
        &self.unit.graph.instructions[self.at.index]
    }

    /// An operand of the current instruction, with its bank added to a VGPR's number.
    pub fn operand(&self, role: Role) -> Option<Operand> {
        let op = &self.instruction().op;
        let mut operand = op.instruction.operand(role)?;
        if let (Location::Vgpr(index), banks @ 1..) = (&mut operand.location, op.addressing.banks) {
            *index += 256 * u16::from(banks >> Addressing::bank_shift(&op.instruction, role) & 3);
        }
        Some(operand)
    }

    /// Adds an instruction.
    ///
    /// `names` may list mnemonics between bars, of which the first that the target has is taken, and `*` stands
    /// for the wave size: `"s_and_not1_b*|s_andn2_b*"`. A VGPR may have any number that the target allows.
    #[inline]
    pub fn emit(&mut self, names: &'static str, operands: &[(Role, Location)], fields: &[(Field, i32)]) {
        let op = self.assembler.op(names, operands, fields);
        self.add(op, Link::None);
    }

    /// Adds an instruction with a result, and then up to three sources.
    #[inline]
    pub fn alu<const N: usize>(&mut self, names: &'static str, operands: [Location; N]) {
        const ROLES: [Role; 4] = [Role::Dst, Role::Src0, Role::Src1, Role::Src2];
        self.emit(names, &std::array::from_fn::<_, N, _>(|index| (ROLES[index], operands[index])), &[]);
    }

    /// Adds a scalar comparison, which sets SCC.
    pub fn compare(&mut self, names: &'static str, left: Location, right: Location) {
        self.emit(names, &[(Role::Src0, left), (Role::Src1, right)], &[]);
    }

    /// Adds an instruction that has only an immediate, such as `s_nop`.
    pub fn control(&mut self, names: &'static str, immediate: u16) {
        let op = self.assembler.control(names, immediate);
        self.add(op, Link::None);
    }

    pub fn wait(&mut self, wait: Wait) {
        self.assembler.wait(wait).iter().for_each(|op| self.add(Ok(op.clone()), Link::None));
    }

    /// A label for [`Self::branch`], to be [placed](Self::place) before the pass's call returns.
    ///
    /// What is reserved between a branch and its label must be released between them too.
    pub fn label(&mut self) -> Label {
        self.stream.label()
    }

    pub fn place(&mut self, label: Label) {
        self.select_banks(self.addressing().banks);
        self.stream.items.push(Item::Label(label));
    }

    /// Adds `s_branch`, or one of the `s_cbranch` family.
    pub fn branch(&mut self, name: &'static str, label: Label) {
        self.select_banks(self.addressing().banks);
        let op = self.assembler.control(name, 0);
        self.add(op, Link::Branch(label));
    }

    /// Sets aside memory, aligned to 16 bytes. Every unit of the file can use it, unless the pass
    /// [forks](crate::Pass::fork).
    pub fn allocate(&mut self, size: u32) -> Result<Data> {
        let offset = *self.data_size;
        let end = offset.checked_add(size).filter(|&end| end < 1 << 30);
        *self.data_size =
            end.ok_or(Refusal::Misuse("it asks for more than 1 GiB of data"))?.next_multiple_of(16);
        Ok(Data { offset, size })
    }

    /// Notes in the unit's [`Outcome`](crate::Outcome) that `data` belongs to the current instruction.
    /// The tag is the pass's own.
    pub fn record(&mut self, data: Data, tag: u32) {
        self.records.push(Record {
            pass: self.at.pass,
            routine: self.at.routine,
            address: self.instruction().address,
            data,
            tag,
        });
    }

    /// Reserves a pair of SGPRs, and puts the global address of `data` in it.
    pub fn address_of(&mut self, data: Data) -> Result<Reserved> {
        let pair = self.reserve(Request::new(Class::Sgpr).count(2))?;
        self.load_address(data, pair.location()).map(|()| pair)
    }

    /// Likewise, in a pair that the pass already has.
    pub fn load_address(&mut self, data: Data, pair: Location) -> Result<()> {
        let op = self.assembler.op("s_get_pc_i64|s_getpc_b64", &[(Role::Dst, pair)], &[])?;
        let read = Item::added(op, Link::Anchor, self.origin());
        self.aim(read, [pair, next_location(pair, 1)], Aim::Data(data.offset))
    }

    /// Adds a read of the program counter, and code that turns its result into `aim`.
    fn aim(&mut self, read: Item, halves: [Location; 2], aim: Aim) -> Result<()> {
        let scc = self.reserve(Request::new(Class::Scc))?;
        self.stream.items.push(read);
        for (names, half, link) in
            [(ADD, halves[0], Link::Low(aim)), (ADD_WITH_CARRY, halves[1], Link::High(aim))]
        {
            let op = self.assembler.op(
                names,
                &[(Role::Dst, half), (Role::Src0, half), (Role::Src1, Location::Literal(0))],
                &[],
            );
            self.add(op, link);
        }
        self.release(scc)
    }

    /// What the application has at this point.
    pub fn addressing(&self) -> Addressing {
        if self.assembler.translates {
            return Addressing::default();
        }
        let instructions = &self.unit.graph.instructions;
        let next = instructions.get(self.at.index + usize::from(self.at.is_after));
        next.unwrap_or(self.instruction()).op.addressing
    }

    fn origin(&self) -> u32 {
        self.instruction().address as u32
    }

    #[inline]
    fn add(&mut self, op: std::result::Result<Rc<Op>, EncodeError>, link: Link) {
        let op = match op {
            Ok(op) => op,
            Err(error) => {
                self.failure.get_or_insert(error.into());
                return;
            }
        };
        if op.instruction.format() > Format::Smem {
            // A translation applies the guest's addressing itself, and leaves the host's plain.
            if !self.addressing().is_plain() && !self.assembler.translates {
                self.failure.get_or_insert(Refusal::Addressing(self.instruction().address));
            }
            self.select_banks(op.addressing.banks);
        }
        self.stream.items.push(Item::added(op, link, self.origin()));
    }

    #[inline]
    fn select_banks(&mut self, banks: u8) {
        if banks != self.banks {
            // The immediate has the destination's bank last, and above that the old banks, for a trap handler.
            let immediate =
                [banks, std::mem::replace(&mut self.banks, banks)].map(|banks| banks.rotate_right(2));
            self.control("s_set_vgpr_msb", u16::from_le_bytes(immediate));
        }
    }
}
