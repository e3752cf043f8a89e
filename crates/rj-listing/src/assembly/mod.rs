//! Turns a code object into source that assembles to the same bytes, and that survives editing.
//!
//! The first pass decodes the code and asks [`labels::Labels`] for a name for every address that
//! something refers to. The second writes each section, with those names in place of the numbers.

mod code;
mod data;
mod descriptor;
mod labels;
mod metadata;
mod spelling;
mod writer;

use rj_code::{CodeObject, Section, SectionKind, TargetId};

use self::code::Code;
use self::data::Data;
use self::labels::Labels;
use self::writer::{Writer, line, quoted};
use crate::{Error, Result};

const PAGE_BYTES: u64 = 4096;

/// Assembly source for clang.
pub struct Assembly {
    pub text: String,
    pub target_id: TargetId,
    /// The code object version to assemble for.
    pub version: u32,
    /// What someone who edits the text should know.
    pub warnings: Vec<String>,
}

impl Assembly {
    /// Decodes `object` as code for `target_id`, which is normally its own.
    pub fn new(object: &CodeObject, target_id: TargetId) -> Result<Self> {
        let target = target_id.target().ok_or_else(|| Error::NoDecoder(vec![target_id.clone()]))?;
        object.image_size()?;
        let metadata = object.metadata()?;
        let mut warnings = Vec::new();
        let version = object.version.max(4);
        if version != object.version {
            warnings
                .push(format!("clang no longer writes version {}; the output asks for 4", object.version));
        }

        let mut labels = Labels::new(object, &mut warnings);
        let mut sections: Vec<_> =
            object.sections.iter().enumerate().filter(|(_, section)| is_kept(section)).collect();
        sections.sort_by_key(|(_, section)| section.address);
        let data = Data::new(object, target, &mut labels)?;
        let code: Vec<_> = (sections.iter().filter(|(_, section)| section.is_executable))
            .map(|&(index, section)| {
                (index, section, Code::new(object, index, target, &mut labels, &mut warnings))
            })
            .collect();

        let mut out = Writer::default();
        line!(out, ".amdgcn_target \"amdgcn-amd-amdhsa--{target_id}\"");
        line!(out, ".amdhsa_code_object_version {version}");
        labels.declare_imports(&mut out);
        // Code comes first, because a descriptor's symbol copies the binding that its kernel has by then.
        for (index, section, code) in code {
            open(&mut out, section);
            labels.begin_section(index, &mut out);
            code.write(&data, &mut out);
        }
        keep_page_offset(&mut out, object);
        for &(index, section) in sections.iter().filter(|(_, section)| !section.is_executable) {
            open(&mut out, section);
            labels.begin_section(index, &mut out);
            data.write(section, section.addresses(), &mut out);
            out.marks_before(u64::MAX, section.addresses().end);
        }
        if let Some(metadata) = metadata {
            metadata::write(&mut out, metadata.document, &target_id);
        }
        Ok(Self { text: out.text, target_id, version, warnings })
    }
}

/// The linker makes the others again, apart from debug information, which edits would make wrong.
fn is_kept(section: &Section) -> bool {
    section.is_loaded
        && section.kind != SectionKind::Table
        && ![".got", ".relro_padding"].contains(&section.name)
}

/// Unwinding tables describe the code as it was. Zeros take their place, to keep the layout.
fn is_blanked(section: &Section) -> bool {
    section.name.starts_with(".eh_frame")
}

fn open(out: &mut Writer, section: &Section) {
    out.text.push('\n');
    let flags = [("a", true), ("w", section.is_writable), ("x", section.is_executable)];
    let flags: String = flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect();
    let kind = match section.kind {
        SectionKind::Zeros => "nobits",
        SectionKind::InitArray => "init_array",
        SectionKind::FiniArray => "fini_array",
        SectionKind::Bytes | SectionKind::Table => "progbits",
    };
    match section.name {
        ".text" | ".rodata" | ".data" => line!(out, "{}", section.name),
        name if is_blanked(section) => {
            line!(out, ".section {}, \"a\", @progbits", quoted(&format!(".padding{name}")))
        }
        name => line!(out, ".section {}, \"{flags}\", @{kind}", quoted(name)),
    }
    line!(out, ".p2align {}", section.alignment.ilog2());
}

/// Descriptors and pc-relative literals hold distances between sections. The linker derives those from
/// where in its page the first section starts, after tables whose size depends on the linker's version.
fn keep_page_offset(out: &mut Writer, object: &CodeObject) {
    let Some(first) =
        object.sections.iter().filter(|section| is_kept(section)).map(|section| section.address).min()
    else {
        return;
    };
    out.text
        .push_str("\n; Keeps the distances between sections as they were. Edited code does not need it.\n");
    line!(out, ".section .padding, \"a\", @progbits");
    line!(out, ".p2align {}", PAGE_BYTES.ilog2());
    line!(out, ".zero {}", (first + PAGE_BYTES - 1) % PAGE_BYTES + 1);
}
