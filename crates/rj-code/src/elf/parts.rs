//! The rows of an ELF file's tables, with their ranges checked.

use std::ops::Range;

use object::elf::{self, ProgramHeader64, SectionHeader64};
use object::read::elf::{ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, SymbolIndex};

use super::Header;
use crate::{Error, Result};

type SectionTable<'a> = object::read::elf::SectionTable<'a, Header>;
type SymbolTable<'a> = object::read::elf::SymbolTable<'a, Header>;

fn name(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains(char::is_control));
    text.ok_or_else(|| Error::Elf("the name of a symbol or section is not text".into()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionKind {
    /// Code or data.
    Bytes,
    /// Zeros that the file does not hold.
    Zeros,
    InitArray,
    FiniArray,
    /// Notes, symbols, relocations and the like.
    Table,
}

#[derive(Clone, Debug)]
pub struct Section<'a> {
    pub name: &'a str,
    pub kind: SectionKind,
    pub address: u64,
    pub size: u64,
    /// A power of two.
    pub alignment: u64,
    pub is_loaded: bool,
    pub is_writable: bool,
    pub is_executable: bool,
    /// Empty for [`SectionKind::Zeros`].
    pub bytes: &'a [u8],
}

impl<'a> Section<'a> {
    pub(super) fn read(
        header: &SectionHeader64<LE>,
        table: &SectionTable<'a>,
        data: &'a [u8],
    ) -> Result<Self> {
        let name = name(table.section_name(LE, header)?)?;
        let has = |flag: elf::SectionFlags| header.sh_flags(LE).0 & flag.0 != 0;
        let (address, size, alignment) =
            (header.sh_addr(LE), header.sh_size(LE), header.sh_addralign(LE).max(1));
        if address.checked_add(size).is_none_or(|end| end > i64::MAX as u64) || !alignment.is_power_of_two() {
            return Err(Error::Elf(format!("section `{name}` has an impossible address, size or alignment")));
        }
        let kind = match header.sh_type(LE) {
            elf::SHT_PROGBITS => SectionKind::Bytes,
            elf::SHT_NOBITS => SectionKind::Zeros,
            elf::SHT_INIT_ARRAY => SectionKind::InitArray,
            elf::SHT_FINI_ARRAY => SectionKind::FiniArray,
            _ => SectionKind::Table,
        };
        Ok(Self {
            name,
            kind,
            address,
            size,
            alignment,
            is_loaded: has(elf::SHF_ALLOC),
            is_writable: has(elf::SHF_WRITE),
            is_executable: has(elf::SHF_EXECINSTR) && kind == SectionKind::Bytes,
            bytes: header.data(LE, data)?,
        })
    }

    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.size
    }

    /// The bytes from `address` to the end of the section.
    pub fn bytes_from(&self, address: u64) -> Option<&'a [u8]> {
        self.bytes.get(address.checked_sub(self.address)? as usize..)
    }
}

/// A loadable segment: `bytes`, then zeros up to its end.
#[derive(Clone, Debug)]
pub struct Segment<'a> {
    pub addresses: Range<u64>,
    pub is_writable: bool,
    pub is_executable: bool,
    pub bytes: &'a [u8],
}

