//! `rocjitsu demo`: runs built-in kernels under the race detector, with no ROCm and no compiler.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use rj_config::{Config, Sink};
use rj_isa::Target;
use rj_launch::{Geometry, Session, Value};

use crate::launcher::library;

const CODE: &[u8] = include_bytes!("../demo/reverse.co");
const SOURCE: &str = include_str!("../demo/reverse.hip");
const TARGET: Target = Target::Gfx950;
const COUNT: u32 = 128;
const RACY: &str = "reverse";
const CORRECT: &str = "reverse_with_barrier";

const NEXT_STEPS: &str = "
To check a program of your own, which needs ROCm (`rocjitsu doctor` looks for it):

  hipcc -O2 -gline-tables-only --offload-arch=gfx950 app.hip -o app
  rocjitsu --plugin race -- ./app
";

pub fn run() -> Result<()> {
    // A report quotes the file that the line table names, which is in the current folder.
    let folder = tempfile::tempdir().context("the demo needs a temporary folder")?;
    std::fs::write(folder.path().join("reverse.hip"), SOURCE)
        .with_context(|| format!("cannot write in {}", folder.path().display()))?;
    library::provide_plugins()?;
    let mut config = Config::for_target(TARGET);
    config.plugins.list.insert("race".into(), Default::default());
    config.plugins.sinks = vec![Sink::Stdout];
    rj_plugin_host::prepare(&mut config.plugins, &[])?;
    let session = Session::new(&config)?;
    std::env::set_current_dir(&folder)?;

    let (mut out, device) = (io::stdout(), &config.device.marketing_name);
    writeln!(out, "Simulating an {device} ({TARGET}), with the race detector on.")?;
    for (kernel, story) in [
        (RACY, "Two waves reverse an array through shared memory, and the barrier is missing:"),
        (CORRECT, "With the barrier, there is nothing to report:"),
    ] {
        writeln!(out, "\n{story}\n\n{}\n", definition(kernel))?;
        writeln!(out, "{} of {COUNT} values are right.", count_reversed(&session, kernel)?)?;
    }
    drop(session);
    Ok(write!(out, "{NEXT_STEPS}")?)
}

/// Fails unless the simulator gets the correct kernel's result.
pub fn check_simulator() -> Result<()> {
    let right = count_reversed(&Session::new(&Config::for_target(TARGET))?, CORRECT)?;
    ensure!(right == COUNT as usize, "the built-in kernel got only {right} of {COUNT} values right");
    Ok(())
}

/// A kernel's source, with line numbers.
fn definition(kernel: &str) -> String {
    let lines = (1..).zip(SOURCE.lines()).skip_while(|(_, line)| !line.contains(&format!(" {kernel}(")));
    let lines = lines.take_while(|(_, line)| !line.is_empty());
    lines.map(|(number, line)| format!("  {number:2} | {line}")).collect::<Vec<_>>().join("\n")
}

fn count_reversed(session: &Session, name: &str) -> Result<usize> {
    let kernel = session.load(CODE)?.into_iter().find(|kernel| kernel.name == name);
    let values: Vec<u32> = (1..=COUNT).collect();
    let address = session.allocate(size_of_val(&values[..]) as u64)?;
    session.memory().write(address, &values[..])?;
    session.launch(
        &kernel.context("the built-in code lacks a kernel")?,
        &Geometry::new([1; 3], [COUNT, 1, 1]),
        &[Value::Bytes(address.to_le_bytes().into())],
    )?;
    let results: [u32; COUNT as usize] = session.memory().read(address)?;
    Ok(results.iter().zip(values.iter().rev()).filter(|(result, expected)| result == expected).count())
}
