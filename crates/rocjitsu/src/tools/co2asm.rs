//! The command line of `co2asm`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use rj_code::{CodeObject, TargetId};
use rj_files::{Draft, is_same_file};
use rj_listing::{Assembler, Assembly, Selection};

use super::input::{open, target_id};

const EXAMPLES: &str = "\
Examples:
  co2asm kernels.co --verify             Write kernels.s, and check that it reassembles to the same code
  co2asm ./app --mcpu gfx950 -o app.s    Take one target's code from a program";

/// Turns an AMDGPU code object into assembly that can be edited, and prints the command that reassembles it
#[derive(Parser)]
#[command(name = "co2asm", version, after_help = EXAMPLES)]
pub(crate) struct Options {
    /// A code object; or an offload bundle, an executable or a shared library that holds one
    file: PathBuf,
    /// Where to write the assembly [default: beside FILE, ending in .s]
    #[arg(short, long, value_name = "OUT.s")]
    output: Option<PathBuf>,
    /// Choose this target from a bundle, or take a code object to be for it
    #[arg(long, value_name = "ARCH", value_parser = target_id)]
    mcpu: Option<TargetId>,
    /// Choose among several code objects for the target, counting from 0
    #[arg(long, value_name = "N")]
    index: Option<usize>,
    /// Print the target id and write nothing
    #[arg(long, conflicts_with = "verify")]
    print_target_id: bool,
    /// Use DIR/llvm/bin/clang in the command
    #[arg(long, value_name = "DIR")]
    rocm: Option<PathBuf>,
    /// Reassemble, and fail unless .text and .rodata come back byte for byte
    #[arg(long)]
    verify: bool,
}

/// Carries out the process's command line.
pub fn run() -> Result<()> {
    let options = match Options::try_parse() {
        Ok(options) => options,
        Err(error) if error.use_stderr() => {
            return Err(anyhow!("{}", error.to_string().trim_start_matches("error: ").trim_end()));
        }
        Err(help) => return Ok(help.print()?),
    };
    let name = || options.file.display().to_string();
    let file = open(&options.file)?;
    let is_bare = CodeObject::parse(&file).is_ok();
    let selection = Selection { target: options.mcpu.clone().filter(|_| !is_bare), function: None };
    let entry = selection.one_code_object(&file, options.index).with_context(name)?;
    let object = CodeObject::parse(&entry.bytes).with_context(name)?;
    let target_id = match options.mcpu.clone().filter(|_| is_bare) {
        Some(asked) => overridden(&object.target_id, asked),
        None => object.target_id.clone(),
    };
    if options.print_target_id {
        return Ok(writeln!(std::io::stdout(), "{target_id}")?);
    }

    let output = options.output.clone().unwrap_or_else(|| options.file.with_extension("s"));
    ensure!(
        !is_same_file(&output, &options.file),
        "{} is the input; name another file with -o",
        output.display()
    );
    let assembly = Assembly::new(&object, target_id).with_context(name)?;
    let assembler = Assembler::new(options.rocm.as_deref());
    assembly.warnings.iter().for_each(|warning| eprintln!("co2asm: warning: {warning}"));
    if options.verify {
        assembler.verify(&assembly, &object).with_context(name)?;
        eprintln!("co2asm: verified: .text and .rodata come back byte for byte");
    }
    Draft::write(&output, |out| out.write_all(assembly.text.as_bytes()))?.commit()?;
    let command = assembler.command_line(&assembly, &output, &rebuilt_name(&output, &options.file));
    Ok(writeln!(std::io::stdout(), "{command}")?)
}

/// Features that are not given stay as they were, unless the processor changes.
fn overridden(own: &TargetId, asked: TargetId) -> TargetId {
    if asked.processor == own.processor {
        return TargetId {
            sramecc: asked.sramecc.or(own.sramecc),
            xnack: asked.xnack.or(own.xnack),
            ..asked
        };
    }
    eprintln!("co2asm: warning: the code is for {own}, and is read as {asked} without being translated");
    asked
}

/// A name for the reassembled file, that is neither the original's nor the source's.
fn rebuilt_name(source: &Path, original: &Path) -> PathBuf {
    let usual = source.with_extension("co");
    if usual == source || is_same_file(&usual, original) { source.with_extension("new.co") } else { usual }
}
