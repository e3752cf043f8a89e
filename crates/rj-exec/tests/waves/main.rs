//! Runs machine code on the interpreter, with no driver and no runtime.

mod cases;
mod machine;
mod matrix;
mod state;
