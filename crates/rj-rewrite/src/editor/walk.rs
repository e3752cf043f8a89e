//! Takes the passes through a unit, and keeps the application's own instructions working where they land.

use std::ops::Range;

use rj_analysis::effects::Flow;
use rj_analysis::flow::{PcRead, Placed, Unit};
use rj_isa::Role;

use super::translating::Subroutines;
use super::{Editor, Position};
use crate::assembler::Assembler;
use crate::broker::{Broker, next_location};
use crate::frame::Frame;
use crate::stream::{Aim, Code, Item, Laid, Link, Stream};
use crate::{Label, Pass, Policy, Record, Refusal, Result};

type Passes<'p, 'q> = [(usize, &'p mut &'q mut dyn Pass)];

/// A unit that is ready to be linked.
pub(crate) struct Edited {
    pub code: Laid,
    /// For each routine, where it is entered and where it ends.
    pub extents: Vec<[Label; 2]>,
    pub frames: Vec<Frame>,
    pub records: Vec<Record>,
    /// Whether every instruction of the application is still there.
    pub only_adds: bool,
    pub is_translated: bool,
}

pub(crate) fn edit(
    unit: &Unit,
    frames: Vec<Frame>,
    passes: &mut Passes,
    policy: Policy,
    assembler: &mut Assembler,
    data_size: &mut u32,
) -> Result<Edited> {
    let mut editor = Editor {
        broker: Broker::new(unit, frames, policy, assembler.target),
        unit,
        assembler,
        at: Position::default(),
        stream: Stream::new(&unit.graph),
        banks: 0,
        data_size,
        records: Vec::new(),
        failure: None,
        subroutines: Subroutines::default(),
    };
    for (number, pass) in passes.iter_mut() {
        editor.call(*number, |editor| pass.begin(editor))?;
    }
    if !editor.stream.items.is_empty() {
        return Err(Refusal::Misuse("it adds code in `begin`"));
    }
    let (mut extents, mut prologues) = (Vec::new(), Vec::new());
    for (place, routine) in unit.routines.iter().enumerate() {
        editor.at.routine = place;
        let entry = match place < unit.kernels.len() {
            true => editor.enter_kernel(passes, &mut prologues)?,
            false => Label(routine.entry as u32),
        };
        for block in routine.blocks.clone() {
            editor.walk_block(block, passes)?;
        }
        let end = editor.label();
        editor.stream.items.push(Item::Label(end));
        extents.push([entry, end]);
    }
    editor.set_up_spills(&prologues)?;
    let Editor { mut stream, assembler, broker, records, .. } = editor;
    stream.settle(&unit.graph, assembler)?;
    let source = unit.graph.instructions[0].op.instruction.target();
    let originals =
        stream.items.iter().filter(|item| matches!(item, Item::Code(Code { is_original: true, .. })));
    let only_adds = source == assembler.target && originals.count() == unit.graph.instructions.len();
    Ok(Edited {
        only_adds,
        is_translated: assembler.translates,
        code: Laid::new(&stream)?,
        extents,
        frames: broker.frames,
        records,
    })
}

