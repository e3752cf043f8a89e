//! `rocjitsu launch`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use rj_code::{BundleEntry, CodeObject, TargetId, demangle, is_called};
use rj_config::Config;
use rj_dbi::Instrumenter;
use rj_dbt::Translator;
use rj_files::{Draft, is_same_file};
use rj_isa::Target;
use rj_launch::{Argument, Call, Geometry, Session, Tools, parse_arguments};
use rj_vm::{Device, Machine};

use super::checkpoint::Checkpointing;
use super::input::open;
use super::output::save_arrays;
use crate::settings::Settings;

const HELP: &str = "\
Arguments, one for each of the kernel's parameters:
  TYPE:NUMBER[,NUMBER...]   A scalar or a vector. TYPE is i8 to i64, u8 to u64, f16, bf16, f32 or f64
  in:FILE                   A pointer to the array in a NumPy .npy file
  out:FILE:TYPE:SHAPE       A pointer to zeros, saved to FILE afterwards. SHAPE is like 1024 or 16x64
  inout:FILE[:RESULT]       A pointer to the array in FILE, saved to RESULT or else back to FILE
  null                      A null pointer
  lds:BYTES                 A pointer to LDS, for an OpenCL `local` parameter
  { FIELD... }              A struct of scalars and pointers

Example:
  rocjitsu launch saxpy.co --grid 4 --block 256 f32:2.5 in:x.npy in:y.npy out:z.npy:f32:1000 i32:1000";

/// How many names an error lists.
const LISTED_KERNELS: usize = 20;

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Options {
    /// A code object, an offload bundle, an executable or a shared library
    file: PathBuf,
    /// The kernel's arguments
    #[arg(value_name = "ARGUMENT")]
    arguments: Vec<String>,
    /// The kernel's symbol or C++ name [default: the only one]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The GPU to simulate [default: gfx950 if the file has code for it, else its first target]
    #[arg(long)]
    target: Option<Target>,
    /// Take the code for this target, and translate it for the simulated one
    #[arg(long, value_name = "TARGET", requires = "target")]
    guest: Option<Target>,
    /// How many workgroups
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sides, default_value = "1")]
    grid: [u32; 3],
    /// How many work-items in each
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sides)]
    block: [u32; 3],
    /// Dynamic LDS for each workgroup
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    lds: u32,
    /// Stack for each work-item, if the kernel recurses or calls through pointers
    #[arg(long, value_name = "BYTES", default_value_t = Geometry::STACK_BYTES)]
    stack: u32,
    /// Say how long the kernel took on this host, without the reading and writing of files
    #[arg(long, conflicts_with = "checkpoint")]
    time: bool,
    #[command(flatten)]
    checkpoint: Checkpointing,
    #[command(flatten)]
    settings: Settings,
}

fn sides(text: &str) -> Result<[u32; 3], &'static str> {
    let numbers: Option<Vec<u32>> = text.split([',', 'x']).map(|side| side.parse().ok()).collect();
    match numbers.as_deref() {
        Some(&[x]) => Ok([x, 1, 1]),
        Some(&[x, y]) => Ok([x, y, 1]),
        Some(&[x, y, z]) => Ok([x, y, z]),
        _ => Err("expected one to three numbers, such as 256 or 16,16"),
    }
}

