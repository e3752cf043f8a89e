//! `cargo xtask install`: installs a copy of the checkout in each way, removes the copy, and tries what is left.

mod user;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rj_testkit::{Rocm, root, shell_lines};

use self::user::User;
use crate::tools::{cargo, execute};

#[derive(clap::Args)]
pub struct Options {
    /// Compile without optimisation, which installs the same files in a fraction of the time
    #[arg(long)]
    quick: bool,
    /// Build nothing, and try the commands in this folder, which any user must be able to read
    #[arg(long, value_name = "FOLDER", conflicts_with = "quick")]
    installed: Option<PathBuf>,
    /// Leave the installations and the wheel in this new folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

pub fn run(options: Options) -> Result<()> {
    let rocm = Rocm::find_or_unpack()?;
    let temporary = tempfile::Builder::new().prefix("rocjitsu-install-").tempdir()?;
    let scratch = std::path::absolute(options.keep.as_deref().unwrap_or(temporary.path()))?;
    fs::create_dir_all(&scratch)?;
    fs::set_permissions(&scratch, Permissions::from_mode(0o755))?;
    let installations = match options.installed {
        Some(bin) => vec![bin.canonicalize()?],
        None => install(&scratch, options.quick)?,
    };
    let user = User::new(&scratch, rocm)?;
    for bin in installations {
        user.try_out(&bin).with_context(|| format!("the installation in {} is broken", bin.display()))?;
        println!("{}: every check passed", bin.display());
    }
    Ok(())
}

/// Returns the folders of commands. All ways share one compilation, and leave neither sources nor build folder.
fn install(scratch: &Path, quick: bool) -> Result<Vec<PathBuf>> {
    let build = scratch.join("build");
    let (repository, cargo_home) = (build.join("rocjitsu.git"), build.join("cargo"));
    fs::create_dir_all(&cargo_home)?;
    commit_working_tree(&repository)?;
    // Cargo keeps its checkout in its home, so it gets a new one, with the same registry.
    let own_home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let own_home =
        own_home.or_else(|| Some(std::env::home_dir()?.join(".cargo"))).context("there is no home")?;
    for name in ["registry", "config.toml"] {
        symlink(own_home.join(name), cargo_home.join(name))?;
    }
    let run = |command: &mut Command, folder: &Path| {
        command.env("CARGO_HOME", &cargo_home).env("CARGO_TARGET_DIR", build.join("target"));
        execute(command.envs(quick.then_some(("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"))).current_dir(folder))
    };

    let [from_git, from_path, from_wheel] =
        ["from git", "from path", "from wheel"].map(|name| scratch.join(name));
    let url = format!("file://{}", repository.display());
    run(cargo().args(["install", "--locked", "--git", &url, "rocjitsu", "--root"]).arg(&from_git), &build)?;

    let checkout = only_entry(&only_entry(&cargo_home.join("git/checkouts"))?)?;
    let line = shell_lines("README.md")?.into_iter().find(|line| line.starts_with("cargo install "));
    let mut readme = Command::new("sh");
    readme.arg("-c").arg(line.context("the README does not say how to install")?);
    run(readme.env("CARGO_INSTALL_ROOT", &from_path), &checkout)?;

    let (pip, wheels) = (from_wheel.join("bin/pip"), scratch.join("wheels"));
    execute(Command::new("python3").args(["-m", "venv"]).arg(&from_wheel))?;
    run(Command::new(&pip).args(["wheel", ".", "--wheel-dir"]).arg(&wheels), &checkout)?;
    fs::remove_dir_all(&build)?;
    execute(Command::new(&pip).args(["install", "--no-index"]).arg(only_entry(&wheels)?))?;
    Ok([from_git, from_path, from_wheel].map(|prefix| prefix.join("bin")).into())
}

/// So that changes which are not committed yet are tried too.
fn commit_working_tree(repository: &Path) -> Result<()> {
    execute(
        Command::new("git").args(["init", "--quiet", "--bare", "--initial-branch=main"]).arg(repository),
    )?;
    for arguments in [&["add", "--all"][..], &["commit", "--quiet", "--no-gpg-sign", "--message=Install"]] {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=xtask", "-c", "user.email=xtask@localhost"]).args(arguments);
        execute(git.env("GIT_DIR", repository).env("GIT_WORK_TREE", root()).current_dir(root()))?;
    }
    Ok(())
}

fn only_entry(folder: &Path) -> Result<PathBuf> {
    Ok(folder.read_dir()?.next().with_context(|| format!("{} is empty", folder.display()))??.path())
}
