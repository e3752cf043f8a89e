//! The `rj_waitcheck` command.

fn main() -> std::process::ExitCode {
    rj_commands::survive_file_size_limit();
    rj_commands::tools::waitcheck::run()
}
