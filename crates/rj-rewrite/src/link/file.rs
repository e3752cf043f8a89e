//! An ELF file that grows at its end. What it already holds stays where it is.

use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, Pod, U32, U64, bytes_of_slice, from_bytes_mut, slice_from_all_bytes_mut};
use rj_code::{Error, Result};

pub(super) const PAGE: u64 = 4096;

pub(super) struct File {
    pub bytes: Vec<u8>,
    pub sections: Vec<SectionHeader64<LE>>,
    names: Vec<u8>,
    names_index: usize,
}

pub(super) fn corrupt() -> Error {
    Error::Elf("a table does not hold whole rows".into())
}

impl File {
    pub fn open(bytes: Vec<u8>) -> Result<Self> {
        let header = FileHeader64::<LE>::parse(&bytes[..])?;
        let sections = header.section_headers(LE, &bytes[..])?.to_vec();
        let names_index = header.section_strings_index(LE, &bytes[..])?.0;
        let names = sections.get(names_index).ok_or_else(corrupt)?.data(LE, &bytes[..])?.to_vec();
        if sections.len() >= 0xfe00 {
            return Err(Error::Unsupported(format!("a file with {} sections", sections.len())));
        }
        Ok(Self { bytes, sections, names, names_index })
    }

    pub fn header(&mut self) -> &mut FileHeader64<LE> {
        from_bytes_mut(&mut self.bytes).expect("it was parsed").0
    }

    /// The rows of a section, to be changed in place.
    pub fn rows<T: Pod>(&mut self, section: usize) -> Result<&mut [T]> {
        let (offset, size) = self.sections[section].file_range(LE).ok_or_else(corrupt)?;
        let bytes = self.bytes.get_mut(offset as usize..).and_then(|bytes| bytes.get_mut(..size as usize));
        slice_from_all_bytes_mut(bytes.ok_or_else(corrupt)?).map_err(|()| corrupt())
    }

    /// Gives the offset of the bytes in the file.
    pub fn append(&mut self, bytes: &[u8], alignment: u64) -> u64 {
        let offset = (self.bytes.len() as u64).next_multiple_of(alignment);
        self.bytes.resize(offset as usize, 0);
        self.bytes.extend_from_slice(bytes);
        offset
    }

    /// Adds a section that is not loaded, and gives its header.
    pub fn add_section(&mut self, name: &str, bytes: &[u8], alignment: u64) -> &mut SectionHeader64<LE> {
        let offset = self.append(bytes, alignment);
        self.end_section(name, offset, alignment)
    }

    /// Likewise, of all the bytes from `offset` on.
    pub fn end_section(&mut self, name: &str, offset: u64, alignment: u64) -> &mut SectionHeader64<LE> {
        let header = SectionHeader64 {
            sh_name: U32::new(LE, self.names.len() as u32),
            sh_type: U32::new(LE, elf::SHT_PROGBITS),
            sh_offset: U64::new(LE, offset),
            sh_size: U64::new(LE, self.bytes.len() as u64 - offset),
            sh_addralign: U64::new(LE, alignment),
            ..self.sections[0]
        };
        self.names.extend(name.bytes().chain([0]));
        self.sections.push(header);
        self.sections.last_mut().expect("it was just added")
    }

    /// Writes the section headers last: the runtime takes their end for the file's.
    pub fn finish(mut self) -> Vec<u8> {
        let (names, mut sections) = (std::mem::take(&mut self.names), std::mem::take(&mut self.sections));
        sections[self.names_index].sh_offset.set(LE, self.append(&names, 1));
        sections[self.names_index].sh_size.set(LE, names.len() as u64);
        let offset = self.append(bytes_of_slice(&sections), 8);
        let header = self.header();
        header.e_shoff.set(LE, offset);
        header.e_shnum.set(LE, sections.len() as u16);
        self.bytes
    }
}

pub(super) fn segment(
    flags: elf::ProgramFlags,
    offset: u64,
    address: u64,
    file_size: u64,
    size: u64,
) -> ProgramHeader64<LE> {
    let [p_offset, p_vaddr, p_filesz, p_memsz, p_align] =
        [offset, address, file_size, size, PAGE].map(|value| U64::new(LE, value));
    ProgramHeader64 {
        p_type: U32::new(LE, elf::PT_LOAD),
        p_flags: U32::new(LE, flags),
        p_offset,
        p_vaddr,
        p_paddr: p_vaddr,
        p_filesz,
        p_memsz,
        p_align,
    }
}

/// Adds a section that is not loaded, for a tool's own records.
pub fn add_section(elf: Vec<u8>, name: &str, bytes: &[u8]) -> Result<Vec<u8>> {
    let mut file = File::open(elf)?;
    file.add_section(name, bytes, 1);
    Ok(file.finish())
}