impl<'a> Segment<'a> {
    pub(super) fn read(header: &ProgramHeader64<LE>, data: &'a [u8]) -> Result<Self> {
        let corrupt = || Error::Elf("a segment lies outside the file or the address space".into());
        let bytes = header.data(LE, data).map_err(|()| corrupt())?;
        let (start, size) = (header.p_vaddr(LE), header.p_memsz(LE));
        let end = start.checked_add(size).filter(|_| size >= bytes.len() as u64).ok_or_else(corrupt)?;
        let has = |flag: elf::ProgramFlags| header.p_flags(LE).0 & flag.0 != 0;
        Ok(Self { addresses: start..end, is_writable: has(elf::PF_W), is_executable: has(elf::PF_X), bytes })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Function,
    Object,
    Label,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Local,
    Global,
    Weak,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Default,
    Hidden,
    Protected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    pub name: &'a str,
    pub kind: SymbolKind,
    pub binding: Binding,
    pub visibility: Visibility,
    /// The index of its section. Constants and undefined symbols have none.
    pub section: Option<usize>,
    pub is_defined: bool,
    pub address: u64,
    pub size: u64,
}

impl<'a> Symbol<'a> {
    fn read(table: &SymbolTable<'a>, index: SymbolIndex, section_count: usize) -> Result<Self> {
        let symbol = table.symbol(index)?;
        let name = name(table.symbol_name(LE, symbol)?)?;
        let section = table.symbol_section(LE, symbol, index)?.map(|index| index.0);
        if section.is_some_and(|index| index >= section_count) {
            return Err(Error::Elf(format!("the section of symbol `{name}` does not exist")));
        }
        Ok(Self {
            name,
            kind: match symbol.st_type() {
                elf::STT_FUNC => SymbolKind::Function,
                elf::STT_OBJECT => SymbolKind::Object,
                _ => SymbolKind::Label,
            },
            binding: match symbol.st_bind() {
                elf::STB_LOCAL => Binding::Local,
                elf::STB_WEAK => Binding::Weak,
                _ => Binding::Global,
            },
            visibility: match symbol.st_visibility() {
                elf::STV_DEFAULT => Visibility::Default,
                elf::STV_PROTECTED => Visibility::Protected,
                _ => Visibility::Hidden,
            },
            section,
            is_defined: !symbol.is_undefined(LE),
            address: symbol.st_value(LE),
            size: symbol.st_size(LE),
        })
    }

    pub(super) fn read_all(sections: &SectionTable<'a>, data: &'a [u8]) -> Result<Vec<Self>> {
        let mut table = sections.symbols(LE, data, elf::SHT_SYMTAB)?;
        if table.is_empty() {
            table = sections.symbols(LE, data, elf::SHT_DYNSYM)?;
        }
        let read = |index| Self::read(&table, SymbolIndex(index), sections.len());
        let mut symbols = (1..table.len()).map(read).collect::<Result<Vec<_>>>()?;
        symbols.retain(|symbol| !symbol.name.is_empty());
        symbols.sort_by_key(|symbol| (symbol.section, symbol.address));
        Ok(symbols)
    }
}

/// What a relocation stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// The low half of symbol plus addend.
    Low32,
    High32,
    Absolute32,
    Absolute64,
    /// The load address plus the addend.
    Relative64,
    Other(u32),
}

#[derive(Clone, Debug)]
pub struct Relocation<'a> {
    pub address: u64,
    pub kind: RelocationKind,
    pub symbol: Option<Symbol<'a>>,
    pub addend: i64,
}

impl<'a> Relocation<'a> {
    /// Reads the dynamic relocations. Static ones, which `--emit-relocs` keeps, are already applied.
    pub(super) fn read_all(sections: &SectionTable<'a>, data: &'a [u8]) -> Result<Vec<Self>> {
        let mut relocations = Vec::new();
        for section in sections.iter().filter(|section| section.sh_flags(LE).0 & elf::SHF_ALLOC.0 != 0) {
            if [elf::SHT_REL, elf::SHT_RELR].contains(&section.sh_type(LE)) {
                return Err(Error::Unsupported("a dynamic relocation table without addends".into()));
            }
            let Some((rows, link)) = section.rela(LE, data)? else { continue };
            let symbols = sections.symbol_table_by_index(LE, data, link)?;
            for row in rows {
                let info = row.r_info.get(LE);
                let kind = match info as u32 {
                    0 => continue,
                    1 => RelocationKind::Low32,
                    2 => RelocationKind::High32,
                    3 => RelocationKind::Absolute64,
                    6 => RelocationKind::Absolute32,
                    13 => RelocationKind::Relative64,
                    other => RelocationKind::Other(other),
                };
                let index = SymbolIndex((info >> 32) as usize);
                let symbol =
                    (index.0 != 0).then(|| Symbol::read(&symbols, index, sections.len())).transpose()?;
                relocations.push(Self {
                    address: row.r_offset.get(LE),
                    kind,
                    symbol,
                    addend: row.r_addend.get(LE),
                });
            }
        }
        relocations.sort_by_key(|relocation| relocation.address);
        Ok(relocations)
    }
}
