//! The `rj_dbt_translate` command.

fn main() -> std::process::ExitCode {
    rj_commands::survive_file_size_limit();
    rj_commands::tools::translate::run()
}
