//! Puts a failure into words.

use std::fmt::Write;

use rj_code::{CodeLocation, CodeObject, KernelDescriptor, SourceFrame, Untranslatable};
use rj_exec::{Fault, FaultKind, Violation};

use crate::memory::Landmark;
use crate::{Cause, Failure, Gpu, Launch};

/// The runtime carves buffers smaller than this out of blocks of this size.
const RUNTIME_BLOCK: u64 = 2 << 20;

const CALLERS_SHOWN: usize = 8;

/// What was running.
pub(crate) enum Site<'a> {
    Kernel(&'a Launch),
    /// Such as "a copy of 16 bytes".
    Other(String),
}

impl Gpu {
    pub(crate) fn report(&self, cause: Cause, site: Site) -> Box<Failure> {
        let mut lines = vec![cause.to_string()];
        let address = cause.page_fault().filter(|_| !matches!(cause, Cause::HostMemoryLost { .. }));
        let landmark = address.and_then(|address| self.memory().landmark(address));
        if let Some(words) = address.and_then(|address| whereabouts(address, landmark.as_ref())) {
            let _ = write!(lines[0], " ({words})");
        }
        match (site, &cause) {
            (Site::Kernel(launch), Cause::Wave(fault)) => {
                if let Some(refusal) = self.late_refusal(fault) {
                    lines[0] = refusal;
                }
                self.describe_wave(launch, fault, &mut lines);
                if let FaultKind::Strict(violation) = &fault.kind {
                    self.describe_violation(launch, violation, &mut lines);
                }
            }
            (Site::Kernel(launch), _) => lines.push(format!("in {}", self.kernel_name(launch))),
            (Site::Other(what), _) => lines.push(format!("in {what}")),
        }
        if let Some(Landmark::Near(block) | Landmark::Freed(block)) = landmark
            && block.end - block.start == RUNTIME_BLOCK
            && self.memory().driver.is_some()
        {
            lines.push(
                "note: the runtime packs small buffers into blocks of this size; \
                 HSA_DISABLE_FRAGMENT_ALLOCATOR=1 gives each its own pages"
                    .into(),
            );
        }
        Box::new(Failure { cause, report: lines.join("\n  ") })
    }

    /// Why translated code has trapped, if the guest's would not have.
    fn late_refusal(&self, fault: &Fault) -> Option<String> {
        let FaultKind::Trap { id } = fault.kind else { return None };
        let (reason, code) = (Untranslatable::of_trap(id)?.reason(), self.code_at(fault.pc)?);
        let object = CodeObject::parse(&code.elf).ok()?;
        let (instruction, address) = object.guest_instruction(fault.pc.wrapping_sub(code.base))?;
        Some(format!("`{instruction}` at {address:#x} has no translation for this run: {reason}"))
    }

    fn describe_wave(&self, launch: &Launch, fault: &Fault, lines: &mut Vec<String>) {
        let location = self.locate(fault.pc);
        let mut line = format!("in {}", self.place(launch, fault.pc, location.as_ref()));
        let [x, y, z] = fault.workgroup;
        let _ = write!(line, ", workgroup ({x},{y},{z}), wave {}", fault.wave);
        if let Some(lane) = fault.lane {
            let _ = write!(line, ", lane {lane}");
        }
        if let Some(instruction) = &fault.instruction {
            let _ = write!(line, ": {instruction}");
        }
        lines.push(line);
        let Some(CodeLocation { frames, function: Some(_) }) = location else { return };
        describe_source(&frames, "at", !fault.callers.is_empty(), lines);
        for &caller in fault.callers.iter().take(CALLERS_SHOWN) {
            describe_source(
                &self.locate(caller).map_or(Vec::new(), |at| at.frames),
                "called at",
                true,
                lines,
            );
        }
        if frames.is_empty() {
            lines.push("note: compile with -g to see the source line".into());
        } else if fault.callers.len() > CALLERS_SHOWN {
            lines.push(format!("and {} more calls", fault.callers.len() - CALLERS_SHOWN));
        }
    }

