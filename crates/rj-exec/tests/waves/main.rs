//! Runs machine code on the interpreter, with no driver and no runtime.

mod addressing;
mod cases;
mod compile;
mod engines;
mod formats;
mod machine;
mod matrix;
mod scheduling;
mod seed;
mod state;
mod strict;
mod sync;
mod tensors;
