//! The commands, as a library that each binary calls.

pub mod cli;
mod demo;
mod doctor;
mod findings;
mod launcher;
mod manuals;
pub mod mirage;
mod settings;
mod size_limit;
pub mod tools;

use std::io::Write;
use std::process::ExitCode;

pub use manuals::commands;
pub use size_limit::survive_file_size_limit;

/// Turns a command's result into its exit status, printing an error as `command: message`.
pub fn report(command: &str, result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    // A reader such as `head` that has seen enough is no failure.
    let cause = error.downcast_ref::<std::io::Error>();
    if cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(std::io::stderr(), "{command}: {error:#}");
    ExitCode::FAILURE
}
