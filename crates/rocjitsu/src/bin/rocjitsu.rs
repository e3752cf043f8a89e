//! The `rocjitsu` command.

// Patching a library keeps millions of small objects, and takes up to a fifth longer with the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    rj_commands::survive_file_size_limit();
    rj_commands::report("rocjitsu", rj_commands::cli::run())
}
