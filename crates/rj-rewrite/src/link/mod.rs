//! Adds rewritten code to a file, and points descriptors, symbols and relocations at it.

mod data;
mod disable;
mod file;
mod notes;

pub use data::{bind_data, data_addresses};
pub use disable::{ABORT_TRAP, disable_kernels};
pub use file::add_section;
use file::{File, PAGE, segment};
pub(crate) use notes::{LARGEST_WORKGROUP, Notes};
use object::elf::{self, FileHeader64, ProgramHeader64, Rela64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, bytes_of_slice};
use rj_code::DescriptorField::{GroupSegmentSize, KernargSize, PrivateSegmentSize, UsesDynamicStack};
use rj_code::{CodeObject, Error, Kernel, KernelDescriptor, Origin, Result};
use rj_isa::Generation;
use rustc_hash::FxHashMap;

use crate::Outcome;
use crate::assembler::Assembler;
use crate::editor::Edited;
use crate::stream::{ENTRY_ALIGNMENT, Text, pad};

const TEXT: &str = ".text.rewritten";
/// Instruction prefetch runs this far past the last instruction.
const PADDING_DWORDS: usize = 256;
const RELATIVE64: u32 = 13;

pub(crate) struct Linker<'a> {
    pub elf: &'a [u8],
    pub object: &'a CodeObject<'a>,
    pub notes: &'a Notes<'a>,
    pub outcomes: &'a [Outcome],
    /// Each with the place of its outcome.
    pub edits: &'a [(usize, Edited)],
    pub data_size: u32,
    pub is_retargeted: bool,
}

/// By a routine's old address, its new one and its size.
type Moves = FxHashMap<u64, (u64, u64)>;

