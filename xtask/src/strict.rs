//! `cargo xtask strict`: compiled code must pass strict mode, and must fail it without one of its `s_nop`s.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use rj_testkit::{
    GFX1250_FLAGS, Nop, OTHER_TARGETS, PRINCIPAL_TARGETS, Rocm, Suite, hip_sources, nops, root, stem,
    target_dir,
};

use crate::tools::chosen_or_built;

/// The runtime does not know it, so the corpus runs on the stand-in for HIP.
pub const WITHOUT_RUNTIME: &str = "gfx1250";
const DEADLINE: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct Options {
    /// Only these targets
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',')]
    targets: Vec<String>,
    /// Remove each `s_nop` in turn, instead of running the programs as they are
    #[arg(long)]
    nops: bool,
    /// Run the programs under this seed too
    #[arg(long, value_name = "N", conflicts_with = "nops")]
    seed: Option<u64>,
    /// Run only the corpus, patched for SuperCollider, which must find no race in it
    #[arg(long, conflicts_with = "nops")]
    supercollider: bool,
    /// Test this command instead of building one
    #[arg(long, value_name = "PATH")]
    rocjitsu: Option<PathBuf>,
}

/// Programs that share an executable.
struct Build<'a> {
    rocjitsu: &'a Path,
    target: &'a str,
    executable: PathBuf,
    /// Each with its variants, of which the first has a defined result.
    programs: Vec<(String, &'static [&'static str])>,
}

pub fn run(options: Options) -> Result<()> {
    let known: Vec<&str> = groups().concat().into_iter().chain([WITHOUT_RUNTIME]).collect();
    for target in &options.targets {
        ensure!(
            known.contains(&target.as_str()),
            "no target is called `{target}`; use one of: {}",
            known.join(", ")
        );
    }
    let rocm = Rocm::find_or_unpack()?;
    let rocjitsu = chosen_or_built(options.rocjitsu.as_deref())?;
    fs::create_dir_all(work_dir())?;
    let mut failures = 0;
    for target in known
        .into_iter()
        .filter(|target| options.targets.is_empty() || options.targets.iter().any(|wanted| wanted == target))
    {
        let builds = builds(&rocm, &rocjitsu, target, options.supercollider)?;
        match options.nops {
            true => remove_nops(target, &builds)?,
            false => failures += run_unchanged(target, &builds, &options)?,
        }
    }
    ensure!(failures == 0, "{failures} runs went wrong");
    Ok(())
}

fn groups() -> [Vec<&'static str>; 2] {
    [PRINCIPAL_TARGETS, OTHER_TARGETS].map(|group| group.iter().map(|target| target.name()).collect())
}

fn work_dir() -> PathBuf {
    target_dir().join("strict")
}

fn builds<'a>(rocm: &Rocm, rocjitsu: &'a Path, target: &'a str, only_corpus: bool) -> Result<Vec<Build<'a>>> {
    let sources = |folder: &str| hip_sources(&root().join(folder));
    let named = |folder, variants: &'static [&'static str]| -> Result<Vec<_>> {
        Ok(sources(folder)?.iter().map(|source| (stem(source), variants)).collect())
    };
    let corpus = [named("corpus/bench", &[""])?, named("corpus/races", &["clean", "racy"])?].concat();
    let build = |suite, programs| {
        Ok(Build { rocjitsu, target, executable: compile(rocm, &suite, target)?, programs })
    };
    if only_corpus || target == WITHOUT_RUNTIME {
        return [build(Suite::corpus()?, corpus)].into_iter().collect();
    }
    let [features, faults] =
        ["crates/rocjitsu/tests/programs/features", "crates/rocjitsu/tests/programs/faults"];
    let tests = Suite::new("tests", &[sources(features)?, sources(faults)?].concat())?;
    [build(Suite::corpus()?, corpus), build(tests, named(features, &[""])?)].into_iter().collect()
}

/// Gives an executable that has code for `target`.
pub fn compile(rocm: &Rocm, suite: &Suite, target: &str) -> Result<PathBuf> {
    match groups().into_iter().find(|group| group.contains(&target)) {
        Some(group) => rocm.compile(&suite.source, &group, &["-O3", "-lhiprtc"]),
        None => rocm.compile(&suite.source, &[target], GFX1250_FLAGS),
    }
}

