//! Names for addresses: the file's own symbols where they will do, and new labels elsewhere.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rj_code::{Binding, CodeObject, RelocationKind, Symbol, SymbolKind, Visibility};

use super::is_kept;
use super::writer::{Mark, Writer, line, quoted};

/// How far outside a section an address may lie and still count as an offset from it.
const REACH: u64 = 1 << 16;

pub(super) struct Labels<'a> {
    object: &'a CodeObject<'a>,
    /// By section, then by address.
    marks: BTreeMap<usize, BTreeSet<(u64, Mark)>>,
    /// A name that the linker binds within the file, by section and address.
    bound: HashMap<(usize, u64), String>,
    /// Every name that is defined, with its address.
    taken: HashMap<String, u64>,
}

impl<'a> Labels<'a> {
    pub fn new(object: &'a CodeObject<'a>, warnings: &mut Vec<String>) -> Self {
        let mut labels =
            Self { object, marks: BTreeMap::new(), bound: HashMap::new(), taken: HashMap::new() };
        let descriptors: HashSet<_> =
            object.kernels.iter().map(|kernel| kernel.descriptor_symbol.name).collect();
        let mut symbols: Vec<_> =
            object.symbols.iter().filter(|symbol| !descriptors.contains(symbol.name)).collect();
        // Local symbols can share a name, so the others choose first.
        symbols.sort_by_key(|symbol| symbol.binding == Binding::Local);
        for symbol in symbols {
            if !symbol.is_defined && symbol.binding == Binding::Global {
                warnings.push(format!(
                    "`{}` is undefined, and is declared weak so that clang links",
                    symbol.name
                ));
            }
            labels.define(symbol);
        }
        for kernel in &object.kernels {
            if !labels.taken.contains_key(kernel.name) {
                let (name, section, address) = (kernel.name, Some(kernel.section), kernel.entry);
                let (kind, visibility) = (SymbolKind::Function, Visibility::Protected);
                labels.define(&Symbol {
                    name,
                    kind,
                    visibility,
                    section,
                    address,
                    size: 0,
                    ..kernel.descriptor_symbol
                });
            }
        }
        labels
    }

    fn define(&mut self, symbol: &Symbol) {
        let Some(index) = symbol.section.filter(|&index| is_kept(&self.object.sections[index])) else {
            return;
        };
        let addresses = self.object.sections[index].addresses();
        let end = symbol.address.saturating_add(symbol.size);
        let is_sized_code = symbol.kind == SymbolKind::Function && symbol.size > 0 && end <= addresses.end;
        let name = self.claim(symbol.name, symbol.address);
        let mut declaration = declaration(symbol, &name);
        if is_sized_code {
            self.mark(index, end, Mark::End(name.clone()));
        } else if symbol.size > 0 {
            declaration += &format!("\t.size {name}, {}\n", symbol.size);
        }
        // Another file could override the rest, so the linker refuses pc-relative references to them.
        if symbol.binding == Binding::Local || symbol.visibility != Visibility::Default {
            self.bound.entry((index, symbol.address)).or_insert_with(|| name.clone());
        }
        self.mark(index, symbol.address, Mark::Label { declaration, name });
    }

    /// `wanted`, or a variant of it that is still free.
    pub fn claim(&mut self, wanted: &str, address: u64) -> String {
        let mut name = wanted.to_owned();
        while self.taken.contains_key(&name) {
            name = format!("{name}.{}", self.taken.len());
        }
        self.taken.insert(name.clone(), address);
        quoted(&name).into_owned()
    }

