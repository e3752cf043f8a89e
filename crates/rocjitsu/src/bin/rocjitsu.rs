//! The `rocjitsu` command.

fn main() -> std::process::ExitCode {
    rj_commands::survive_file_size_limit();
    rj_commands::report("rocjitsu", rj_commands::cli::run())
}
