//! One AMDGPU ELF file, checked and taken apart.

mod image;
mod parts;

use object::LittleEndian as LE;
use object::elf::{EM_AMDGPU, ET_REL, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

pub use self::parts::{
    Binding, Relocation, RelocationKind, Section, SectionKind, Segment, Symbol, SymbolKind, Visibility,
};
use crate::{Error, KernelDescriptor, Metadata, Result, TargetId};

type Header = FileHeader64<LE>;

const OSABI_AMDHSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;

pub(crate) fn header(data: &[u8]) -> Result<&Header> {
    match data {
        [0x7f, b'E', b'L', b'F', 2, 1, ..] | [0x7f, b'E', b'L', b'F'] | [0x7f, b'E', b'L', b'F', 2] => {
            Ok(Header::parse(data)?)
        }
        _ => Err(Error::foreign(data)),
    }
}

pub(crate) fn is_amdgpu(header: &Header) -> bool {
    header.e_machine(LE) == EM_AMDGPU
}

fn version(header: &Header) -> u32 {
    u32::from(header.e_ident().abi_version) + 2
}

pub(crate) fn target_id(header: &Header) -> TargetId {
    TargetId::from_elf_flags(header.e_flags(LE).0, version(header))
}

/// A code object. Addresses are those in the file, before it is loaded anywhere.
pub struct CodeObject<'a> {
    pub target_id: TargetId,
    /// The code object version, 3 or more.
    pub version: u32,
    /// False for a relocatable object, where every section starts at address 0.
    pub is_linked: bool,
    /// Indexed as in the file.
    pub sections: Vec<Section<'a>>,
    pub segments: Vec<Segment<'a>>,
    /// The named symbols of the fullest table, ordered by section and address.
    pub symbols: Vec<Symbol<'a>>,
    /// What a loader must patch, ordered by address.
    pub relocations: Vec<Relocation<'a>>,
    /// Ordered by descriptor.
    pub kernels: Vec<Kernel<'a>>,
    metadata_notes: Vec<&'a [u8]>,
}

/// A function with a kernel descriptor.
#[derive(Clone, Debug)]
pub struct Kernel<'a> {
    /// The descriptor's symbol without its `.kd`.
    pub name: &'a str,
    pub descriptor: KernelDescriptor,
    pub descriptor_symbol: Symbol<'a>,
    /// The index of the section that holds the code.
    pub section: usize,
    pub entry: u64,
}

impl<'a> CodeObject<'a> {
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let header = header(data)?;
        if !is_amdgpu(header) {
            return Err(Error::Unsupported(format!("ELF machine {} as GPU code", header.e_machine(LE).0)));
        }
        let os_abi = header.e_ident().os_abi.0;
        if os_abi != OSABI_AMDHSA {
            return Err(Error::Unsupported(format!("a code object for OS ABI {os_abi}, not amdhsa,")));
        }
        let version = version(header);
        if version < 3 {
            return Err(Error::Unsupported(format!("code object version {version}")));
        }
        let table = header.sections(LE, data)?;
        if table.is_empty() {
            return Err(Error::Unsupported("a code object without section headers".into()));
        }
        // Otherwise a small file could have its bytes read as many thousands of tables.
        let sizes = table.iter().filter_map(|section| Some(section.data(LE, data).ok()?.len() as u64));
        if sizes.sum::<u64>() > data.len() as u64 {
            return Err(Error::Elf("its sections overlap".into()));
        }
        let mut metadata_notes = Vec::new();
        for section in table.iter() {
            let Some(mut notes) = section.notes(LE, data)? else { continue };
            while let Some(note) = notes.next()? {
                if note.name() == b"AMDGPU" && note.n_type(LE).0 == NT_AMDGPU_METADATA {
                    metadata_notes.push(note.desc());
                }
            }
        }
        let loadable =
            header.program_headers(LE, data)?.iter().filter(|p| p.p_type(LE) == object::elf::PT_LOAD);
        let mut object = Self {
            target_id: target_id(header),
            version,
            is_linked: header.e_type(LE) != ET_REL,
            sections: table
                .iter()
                .map(|section| Section::read(section, &table, data))
                .collect::<Result<_>>()?,
            segments: loadable.map(|segment| Segment::read(segment, data)).collect::<Result<_>>()?,
            symbols: Symbol::read_all(&table, data)?,
            relocations: Relocation::read_all(&table, data)?,
            kernels: Vec::new(),
            metadata_notes,
        };
        object.kernels = object.find_kernels()?;
        Ok(object)
    }

    fn find_kernels(&self) -> Result<Vec<Kernel<'a>>> {
        let mut kernels = Vec::new();
        for symbol in self.symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Object) {
            let Some(name) = symbol.name.strip_suffix(".kd") else { continue };
            let corrupt =
                |what| Error::Elf(format!("the {what} of kernel `{name}` lies outside its section"));
            let descriptor = symbol
                .section
                .and_then(|index| self.sections[index].bytes_from(symbol.address)?.first_chunk())
                .map(KernelDescriptor::from_bytes)
                .ok_or_else(|| corrupt("descriptor"))?;
            let (section, entry) = if self.is_linked {
                let entry = symbol.address.wrapping_add_signed(descriptor.entry_offset());
                self.section_at(entry).map(|section| (section, entry))
            } else {
                self.symbol(name).and_then(|function| Some((function.section?, function.address)))
            }
            .filter(|&(section, _)| self.sections[section].is_executable)
            .ok_or_else(|| corrupt("code"))?;
            kernels.push(Kernel { name, descriptor, descriptor_symbol: *symbol, section, entry });
        }
        Ok(kernels)
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol<'a>> {
        self.symbols.iter().find(|symbol| symbol.name == name)
    }

    /// The symbols of the section with this index, by address.
    pub fn symbols_in(&self, section: usize) -> &[Symbol<'a>] {
        let first = self.symbols.partition_point(|symbol| symbol.section < Some(section));
        &self.symbols[first..self.symbols.partition_point(|symbol| symbol.section <= Some(section))]
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// The index of the loaded section that holds `address`.
    pub fn section_at(&self, address: u64) -> Option<usize> {
        self.sections.iter().position(|section| section.is_loaded && section.addresses().contains(&address))
    }

    /// The addresses of the function that starts at `entry`. One with no size ends where the next starts.
    pub fn function_extent(&self, section: usize, entry: u64) -> std::ops::Range<u64> {
        let symbols = self.symbols_in(section);
        let mut ends =
            symbols[symbols.partition_point(|symbol| symbol.address < entry)..]
                .iter()
                .filter(|symbol| symbol.kind == SymbolKind::Function)
                .map(|symbol| {
                    if symbol.address == entry { entry.saturating_add(symbol.size) } else { symbol.address }
                });
        let section_end = self.sections[section].addresses().end;
        entry..ends.find(|&end| end > entry).map_or(section_end, |end| end.min(section_end)).max(entry)
    }

    /// Decodes the metadata, which hand-written code may lack.
    pub fn metadata(&self) -> Result<Option<Metadata>> {
        Metadata::from_notes(&self.metadata_notes)
    }
}