impl Build<'_> {
    fn command(&self, executable: &Path, program: &str, variant: &str, seed: Option<u64>) -> Command {
        let seed = seed.map_or("null".into(), |seed| seed.to_string());
        let config =
            format!(r#"{{"target": "{}", "strict": true, "seed": {seed}, "threads": 1}}"#, self.target);
        let mut command = Command::new(executable);
        command.arg(program).args(Some(variant).filter(|variant| !variant.is_empty()));
        let library = if self.target == WITHOUT_RUNTIME { "librj_hip_stand_in.so" } else { "librocjitsu.so" };
        command.env("LD_PRELOAD", self.rocjitsu.with_file_name(library)).env("ROCJITSU_CONFIG_JSON", config);
        // Some of LLVM's `s_nop`s matter only with XNACK.
        command.env("HSA_XNACK", "1").env("HSA_DISABLE_COREDUMP_ON_EXCEPTION", "1");
        command.env("CORPUS_CHECK_ONLY", "1").current_dir(work_dir());
        command
    }

    /// The programs, with their variants, that hold a kernel which can reach `nop`.
    fn users<'a>(&'a self, nop: &'a Nop) -> impl Iterator<Item = (&'a str, &'a str)> {
        let is_user =
            |program: &str| nop.kernels.iter().any(|kernel| kernel.contains(&format!("{program}_hip::")));
        let programs = self.programs.iter().filter(move |(program, _)| is_user(program));
        programs
            .flat_map(|(program, variants)| variants.iter().map(move |variant| (program.as_str(), *variant)))
    }

    fn stops_without(&self, nop: &Nop, file: &[u8]) -> Result<bool> {
        let mutant = work_dir().join("mutant");
        fs::copy(&self.executable, &mutant)?;
        fs::write(&mutant, nop.removed_from(file))?;
        for (program, variant) in self.users(nop) {
            if rj_testkit::run(&mut self.command(&mutant, program, variant, None), DEADLINE)?
                .stderr
                .contains(" for the hazard ")
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn run_unchanged(target: &str, builds: &[Build], options: &Options) -> Result<usize> {
    let (mut passed, mut failed) = (0, 0);
    for build in builds {
        for (program, variants) in &build.programs {
            let mut command = build.command(&build.executable, program, variants[0], options.seed);
            let mut expected: &[&str] = &[];
            if options.supercollider {
                command.env("HSA_TOOLS_LIB", build.rocjitsu.with_file_name("librocjitsu_dbi_hooks.so"));
                command.env("HSA_TOOLS_DISABLE_REGISTER", "1").env("RJ_DBI_SUPERCOLLIDER", "1");
                expected = &[" code_objects=0 unsupported_kernels=0 ", "dbi-supercollider: reports=0\n"];
            }
            let outcome = rj_testkit::run(&mut command, DEADLINE)?;
            let is_as_expected = expected.iter().all(|text| outcome.stderr.contains(text));
            if outcome.status.success() && is_as_expected && outcome.stdout.ends_with("result=ok\n") {
                passed += 1;
            } else {
                failed += 1;
                eprintln!("{outcome}");
            }
        }
    }
    println!("{target}: {passed} programs pass, {failed} fail");
    Ok(failed)
}

fn remove_nops(target: &str, builds: &[Build]) -> Result<()> {
    let (mut stopped, mut unreached) = (BTreeMap::<&str, usize>::new(), 0);
    let mut exceptions = BTreeMap::<[&str; 2], usize>::new();
    for build in builds {
        let file = fs::read(&build.executable)?;
        for nop in nops(&file, target)?.into_iter().filter(|nop| build.users(nop).next().is_some()) {
            match nop.rule {
                Some(rule) if build.stops_without(&nop, &file)? => *stopped.entry(rule).or_default() += 1,
                Some(_) => unreached += 1,
                None => *exceptions.entry(nop.between).or_default() += 1,
            }
        }
    }
    let (count, needless) = (stopped.values().sum::<usize>(), exceptions.values().sum::<usize>());
    println!(
        "{target}: {} s_nops: {count} stop the program, {unreached} break a rule on a path that it does not take, {needless} break none",
        count + unreached + needless
    );
    stopped.iter().for_each(|(rule, count)| println!("  {count:4} {rule}"));
    exceptions
        .iter()
        .for_each(|([before, after], count)| println!("  {count:4} no rule, between {before} and {after}"));
    Ok(())
}
