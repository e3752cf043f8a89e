//! LLVM's disassembler, called through its C interface.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use rj_isa::{Target, WaveSize};

use crate::llvm_mc;

const LIBRARY: &str = concat!("libLLVM.so.", env!("LLVM_MAJOR"), ".1");

type Opaque = *mut c_void;
type Create = unsafe extern "C" fn(
    *const c_char,
    *const c_char,
    *const c_char,
    Opaque,
    c_int,
    Opaque,
    Opaque,
) -> Opaque;
type Disassemble = unsafe extern "C" fn(Opaque, *const u8, u64, u64, *mut c_char, usize) -> usize;
type Dispose = unsafe extern "C" fn(Opaque);

pub struct Llvm {
    create: Create,
    disassemble: Disassemble,
    dispose: Dispose,
    _library: Library,
}

pub struct Disassembler<'a> {
    llvm: &'a Llvm,
    context: Opaque,
}

impl Llvm {
    pub fn load() -> Result<Self> {
        // SAFETY: LLVM's initialisers have no preconditions. The types are those of llvm-c/Disassembler.h and
        // llvm-c/Target.h, and `Self` keeps the library loaded for as long as it holds the functions.
        unsafe {
            let library = Library::new(LIBRARY)
                .with_context(|| format!("cannot load {LIBRARY}; install llvm-{}", env!("LLVM_MAJOR")))?;
            for part in ["TargetInfo", "TargetMC", "Disassembler"] {
                library.get::<unsafe extern "C" fn()>(format!("LLVMInitializeAMDGPU{part}").as_bytes())?();
            }
            Ok(Self {
                create: *library.get(b"LLVMCreateDisasmCPUFeatures")?,
                disassemble: *library.get(b"LLVMDisasmInstruction")?,
                dispose: *library.get(b"LLVMDisasmDispose")?,
                _library: library,
            })
        }
    }

    pub fn disassembler(&self, target: Target, wave: WaveSize) -> Result<Disassembler<'_>> {
        let (cpu, features) = (CString::new(target.name())?, CString::new(llvm_mc::features(target, wave))?);
        let (triple, null) = (CString::new(llvm_mc::TRIPLE)?, ptr::null_mut());
        // SAFETY: the strings are terminated and LLVM copies them; the callbacks may be null.
        let context =
            unsafe { (self.create)(triple.as_ptr(), cpu.as_ptr(), features.as_ptr(), null, 0, null, null) };
        ensure!(!context.is_null(), "LLVM cannot disassemble {target}");
        Ok(Disassembler { llvm: self, context })
    }
}

impl Disassembler<'_> {
    /// The text and the length in dwords of the instruction at the start of `words`.
    pub fn disassemble(&self, words: &[u32; 8]) -> Option<(String, usize)> {
        let bytes = words.map(u32::to_le_bytes);
        let bytes = bytes.as_flattened();
        let mut text = [0u8; 1024];
        // SAFETY: the context is live and not shared between threads, and both buffers have the given lengths.
        let length = unsafe {
            (self.llvm.disassemble)(
                self.context,
                bytes.as_ptr(),
                bytes.len() as u64,
                0,
                text.as_mut_ptr().cast(),
                text.len(),
            )
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
        (length > 0).then(|| (text.trim().to_owned(), length / 4))
    }
}

impl Drop for Disassembler<'_> {
    fn drop(&mut self) {
        // SAFETY: the context came from `create` and is not used again.
        unsafe { (self.llvm.dispose)(self.context) }
    }
}