impl Linker<'_> {
    pub fn link(&self, assembler: &mut Assembler) -> Result<Vec<u8>> {
        let sizes = self.edits.iter().map(|(_, edited)| edited.code.size().next_multiple_of(ENTRY_ALIGNMENT));
        let size = sizes.sum::<usize>() + (1 + self.trapping().len()) * ENTRY_ALIGNMENT + 4 * PADDING_DWORDS;
        let origins = self.edits.iter().map(|(_, edited)| edited.code.origin_count()).sum::<usize>()
            * size_of::<Origin>();
        // With room for the new notes and a tool's records, the file is never copied as it grows.
        let mut bytes = Vec::with_capacity(2 * self.elf.len() + size + origins + (64 << 10));
        bytes.extend_from_slice(self.elf);
        let mut file = File::open(bytes)?;
        let mut segments = FileHeader64::<LE>::parse(self.elf)?.program_headers(LE, self.elf)?.to_vec();
        let tables_address = self.object.image_size()?.next_multiple_of(PAGE);
        let tables = self.add_tables(&mut file, &mut segments, tables_address, assembler);

        let address = (tables_address + tables.p_memsz.get(LE)).next_multiple_of(PAGE);
        let data_address = (address + size as u64).next_multiple_of(PAGE);
        if data_address >= 1 << 31 {
            return Err(Error::TooLarge { what: "the rewritten code", size: data_address, limit: 1 << 31 });
        }
        let mut text = Text {
            address,
            offset: file.append(&[], PAGE) as usize,
            origins: Vec::with_capacity(origins),
            data_links: Vec::new(),
        };
        let mut moves = Moves::default();
        if self.is_retargeted {
            self.make_traps(&mut file, &text, assembler)?;
        }
        for (number, edited) in self.edits {
            let base = text.append(&mut file.bytes, &edited.code, data_address);
            let outcome = &self.outcomes[*number];
            let extents =
                edited.extents.iter().map(|extent| extent.map(|label| base + edited.code.offset_of(label)));
            for (place, [start, end]) in extents.enumerate() {
                moves.entry(outcome.routines[place].address).or_insert((start, end - start));
                if let Some(frame) = edited.frames.get(place) {
                    self.set_descriptor(
                        &mut file,
                        &self.object.kernels[outcome.kernels[place]],
                        frame.grown(),
                        start,
                    );
                }
            }
        }
        let filler = if assembler.target.generation() == Generation::Gfx9 {
            assembler.control("s_nop", 0)
        } else {
            assembler.op("s_code_end", &[], &[])
        };
        pad(&mut file.bytes, filler.expect("every target has it").instruction.words()[0], PADDING_DWORDS);

        if self.is_retargeted {
            self.retire_old_code(&mut file, &mut segments, &mut moves, address);
        }
        redirect(&mut file, &moves)?;
        let code =
            load(file.end_section(TEXT, text.offset as u64, PAGE), address, elf::SHF_EXECINSTR, elf::PF_X);
        let data = file.add_section(data::DATA, &[], PAGE);
        data.sh_type.set(LE, elf::SHT_NOBITS);
        data.sh_size.set(LE, self.data_size.max(16).into());
        let mut data = load(data, data_address, elf::SHF_WRITE, elf::PF_W);
        data.p_filesz.set(LE, 0);
        let last_load = segments
            .iter()
            .rposition(|segment| segment.p_type(LE) == elf::PT_LOAD)
            .map_or(0, |last| last + 1);
        segments.splice(last_load..last_load, [tables, code, data]);
        let (offset, table) = (tables.p_offset.get(LE), bytes_of_slice(&segments));
        file.bytes[offset as usize..][..table.len()].copy_from_slice(table);
        file.header().e_phoff.set(LE, offset);
        file.header().e_phnum.set(LE, segments.len() as u16);

        file.add_section(Origin::SECTION, &text.origins, 4);
        file.add_section(data::LINKS, &data::link_table(&text.data_links), 4);
        Ok(file.finish())
    }

    /// Adds room for the program headers, then the new notes. Gives the segment that holds them.
    fn add_tables(
        &self,
        file: &mut File,
        segments: &mut [ProgramHeader64<LE>],
        address: u64,
        assembler: &Assembler,
    ) -> ProgramHeader64<LE> {
        let frames = self.edits.iter().flat_map(|(number, edited)| {
            self.outcomes[*number]
                .kernels
                .iter()
                .map(|&kernel| self.object.kernels[kernel].name)
                .zip(&edited.frames)
        });
        let headers = vec![0; (segments.len() + 3) * size_of::<ProgramHeader64<LE>>()];
        let start = file.append(&headers, PAGE);
        let relocate = |header: &mut ProgramHeader64<LE>, offset: u64, size: usize| {
            let moved =
                segment(header.p_flags(LE), offset, address + offset - start, size as u64, size as u64);
            *header = ProgramHeader64 { p_type: header.p_type, p_align: header.p_align, ..moved };
        };
        segments
            .iter_mut()
            .filter(|header| header.p_type(LE) == elf::PT_PHDR)
            .for_each(|header| relocate(header, start, headers.len()));
        for (index, bytes) in self.notes.write(&frames.collect(), assembler.target, self.is_retargeted) {
            let offset = file.append(&bytes, 4);
            let section = &mut file.sections[index];
            let holds_it = |header: &&mut ProgramHeader64<LE>| {
                header.p_type(LE) == elf::PT_NOTE && header.p_offset == section.sh_offset
            };
            segments.iter_mut().filter(holds_it).for_each(|header| relocate(header, offset, bytes.len()));
            section.sh_offset.set(LE, offset);
            section.sh_addr.set(LE, address + offset - start);
            section.sh_size.set(LE, bytes.len() as u64);
        }
        let size = file.bytes.len() as u64 - start;
        segment(elf::PF_R, start, address, size, size)
    }

    /// Code for another target must never run, so these kernels, which have no new code, become traps.
    fn trapping(&self) -> Vec<&Kernel<'_>> {
        let mut traps = vec![self.is_retargeted; self.object.kernels.len()];
        let edited = self.edits.iter().flat_map(|(number, _)| &self.outcomes[*number].kernels);
        edited.for_each(|&kernel| traps[kernel] = false);
        self.object.kernels.iter().zip(traps).filter_map(|(kernel, traps)| traps.then_some(kernel)).collect()
    }

    /// Each has its own, so that a report names the right kernel.
    fn make_traps(&self, file: &mut File, text: &Text, assembler: &mut Assembler) -> Result<()> {
        let [trap, end] = [assembler.control("s_trap", ABORT_TRAP), assembler.op("s_endpgm", &[], &[])]
            .map(|op| op.expect("every target has it").instruction.words()[0]);
        for kernel in self.trapping() {
            let entry = text.end(&file.bytes);
            pad(&mut file.bytes, trap, 1);
            pad(&mut file.bytes, end, ENTRY_ALIGNMENT / 4 - 1);
            let mut descriptor = KernelDescriptor::from_bytes(&[0; KernelDescriptor::SIZE]);
            // A loader may yet launch a translation in its place, with the sizes that a program has read here.
            for field in [KernargSize, GroupSegmentSize, PrivateSegmentSize, UsesDynamicStack] {
                descriptor.set(field, kernel.descriptor.get(field, assembler.target).unwrap_or(0));
            }
            self.set_descriptor(file, kernel, descriptor, entry);
        }
        // The target's features are left open, where it has them.
        let features = match assembler.target.generation() {
            Generation::Gfx9 => 0x500,
            _ => 0,
        };
        file.header().e_flags.set(LE, elf::FileFlags(features | u32::from(assembler.target.elf_machine())));
        Ok(())
    }

    /// Leaves the old code as data, which some of it is, and points what still leads there at the trap.
    fn retire_old_code(
        &self,
        file: &mut File,
        segments: &mut [ProgramHeader64<LE>],
        moves: &mut Moves,
        trap: u64,
    ) {
        for section in &mut file.sections {
            section.sh_flags.set(LE, elf::SectionFlags(section.sh_flags.get(LE).0 & !elf::SHF_EXECINSTR.0));
        }
        for segment in segments {
            segment.p_flags.set(LE, elf::ProgramFlags(segment.p_flags.get(LE).0 & !elf::PF_X.0));
        }
        let symbols = self.object.symbols.iter().filter(|symbol| symbol.section.is_some());
        for function in symbols.filter(|symbol| symbol.kind == rj_code::SymbolKind::Function) {
            moves.entry(function.address).or_insert((trap, 8));
        }
    }

    fn set_descriptor(&self, file: &mut File, kernel: &Kernel, mut descriptor: KernelDescriptor, entry: u64) {
        let symbol = &kernel.descriptor_symbol;
        descriptor.set_entry_offset(entry.wrapping_sub(symbol.address) as i64);
        let section = symbol.section.expect("a kernel's descriptor was read from its section");
        let offset =
            file.sections[section].sh_offset.get(LE) + symbol.address - self.object.sections[section].address;
        file.bytes[offset as usize..][..KernelDescriptor::SIZE].copy_from_slice(descriptor.as_bytes());
    }
}

