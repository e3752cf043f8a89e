//! Executable memory, and the way into it. A page is written once, before it becomes executable.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::io;
use std::num::NonZero;
use std::ops::Range;

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags};

use crate::assembler::Image;

/// A compiled region.
pub struct Code {
    memory: Range<usize>,
    start: usize,
    /// For each block: its offset from `start`.
    entries: Vec<usize>,
}

impl Code {
    pub(crate) fn new(image: &Image, entries: Vec<usize>) -> io::Result<Self> {
        let (length, writable) = (image.bytes.len(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: a new mapping replaces nothing.
        let pages =
            unsafe { rustix::mm::mmap_anonymous(std::ptr::null_mut(), length, writable, MapFlags::PRIVATE)? };
        let address = pages.expose_provenance();
        let code = Self { memory: address..address + length, start: address + image.code, entries };
        // SAFETY: the mapping has that length, and nothing else knows of it yet.
        unsafe {
            pages.cast::<u8>().copy_from_nonoverlapping(image.bytes.as_ptr(), length);
            rustix::mm::mprotect(pages, length, MprotectFlags::READ | MprotectFlags::EXEC)?;
        }
        Ok(code)
    }

    /// Where the instructions lie.
    pub fn addresses(&self) -> Range<usize> {
        self.start..self.memory.end
    }

    /// The address of a block's [`Entry`].
    pub fn entry(&self, block: usize) -> usize {
        self.start + self.entries[block]
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        let pages = std::ptr::with_exposed_provenance_mut::<c_void>(self.memory.start);
        // SAFETY: the mapping is ours, and `Entry::run` requires that no thread is still in it.
        _ = unsafe { rustix::mm::munmap(pages, self.memory.len()) };
    }
}

/// The way into a compiled block.
#[derive(Clone, Copy)]
pub struct Entry(pub NonZero<usize>);

/// How code left.
pub struct Outcome {
    /// What a call returned if it faulted, or else zero.
    pub fault: usize,
    /// The token of that call, or else of the last block that ran, or zero if none did.
    pub token: usize,
}

impl Entry {
    /// Runs blocks until one leaves.
    ///
    /// # Safety
    /// The host must have the instructions of the region's [`crate::Width`]. This entry's [`Code`], and that of
    /// every cell that it can reach, must be alive. Every offset and address in their input must be valid for
    /// `frame` and `context`, and every routine must be safe to call with them.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub unsafe fn run(self, frame: *mut u8, context: *mut u8, fuel: &mut i64) -> Outcome {
        let (fault, token);
        // SAFETY: the caller's promise. Compiled code keeps to the C convention, except for the registers named
        // here, and the stack pointer is restored.
        unsafe {
            std::arch::asm!(
                "mov rcx, rsp",
                "sub rsp, {stack}",
                "and rsp, -64",
                "add rsp, 8",
                "mov [rsp], rcx",
                "xor edx, edx",
                "call rax",
                "mov rsp, [rsp]",
                "vzeroupper",
                stack = const crate::assembler::STACK_BYTES + 64,
                inout("rax") self.0.get() => fault,
                out("rdx") token,
                out("rcx") _,
                in("r12") frame,
                in("r13") context,
                inout("r14") *fuel,
                out("r15") _,
                clobber_abi("C"),
            );
        }
        Outcome { fault, token }
    }

    /// # Safety
    /// No other processor has the instructions of any [`crate::Width`], so this must not be called.
    #[cfg(not(target_arch = "x86_64"))]
    pub unsafe fn run(self, _frame: *mut u8, _context: *mut u8, _fuel: &mut i64) -> Outcome {
        unreachable!("compiled code is for x86-64")
    }
}
