//! Turns the text of a config, in the short or the long form, into a [`Config`].

use std::path::Path;

use rj_files::Text;
use rj_files::json::{self, Fields, Node, Result};
use rj_isa::Target;

use crate::keys::{CONFIG, RISC_V};
use crate::topology::Census;
use crate::{Config, ConfigError, Device, Plugins, Timing, builtin, guest};

/// The targets of each `vm.arch`; the first is meant when nothing else names one.
pub(crate) const ARCHITECTURES: &[(&str, &[Target])] = &[
    ("cdna1", &[Target::Gfx908]),
    ("cdna2", &[Target::Gfx90a]),
    ("cdna3", &[Target::Gfx942]),
    ("cdna4", &[Target::Gfx950]),
    ("cdna5", &[Target::Gfx1250]),
    ("rdna1", &[Target::Gfx1010]),
    ("rdna2", &[Target::Gfx1030]),
    ("rdna3", &[Target::Gfx1100]),
    ("rdna3_5", &[Target::Gfx1151, Target::Gfx1150]),
    ("rdna4", &[Target::Gfx1201, Target::Gfx1200]),
];

/// `file` is how messages refer to the text.
pub(crate) fn parse(file: &str, text: impl AsRef<[u8]>) -> std::result::Result<Config, ConfigError> {
    parse_in(Some(Path::new("")), &Text::new(file, text))
}

/// `folder` is where a `simulator_config` is sought. Without one, the config may have no guest.
pub(crate) fn parse_in(folder: Option<&Path>, text: &Text) -> std::result::Result<Config, ConfigError> {
    Ok(json::read(text, &CONFIG, |top| read(top, folder))?)
}

pub(crate) fn read(top: Fields, folder: Option<&Path>) -> Result<Config> {
    let section = guest::Section::find(top)?;
    let (device, num_gpus) = match section.as_ref().map_or(Ok(None), |section| section.host_config(folder))? {
        Some(host) => (host.device, host.num_gpus),
        None => gpus(top, section.as_ref().and_then(guest::Section::host_isa))?,
    };
    let (threads, plugins) = (top.read("threads", Node::integer)?, Plugins::read(top)?);
    Ok(Config {
        device,
        num_gpus,
        threads: if plugins.profiled { Some(1) } else { threads },
        engine: top.read("engine", Node::name)?.and_then(|name| name.parse().ok()),
        seed: top.read("seed", Node::integer)?,
        strict: top.read("strict", Node::boolean)?.unwrap_or(false),
        strict_except: top.list("strict_except", |node| node.name().map(Into::into))?,
        plugins,
        timing: Timing::read(top)?,
        guest: section.map(|section| section.guest(top.get("target").is_some())).transpose()?,
    })
}

/// The device, and how many there are.
fn gpus(top: Fields, host_isa: Option<Node>) -> Result<(Device, u32)> {
    let vm = top.object("vm")?;
    let gpu = vm.object("gpu")?;
    let holder_of = |key| match (top.get(key), gpu.get(key)) {
        (Some(node), Some(_)) => Err(node.problem("is also given in `vm.gpu`", "keep one of the two")),
        (Some(_), None) => Ok(top),
        (None, _) => Ok(gpu),
    };

    let is_built_in = top.get("target").is_some() || host_isa.is_some() && top.get("vm").is_none();
    let figures = holder_of("device")?.object("device")?;
    let target = find_target(top, vm, figures, host_isa)?.ok_or_else(|| {
        top.node
            .problem("names no target", r#"add "target": "gfx950", or `gfx_target_version` in the device"#)
    })?;
    let mut device = if is_built_in { builtin::for_target(target).device } else { Device::blank(target) };
    device.read(figures)?;
    if let Some(census) = Census::of(top.object("topology")?)? {
        census.shape(&mut device);
    }
    device.derive();
    device.check(figures)?;
    Ok((device, holder_of("num_gpus")?.read("num_gpus", Node::integer)?.unwrap_or(1)))
}

/// For a key whose names are those of GPUs, and [`RISC_V`].
fn no_gpu(node: Node) -> rj_files::Mistake {
    let help = format!("run a program with `--target {RISC_V}`, or give this config to the C API");
    node.problem("describes a RISC-V hart, and no GPU", help)
}

pub(crate) fn target_named(node: Node) -> Result<Target> {
    node.name()?.parse().map_err(|_| no_gpu(node))
}

/// Five keys can name the target, and those that are present must agree.
fn find_target(top: Fields, vm: Fields, figures: Fields, host_isa: Option<Node>) -> Result<Option<Target>> {
    let mut claims: Vec<(Node, Vec<Target>)> = Vec::new();
    for node in [top.get("target"), vm.get("target"), host_isa].into_iter().flatten() {
        claims.push((node, vec![target_named(node)?]));
    }
    if let Some(node) = figures.get("gfx_target_version") {
        let version = node.integer()?;
        if let Some(target) = Target::from_version(version) {
            claims.push((node, vec![target]));
        } else if version != 0 {
            let versions = Target::ALL.map(|target| format!("{} ({target})", target.version()));
            return Err(
                node.problem("is not a supported target", format!("use one of: {}", versions.join(", ")))
            );
        }
    }
    if let Some(node) = vm.get("arch") {
        let arch = node.name()?;
        let (_, targets) = ARCHITECTURES.iter().find(|row| row.0 == arch).ok_or_else(|| no_gpu(node))?;
        claims.push((node, targets.to_vec()));
    }
    let Some(target) = claims.first().map(|(_, targets)| targets[0]) else { return Ok(None) };
    match claims.iter().find(|(_, targets)| !targets.contains(&target)) {
        Some((node, targets)) => Err(node.problem(
            format_args!("means {}, but the config's target is {target}", targets[0]),
            "make the two agree, or remove one",
        )),
        None => Ok(Some(target)),
    }
}

#[test]
fn every_target_has_an_architecture() {
    for target in Target::ALL {
        assert!(ARCHITECTURES.iter().any(|(_, targets)| targets.contains(&target)), "{target}");
    }
}
