//! Shell completions and man pages, from the definitions that parse the command lines.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use rj_files::Draft;

use crate::tools::{co2asm, translate, waitcheck};
use crate::{cli, mirage};

const COMPLETION_EXAMPLES: &str = "\
Examples:
  rocjitsu completions bash         All five commands; in ~/.bashrc, write `source <(rocjitsu completions bash)`
  rocjitsu completions zsh mirage   One command, for a file `_mirage` in a folder of $fpath";

const MAN_EXAMPLES: &str = "\
Example:
  rocjitsu man ~/.local/share/man/man1";

#[derive(clap::Args)]
#[command(after_help = COMPLETION_EXAMPLES)]
pub(crate) struct CompletionOptions {
    /// The shell to write for
    shell: Shell,
    /// Only this command [default: all of them]
    #[arg(value_parser = ["rocjitsu", "mirage", "co2asm", "rj_waitcheck", "rj_dbt_translate"])]
    command: Option<String>,
}

#[derive(clap::Args)]
#[command(after_help = MAN_EXAMPLES)]
pub(crate) struct ManOptions {
    /// Where to write a page for each command and subcommand
    folder: PathBuf,
}

/// The command line of each executable.
pub fn commands() -> [Command; 5] {
    [
        cli::Cli::command(),
        mirage::Cli::command(),
        co2asm::Options::command(),
        waitcheck::Options::command(),
        translate::Options::command(),
    ]
}

pub(crate) fn print_completions(
    CompletionOptions { shell, command: wanted }: CompletionOptions,
) -> Result<()> {
    // The generator would panic if it could not write.
    let mut script = Vec::new();
    for mut command in commands() {
        let name = command.get_name().to_owned();
        if wanted.as_ref().is_none_or(|wanted| *wanted == name) {
            clap_complete::generate(shell, &mut command, name, &mut script);
        }
    }
    Ok(io::stdout().write_all(&script)?)
}

pub(crate) fn write_man_pages(ManOptions { folder }: ManOptions) -> Result<()> {
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    commands().into_iter().try_for_each(|command| {
        let mut command = command.disable_help_subcommand(true);
        command.build();
        write_page(&command, &folder)
    })
}

fn write_page(command: &Command, folder: &Path) -> Result<()> {
    let page = clap_mangen::Man::new(command.clone()).source(concat!("rocjitsu ", env!("CARGO_PKG_VERSION")));
    Draft::write(&folder.join(page.get_filename()), |out| page.render(out))?.commit()?;
    command.get_subcommands().try_for_each(|subcommand| write_page(subcommand, folder))
}