pub(crate) fn run(options: Options) -> Result<()> {
    options.settings.supervise()?;
    let name = || options.file.display().to_string();
    let file = open(&options.file)?;
    let seen = choose_target(&file, options.guest.or(options.target)).with_context(name)?;
    let (mut entry, symbol) = find_kernel(&file, seen, options.kernel.as_deref()).with_context(name)?;
    let target = options.target.unwrap_or(seen);
    if target != seen {
        entry.bytes = translate(&entry.bytes, &symbol, target, options.lds).with_context(name)?.into();
    }
    let arguments = parse_arguments(&options.arguments)?;
    let mut results: Vec<_> = arguments.iter().flat_map(Argument::results).collect();
    results.extend(options.checkpoint.path());
    for (index, path) in results.iter().enumerate() {
        Draft::check(path)?;
        let is_taken = results[..index].iter().any(|earlier| is_same_file(earlier, path));
        ensure!(!is_taken, "two results would be saved to {}", path.display());
        ensure!(!is_same_file(path, &options.file), "a result would overwrite {}", name());
    }

    let mut config = Config::for_target(target);
    options.settings.apply(&mut config)?;
    let instrumenter = Instrumenter::from_variables(&options.settings.tool_variables(&config))?;
    if options.checkpoint.is_wanted() {
        ensure!(!instrumenter.has_tools(), rj_vm::Error::Unsavable("instrumentation"));
        Device::check_savable(&config)?;
    }
    let mut tools = Tools::new(instrumenter);
    let session = Session::new(&config)?;
    let kernels = tools.load(&session, &entry.bytes).with_context(name)?;
    let kernel =
        kernels.iter().find(|kernel| kernel.name == symbol).context("only a loader runs that kernel")?;
    let Options { grid, block, lds, stack, .. } = options;
    let geometry = Geometry { grid, block, dynamic_lds_bytes: lds, stack_bytes: stack };
    let Call { values, outputs, .. } = Call::new(&session, arguments)?;
    if options.checkpoint.is_wanted() {
        let launch = session.prepare(kernel, &geometry, &values)?;
        let mut device = Device::new(&config, session);
        device.outputs = outputs;
        device.enqueue(launch);
        return options.checkpoint.run(Machine::Gpu(Box::new(device)).into());
    }
    let start = Instant::now();
    let outcome = session.launch(kernel, &geometry, &values);
    if options.time {
        eprintln!("rocjitsu: the kernel took {:.6} s on this host", start.elapsed().as_secs_f64());
    }
    // A probe's trap ends the kernel, and has left a report.
    let (verdict, ()) = (tools.finish(&session)?, outcome?);
    save_arrays(&session, &outputs)?;
    drop(session);
    verdict.exit_code.map_or(Ok(()), |code| std::process::exit(code.into()))
}

fn translate(elf: &[u8], symbol: &str, host: Target, dynamic_lds: u32) -> Result<Vec<u8>> {
    let mut translator = Translator::new(host);
    translator.lds_in_global = CodeObject::parse(elf)?.kernels.iter().any(|kernel| {
        kernel.name == symbol
            && kernel.descriptor.group_segment_size().saturating_add(dynamic_lds) > host.lds_bytes()
    });
    Ok(rj_guest::translate(&mut translator, elf)?.elf)
}

fn choose_target(file: &[u8], asked: Option<Target>) -> Result<Target> {
    let mut found = rj_code::targets(file)?;
    found.retain(|id| !id.is_portable());
    ensure!(!found.is_empty(), rj_listing::Error::NoCode);
    let has_code = |target: &Target| found.iter().any(|id| id.runs_on(*target));
    let names = found.iter().map(TargetId::to_string).collect::<Vec<_>>().join(", ");
    if let Some(asked) = asked {
        ensure!(has_code(&asked), "it has no code for {asked}, only for {names}");
        return Ok(asked);
    }
    let usual = Some(Target::Gfx950).filter(has_code);
    let Some(target) = usual.or_else(|| found.iter().find_map(TargetId::target)) else {
        bail!("it has code only for {names}, which cannot be simulated");
    };
    if found.len() > 1 {
        eprintln!("rocjitsu: running the code for {target}; --target chooses another");
    }
    Ok(target)
}

/// The code object that holds the kernel, and the kernel's symbol.
fn find_kernel<'a>(
    file: &'a [u8],
    target: Target,
    wanted: Option<&str>,
) -> Result<(BundleEntry<'a>, String)> {
    let (mut all, mut matching, mut holder) = (Vec::new(), Vec::new(), None);
    for bundle in rj_code::bundles(file)? {
        let Some(entry) = bundle.best_for(&target.into())? else { continue };
        for kernel in CodeObject::parse(&entry.bytes)?.kernels {
            all.push(kernel.name.to_owned());
            // Each translation unit that uses a template has a copy of it.
            if wanted.is_none_or(|wanted| is_called(kernel.name, wanted))
                && !matching.iter().any(|name| name == kernel.name)
            {
                matching.push(kernel.name.to_owned());
            }
        }
        if holder.is_none() && !matching.is_empty() {
            holder = Some(entry);
        }
    }
    match (holder, &matching[..], wanted) {
        (Some(entry), [symbol], _) => Ok((entry, symbol.clone())),
        _ if all.is_empty() => bail!("it has no kernels for {target}"),
        (_, [], Some(wanted)) => bail!("it has no kernel called `{wanted}`; its kernels are{}", list(&all)),
        _ => bail!("choose one of these kernels with --kernel:{}", list(&matching)),
    }
}

fn list(symbols: &[String]) -> String {
    let mut text: String =
        symbols.iter().take(LISTED_KERNELS).map(|symbol| format!("\n  {}", demangle(symbol))).collect();
    if symbols.len() > LISTED_KERNELS {
        text += &format!("\n  and {} more, which `rocjitsu inspect` lists", symbols.len() - LISTED_KERNELS);
    }
    text
}
