//! Uses an installation as someone would who is not root, and has no checkout and none of our environment.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use rj_testkit::{Rocm, root};

use crate::tools::execute;

const NOBODY: u32 = 65534;
const DEADLINE: Duration = Duration::from_secs(300);

/// Scripts, and what each must print. They run in this order, in a home that starts with only [`FILES`] and `share`.
const CHECKS: [(&str, &str); 16] = [
    ("test $(id -u) != 0 && for _ in 1 2 3; do rocjitsu demo & done | grep -c END_RACE", "3\n"),
    ("rocjitsu doctor", "logging memcheck race\n"),
    ("rocjitsu --print-lib-dir", "/мой дом/.cache/rocjitsu/"),
    ("rocjitsu --config configs/gfx950_cdna4_kmd.json -- ./share", "each share is 1/256"),
    ("rocjitsu --plugin race --plugin memcheck --plugin logging -- ./share", "1 race(s) detected"),
    ("rocjitsu --supercollider -- ./share", "dbi-supercollider: "),
    ("rocjitsu --guest gfx950 --target gfx942 -- ./share", "each share is 1/256"),
    ("mirage run --profile mi350x --plugin race -- ./share", "1 race(s) detected"),
    (
        "coproc { exec rocjitsu --daemon 2>&1; }; trap \"kill $!\" EXIT; read -r <&${COPROC[0]}
         rocjitsu --attach --plugin race -- ./share",
        "1 race(s) detected",
    ),
    ("co2asm share -o share.s && cat share.s", "ds_add_f32"),
    ("rj_waitcheck share && rj_dbt_translate share --output-target gfx1201", "s_barrier_wait"),
    (
        "export PKG_CONFIG_PATH=$(XDG_CACHE_HOME=$SPARE rocjitsu --print-lib-dir)
         cc saxpy.c $(pkg-config --cflags --libs rocjitsu) -o saxpy && ldd saxpy",
        "librocjitsu_capi.so => /",
    ),
    (
        "cc -shared -fPIC -I\"$(rocjitsu --print-lib-dir)\" traffic.c -o librocjitsu_plugin_traffic.so
         LD_LIBRARY_PATH=. rocjitsu --plugin traffic -- ./share",
        "each share is 1/256",
    ),
    ("mkdir -m 555 locked; HOME=$PWD/locked rocjitsu --plugin race -- ./share", "1 race(s) detected"),
    ("HOME=$PWD/locked ROCJITSU_RUNTIME_DIR=locked/run rocjitsu -- true || true", "help: set XDG_CACHE_HOME"),
    (
        "ulimit -f 1000; XDG_CACHE_HOME=$PWD/a ROCJITSU_RUNTIME_DIR=b rocjitsu -- true || true",
        "/b: File too large",
    ),
];

const FILES: [&str; 2] = ["examples/c-api/saxpy.c", "examples/plugins/c/traffic.c"];

/// Folders of the checkout, and where `--print-lib-dir` must have their files.
const SHIPPED: [(&str, &str); 4] =
    [("include", ""), ("include/rocjitsu", "include/rocjitsu"), ("schemas", ""), ("configs", "configs")];

pub struct User {
    /// Who root becomes.
    id: Option<u32>,
    scratch: PathBuf,
    program: PathBuf,
}

impl User {
    pub fn new(scratch: &Path, mut rocm: Rocm) -> Result<Self> {
        let id = (scratch.metadata()?.uid() == 0).then_some(NOBODY);
        let user = Self { id, scratch: scratch.to_owned(), program: scratch.join("share") };
        // An unpacked ROCm lies in the checkout, which may be in root's home.
        if !user.command("test").arg("-r").arg(rocm.dir()).status()?.success() {
            execute(Command::new("cp").arg("-a").arg(rocm.dir()).arg(scratch.join("rocm")))?;
            rocm = Rocm::at(&scratch.join("rocm")).unwrap_or(rocm);
        }
        let mut hipcc = rocm.hipcc();
        hipcc.args(["-O2", "--offload-arch=gfx950"]).arg(root().join("examples/share.hip"));
        execute(hipcc.arg("-o").arg(&user.program))?;
        Ok(user)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(&self.scratch);
        if let Some(id) = self.id {
            command.uid(id).gid(id);
        }
        command
    }

    pub fn try_out(&self, bin: &Path) -> Result<()> {
        let own =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir_in(&self.scratch)?;
        let [home, spare] = ["мой дом", "spare"].map(|name| own.path().join(name));
        for folder in [&home, &spare] {
            fs::create_dir(folder)?;
            std::os::unix::fs::chown(folder, self.id, self.id)?;
        }
        execute(Command::new("cp").args(FILES).arg(&self.program).arg(&home).current_dir(root()))?;
        let run = |script: &str| {
            let mut bash = self.command("bash");
            bash.args(["-ec", script]).current_dir(&home).env("HOME", &home).env("SPARE", &spare);
            bash.env("XDG_RUNTIME_DIR", &spare).env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
            rj_testkit::run(&mut bash, DEADLINE)
        };
        for (script, expected) in CHECKS {
            let outcome = run(script)?;
            let is_there = outcome.stdout.contains(expected) || outcome.stderr.contains(expected);
            ensure!(outcome.status.success() && is_there, "expected {expected:?} from {outcome}");
        }
        check_shipped_files(Path::new(run("rocjitsu --print-lib-dir")?.stdout.trim_end()))
    }
}

fn check_shipped_files(folder: &Path) -> Result<()> {
    for (from, to) in SHIPPED {
        for entry in root().join(from).read_dir()? {
            let entry = entry?;
            let copy = folder.join(to).join(entry.file_name());
            let is_same = fs::read(entry.path()).ok() == fs::read(&copy).ok();
            ensure!(is_same, "{} is missing, or is not the checkout's", copy.display());
        }
    }
    Ok(())
}
