//! Times `rocjitsu disasm` against `llvm-objdump`.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::Result;
use rj_code::{CodeObject, MappedFile, TargetId};
use rj_testkit::target_dir;

use super::runner::Runner;
use super::table::Table;
use crate::tools::execute;

/// Enough that neither tool's start-up counts.
const CODE_BYTES: usize = 2 << 20;

/// Both tools list the benchmarks' kernels, repeated to fill one large code object. Each gets the best of three.
pub fn figure(runner: &Runner, kernels: &[&str]) -> Result<()> {
    let programs =
        kernels.iter().map(|name| runner.compile(&format!("bench/{name}"))).collect::<Result<Vec<_>>>()?;
    let title = "Disassembling 2 MiB of code (goal: 5 times as fast as llvm-objdump)";
    let table = Table::start(title, "", &runner.targets, &["ms", "llvm-objdump", "speed-up"]);
    let cells = runner.cells(|target| {
        let input = large_code_object(&programs, target)?;
        let milliseconds = |command: &mut Command| {
            let start = Instant::now();
            execute(command.arg(&input).stdout(Stdio::null())).map(|()| start.elapsed().as_secs_f64() * 1e3)
        };
        let (mut ours, mut llvms) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..3 {
            ours = ours.min(milliseconds(Command::new(&runner.rocjitsu).arg("disasm"))?);
            llvms = llvms
                .min(milliseconds(Command::new(concat!("llvm-objdump-", env!("LLVM_MAJOR"))).arg("-d"))?);
        }
        Ok([format!("{ours:.0}"), format!("{llvms:.0}"), format!("{:.1}", llvms / ours)])
    })?;
    table.row("disasm", &cells);
    Ok(())
}

fn large_code_object(programs: &[PathBuf], target: &str) -> Result<PathBuf> {
    let mut code = Vec::new();
    for program in programs {
        for bundle in rj_code::bundles(&MappedFile::open(program)?)? {
            let Some(entry) = bundle.best_for(&TargetId::parse(target))? else { continue };
            let object = CodeObject::parse(&entry.bytes)?;
            for kernel in &object.kernels {
                let size = object.function_extent(kernel.section, kernel.entry).end - kernel.entry;
                code.extend(
                    object.sections[kernel.section]
                        .bytes_from(kernel.entry)
                        .into_iter()
                        .flatten()
                        .take(size as usize),
                );
            }
        }
    }
    anyhow::ensure!(!code.is_empty(), "the programs have no kernels for {target}");
    let folder = target_dir().join("disasm-speed");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("code.bin"), <[u8]>::repeat(&code, CODE_BYTES.div_ceil(code.len())))?;
    fs::write(folder.join("code.s"), "kernels: .incbin \"code.bin\"\n")?;
    let assemble = format!("-target amdgcn-amd-amdhsa -mcpu={target} code.s -o code.co");
    execute(
        Command::new(concat!("clang-", env!("LLVM_MAJOR"))).args(assemble.split(' ')).current_dir(&folder),
    )?;
    Ok(folder.join("code.co"))
}
