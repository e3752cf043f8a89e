//! The `rj_dbt_translate` command.

// Translating a library keeps millions of small objects, and takes up to a fifth longer with the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    rj_commands::survive_file_size_limit();
    rj_commands::tools::translate::run()
}