    /// An instruction's function and offset.
    fn place(&self, launch: &Launch, pc: u64, location: Option<&CodeLocation>) -> String {
        let kernel = self.kernel_name(launch);
        match location.and_then(|location| location.function.as_ref()) {
            Some((function, offset)) if *function == kernel => format!("{kernel} +{offset:#x}"),
            Some((function, offset)) => format!("{function} +{offset:#x}, called from {kernel}"),
            None => match self.entry(launch).and_then(|entry| pc.checked_sub(entry)) {
                Some(offset @ ..0x100_0000) => format!("{kernel} +{offset:#x}"),
                _ => format!("{kernel} at pc {pc:#x}"),
            },
        }
    }

    fn describe_violation(&self, launch: &Launch, violation: &Violation, lines: &mut Vec<String>) {
        if let Some((pc, instruction)) = &violation.earlier {
            let location = self.locate(*pc);
            lines.push(format!("after {}: {instruction}", self.place(launch, *pc, location.as_ref())));
            describe_source(&location.map_or(Vec::new(), |location| location.frames), "at", false, lines);
        }
        lines.push(format!("note: `--strict-except {}` leaves this check out", violation.check));
    }

    fn entry(&self, launch: &Launch) -> Option<u64> {
        if launch.registers.is_some() {
            return Some(launch.kernel_object);
        }
        let descriptor = KernelDescriptor::from_bytes(&self.memory().read(launch.kernel_object).ok()?);
        Some(launch.kernel_object.wrapping_add_signed(descriptor.entry_offset()))
    }

    pub(crate) fn kernel_name(&self, launch: &Launch) -> String {
        let entry = self.entry(launch);
        match entry.and_then(|entry| self.locate(entry)?.function) {
            Some((name, _)) => name,
            None => format!("the kernel at {:#x}", entry.unwrap_or(launch.kernel_object)),
        }
    }

    fn locate(&self, pc: u64) -> Option<CodeLocation> {
        let code = self.code_at(pc)?;
        Some(CodeObject::parse(&code.elf).ok()?.locate(pc.wrapping_sub(code.base)))
    }
}

/// A line for one instruction's place in the source, and one for each function that it was inlined into.
fn describe_source(frames: &[SourceFrame], lead: &str, has_callers: bool, lines: &mut Vec<String>) {
    for (depth, frame) in frames.iter().enumerate() {
        let lead = if depth == 0 { lead } else { "inlined at" };
        let function = frame.function.as_ref().filter(|_| has_callers || frames.len() > 1);
        lines
            .push(format!("{lead} {frame}{}", function.map_or(String::new(), |name| format!(", in {name}"))));
    }
}

fn whereabouts(address: u64, landmark: Option<&Landmark>) -> Option<String> {
    let allocation = |range: &std::ops::Range<u64>| format!("{}-byte allocation", range.end - range.start);
    Some(match landmark {
        _ if address < 0x10000 => "a null pointer?".into(),
        None => return None,
        Some(Landmark::Inside(range)) => {
            format!("{} bytes into a {}", address - range.start, allocation(range))
        }
        Some(Landmark::Freed(range)) => {
            format!("{} bytes into a freed {}", address - range.start, allocation(range))
        }
        Some(Landmark::Near(range)) => match address.checked_sub(range.end) {
            Some(0) => format!("just past the end of a {}", allocation(range)),
            Some(past) => format!("{past} bytes past the end of a {}", allocation(range)),
            None => format!("{} bytes before a {}", range.start.saturating_sub(address), allocation(range)),
        },
        Some(Landmark::Withdrawn) => "registered host memory that the program has freed or protected".into(),
        Some(Landmark::Host) => "host memory that is not pinned, registered or managed".into(),
    })
}
