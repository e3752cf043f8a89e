//! The `rj_waitcheck` command.

fn main() -> std::process::ExitCode {
    rj_commands::tools::waitcheck::run()
}
