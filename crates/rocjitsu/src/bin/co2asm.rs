//! The `co2asm` command.

fn main() -> std::process::ExitCode {
    rj_commands::survive_file_size_limit();
    rj_commands::report("co2asm", rj_commands::tools::co2asm::run())
}