impl Editor<'_> {
    /// Runs one call of a pass, and takes back what it reserved for that call alone.
    #[inline]
    fn call<T>(&mut self, pass: usize, call: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.at.pass = pass;
        let mark = self.mark();
        let result = call(self)?;
        self.release_since(mark)?;
        self.failure.take().map_or(Ok(result), Err)
    }

    fn start_block(&mut self, block: usize) {
        let index = self.unit.graph.blocks[block].instructions.start;
        self.at = Position { block, index, is_after: false, ..self.at };
        self.banks = self.addressing().banks;
        self.broker.start_block();
    }

    /// Adds a prologue for each of a kernel's entries, outside its first block so that no loop repeats it.
    /// Notes in `prologues` the kernel and where each starts.
    fn enter_kernel(&mut self, passes: &mut Passes, prologues: &mut Vec<(usize, usize)>) -> Result<Label> {
        let kernel = self.at.routine;
        let mut entries = &self.unit.kernels[kernel].entries[..];
        if self.broker.frames[kernel].descriptor.kernarg_preload().is_empty() {
            // A pass that has taken preloading away loads the arguments itself.
            entries = &entries[entries.len() - 1..];
        }
        let (start, first_prologue) = (self.label(), self.label());
        self.start_block(entries[0]);
        self.stream.items.extend([Item::Align, Item::Label(start)]);
        self.stream.entries.push(start);
        if entries.len() > 1 {
            self.branch("s_branch", first_prologue);
            let second = self.label();
            self.stream.items.extend([Item::Align, Item::Label(second)]);
            self.stream.entries.push(second);
        }
        for (place, &entry) in entries.iter().enumerate().rev() {
            self.start_block(entry);
            if place == 0 {
                self.place(first_prologue);
            }
            self.broker.start_kernel(self.at.index);
            prologues.push((kernel, self.stream.items.len()));
            for (number, pass) in passes.iter_mut() {
                self.call(*number, |editor| pass.enter(editor, kernel))?;
            }
            if self.broker.is_holding() {
                return Err(Refusal::Misuse("a reservation outlives `enter`"));
            }
            self.select_banks(0);
            if place > 0 || entry != self.unit.routines[kernel].blocks.start {
                self.branch("s_branch", Label(entry as u32));
            }
        }
        Ok(start)
    }

    fn walk_block(&mut self, block: usize, passes: &mut Passes) -> Result<()> {
        self.start_block(block);
        self.stream.items.push(Item::Label(Label(block as u32)));
        let (mut index, end) = (self.at.index, self.unit.graph.blocks[block].instructions.end);
        while index < end {
            let stop = passes.iter_mut().map(|(_, pass)| pass.next_stop(index)).min().unwrap_or(end);
            index = self.copy_run(index..stop.min(end - 1));
            (self.at.index, self.at.is_after) = (index, false);
            index += 1;
            for (number, pass) in passes.iter_mut() {
                self.call(*number, |editor| pass.before(editor))?;
            }
            let parked = self.park()?;
            self.run_instruction(passes)?;
            let op = &self.instruction().op;
            if op.flow != Flow::Next {
                break;
            }
            self.at.is_after = true;
            self.unpark(parked)?;
            for (number, pass) in passes.iter_mut().rev() {
                self.call(*number, |editor| pass.after(editor))?;
            }
            self.release_ended()?;
            self.select_banks(self.addressing().banks);
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Adds as many of these instructions, which transfer no control, as need no care. Gives the index of the next.
    #[inline]
    fn copy_run(&mut self, indices: Range<usize>) -> usize {
        let code = &self.unit.graph.instructions;
        if self.broker.is_holding() || code[indices.start].op.instruction.target() != self.assembler.target {
            return indices.start;
        }
        let mut next = indices.start;
        while next < indices.end && self.unit.pc_read(next).is_none() {
            let Placed { address, op } = &code[next];
            let copy = Code { op: op.clone(), link: Link::None, origin: *address as u32, is_original: true };
            self.stream.items.push(Item::Code(copy));
            next += 1;
        }
        if next > indices.start {
            self.banks = code[next].op.addressing.banks;
        }
        next
    }

    /// Adds the application's instruction, or what a pass has instead.
    #[inline]
    fn run_instruction(&mut self, passes: &mut Passes) -> Result<()> {
        let (op, block) = (&self.instruction().op, &self.unit.graph.blocks[self.at.block]);
        let pc_read = self.unit.pc_read(self.at.index);
        if op.flow == Flow::Next && pc_read.is_none() {
            for (number, pass) in passes.iter_mut() {
                if self.call(*number, |editor| pass.instead(editor))? {
                    return Ok(());
                }
            }
        }
        let mut respelt = None;
        if self.assembler.translates {
            for (number, pass) in passes.iter_mut() {
                respelt = respelt.or(self.call(*number, |editor| pass.respell(editor))?);
            }
        } else {
            self.select_banks(op.addressing.banks);
        }
        let op = respelt.as_ref().unwrap_or(op);
        let link = match op.flow {
            Flow::Next if pc_read.is_some() => Link::Anchor,
            Flow::Next | Flow::End | Flow::Stop => Link::None,
            _ => block
                .target
                .map_or(Link::Edges(self.at.block as u32), |target| Link::Branch(Label(target as u32))),
        };
        let op = match op.flow {
            // Islands relay a long jump as well as a literal does.
            Flow::Jump(_) => self.assembler.jump()?,
            _ if op.instruction.target() != self.assembler.target => self.assembler.carry_over(op)?,
            _ => op.clone(),
        };
        let item = Item::Code(Code { op, link, origin: self.origin(), is_original: true });
        match pc_read {
            Some(read) => self.read_pc(item, read)?,
            None => self.stream.items.push(item),
        }
        let next = self.unit.graph.instructions.get(self.at.index + 1);
        self.banks = next.filter(|_| !self.assembler.translates).map_or(0, |next| next.op.addressing.banks);
        Ok(())
    }

    /// The application's literals stay as they are, wherever they are: the program counter is made to suit them.
    fn read_pc(&mut self, item: Item, read: PcRead) -> Result<()> {
        let anchor = self.instruction().end();
        let aim = match read {
            PcRead::Data => Aim::Fixed(anchor as u32),
            PcRead::Code(block) => Aim::Label(
                Label(block as u32),
                anchor.wrapping_sub(self.unit.graph.code(block)[0].address) as i32,
            ),
        };
        let Item::Code(code) = &item else { unreachable!("it is an instruction") };
        let Some(low) = code.op.instruction.operand(Role::Dst).map(|operand| operand.location) else {
            return Ok(());
        };
        self.aim(item, [low, next_location(low, 1)], aim)
    }

    fn set_up_spills(&mut self, prologues: &[(usize, usize)]) -> Result<()> {
        let Some((area, bytes)) = self.broker.take_spill_area() else { return Ok(()) };
        let mut insertions = Vec::new();
        for (kernel, frame) in self.broker.frames.iter_mut().enumerate() {
            let set_up = area.set_up(kernel, frame, bytes, self.assembler)?;
            let origin = self.unit.routines[kernel].address as u32;
            for &(_, position) in prologues.iter().filter(|prologue| prologue.0 == kernel) {
                insertions.extend(
                    set_up.at_entry.iter().map(|op| (position, Item::added(op.clone(), Link::None, origin))),
                );
            }
            if let Some((address, op)) = set_up.stack {
                let is_start = |item: &Item| matches!(item, Item::Code(code) if code.is_original && u64::from(code.origin) == address);
                let position = self.stream.items.iter().position(is_start);
                let position =
                    position.ok_or(Refusal::NoScratch("a pass replaced the start of the stack"))?;
                insertions.push((position + 1, Item::added(op, Link::None, address as u32)));
            }
        }
        insertions.sort_by_key(|insertion| insertion.0);
        self.stream.insert(insertions);
        Ok(())
    }
}