    pub fn mark(&mut self, section: usize, address: u64, mark: Mark) {
        self.marks.entry(section).or_default().insert((address, mark));
    }

    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.taken.get(name).copied()
    }

    /// The name of an address of a section, or of its end.
    pub fn name_in(&mut self, section: usize, address: u64) -> String {
        if !self.bound.contains_key(&(section, address)) {
            let name = self.claim(&format!(".L{address:x}"), address);
            self.mark(section, address, Mark::Label { declaration: String::new(), name: name.clone() });
            self.bound.insert((section, address), name);
        }
        self.bound[&(section, address)].clone()
    }

    /// Any address as a name and an offset. Compilers fold indices into addresses, which may leave a section.
    pub fn name(&mut self, address: u64) -> Option<(String, i64)> {
        let sections = self.object.sections.iter().enumerate().filter(|(_, section)| is_kept(section));
        let nearest = sections.map(|(index, section)| {
            let inside = address.clamp(section.address, section.addresses().end);
            (address.abs_diff(inside), !section.addresses().contains(&address), index, inside)
        });
        let (_, _, index, inside) = nearest.min().filter(|nearest| nearest.0 <= REACH)?;
        Some((self.name_in(index, inside), address.wrapping_sub(inside) as i64))
    }

    /// If `address` is a slot of the global offset table, the symbol whose address it holds.
    pub fn got_symbol(&mut self, address: u64) -> Option<String> {
        self.object.section(".got").filter(|got| got.addresses().contains(&address))?;
        let relocations = &self.object.relocations;
        let slot = &relocations[relocations.binary_search_by_key(&address, |slot| slot.address).ok()?];
        match (slot.kind, slot.symbol) {
            (RelocationKind::Absolute64, Some(symbol)) => Some(quoted(symbol.name).into_owned()),
            (RelocationKind::Relative64, _) => Some(self.name(slot.addend as u64)?.0),
            _ => None,
        }
    }

    /// Declares the symbols that lie in no section, and those of the global offset table. The linker
    /// orders that table by each symbol's first mention.
    pub fn declare_imports(&self, out: &mut Writer) {
        let got = self.object.section(".got").map_or(0..0, |got| got.addresses());
        let slots = self.object.relocations.iter().filter(|slot| got.contains(&slot.address));
        let outside = self.object.symbols.iter().filter(|symbol| symbol.section.is_none());
        for symbol in slots.filter_map(|slot| slot.symbol.as_ref()).chain(outside) {
            let name = quoted(symbol.name);
            match symbol.binding {
                Binding::Local => continue,
                Binding::Global if symbol.is_defined => line!(out, ".globl {name}"),
                _ => line!(out, ".weak {name}"),
            }
            if symbol.is_defined && symbol.section.is_none() {
                line!(out, ".set {name}, {:#x}", symbol.address);
            }
        }
    }

    /// Hands a section's marks to the writer.
    pub fn begin_section(&mut self, index: usize, out: &mut Writer) {
        out.marks = self.marks.remove(&index).unwrap_or_default().into_iter().collect();
    }
}

/// The lines that give `name` the binding, visibility and type of `symbol`.
pub(super) fn declaration(symbol: &Symbol, name: &str) -> String {
    let mut out = Writer::default();
    if symbol.kind != SymbolKind::Label {
        out.text.push('\n');
    }
    let demangled = rj_code::demangle(symbol.name);
    if demangled != symbol.name {
        out.text += &format!("; {demangled}\n");
    }
    match symbol.binding {
        Binding::Local => {}
        Binding::Global => line!(out, ".globl {name}"),
        Binding::Weak => line!(out, ".weak {name}"),
    }
    match symbol.visibility {
        Visibility::Default => {}
        Visibility::Hidden => line!(out, ".hidden {name}"),
        Visibility::Protected => line!(out, ".protected {name}"),
    }
    match symbol.kind {
        SymbolKind::Label => {}
        SymbolKind::Function => line!(out, ".type {name}, @function"),
        SymbolKind::Object => line!(out, ".type {name}, @object"),
    }
    out.text
}

/// `name` plus `offset`, as an expression.
pub(super) fn offset_from(name: &str, offset: i64) -> String {
    if offset == 0 { name.to_owned() } else { format!("{name}{offset:+}") }
}
