//! The `mirage` command.

fn main() -> std::process::ExitCode {
    rj_commands::survive_file_size_limit();
    rj_commands::mirage::run().unwrap_or_else(|error| rj_commands::report("mirage", Err(error)))
}