/// Makes a section a loaded one, and gives its segment.
fn load(
    section: &mut SectionHeader64<LE>,
    address: u64,
    flags: elf::SectionFlags,
    access: elf::ProgramFlags,
) -> ProgramHeader64<LE> {
    section.sh_addr.set(LE, address);
    section.sh_flags.set(LE, elf::SHF_ALLOC | flags);
    let size = section.sh_size.get(LE);
    segment(elf::PF_R | access, section.sh_offset.get(LE), address, size, size)
}

/// Points relocations and function symbols at the moved routines, whose section will be the next one added.
fn redirect(file: &mut File, moves: &Moves) -> Result<()> {
    let moved = |address: u64| moves.get(&address).map_or(address, |moved| moved.0);
    let is_function = |symbol: &Sym64<LE>| symbol.st_type() == elf::STT_FUNC;
    let of_type = |file: &File, kinds: &[elf::SectionType]| -> Vec<usize> {
        (0..file.sections.len())
            .filter(|&index| kinds.contains(&file.sections[index].sh_type.get(LE)))
            .collect()
    };
    for index in of_type(file, &[elf::SHT_RELA]) {
        let (link, flags) =
            (file.sections[index].sh_link.get(LE) as usize, file.sections[index].sh_flags.get(LE));
        if flags.0 & elf::SHF_ALLOC.0 == 0 {
            continue;
        }
        let symbols = file.rows::<Sym64<LE>>(link)?.to_vec();
        for row in file.rows::<Rela64<LE>>(index)? {
            let info = row.r_info.get(LE);
            let symbol = symbols.get((info >> 32) as usize).filter(|_| info as u32 != RELATIVE64);
            let old = symbol.map_or(0, |symbol| symbol.st_value.get(LE));
            let new = if symbol.is_some_and(is_function) { moved(old) } else { old };
            row.r_addend
                .set(LE, moved(old.wrapping_add_signed(row.r_addend.get(LE))).wrapping_sub(new) as i64);
        }
    }
    let text = file.sections.len() as u16;
    for index in of_type(file, &[elf::SHT_SYMTAB, elf::SHT_DYNSYM]) {
        for symbol in file.rows::<Sym64<LE>>(index)?.iter_mut().filter(|symbol| is_function(symbol)) {
            if let Some(&(address, size)) = moves.get(&symbol.st_value.get(LE)) {
                symbol.st_value.set(LE, address);
                symbol.st_size.set(LE, size);
                symbol.st_shndx.set(LE, elf::SymbolSection(text));
            }
        }
    }
    Ok(())
}
