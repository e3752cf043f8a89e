//! `capture`: saves the first dispatch of each kernel, with the memory that it touches.
//!
//! It needs one worker thread, and kernels that run one at a time.

mod plugin;

use serde::{Deserialize, Serialize};

pub const PAGE: u64 = 4096;

/// The contents of `NAME.json`. Beside it, `NAME.before` and `NAME.after` have each of `pages` in turn.
#[derive(Serialize, Deserialize, Default)]
pub struct Capture {
    pub name: String,
    pub symbol: String,
    pub target: String,
    /// The name of the code object's file, in the same folder.
    pub code: String,
    /// What was added to the addresses in that file.
    pub code_base: u64,
    pub kernarg_address: u64,
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    pub cluster: [u32; 3],
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    /// Their addresses, in rising order.
    pub pages: Vec<u64>,
    /// The waits and barriers that ran, in the order of their addresses.
    pub sites: Vec<Site>,
}

#[derive(Serialize, Deserialize, Clone)]
pub struct Site {
    /// In the code object's file.
    pub address: u64,
    pub text: String,
    pub is_barrier: bool,
}
