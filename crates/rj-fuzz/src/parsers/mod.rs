//! Everything of ours that reads what comes from outside. Each goes on to use what it has accepted, as a command would.

mod code;
mod daemon;
mod machines;
mod packets;
mod process;
mod settings;

use fastrand::Rng;

pub use self::daemon::serve_as_daemon;
use crate::mutate::{self, Mutator};
use crate::seeds::{self, files};

pub struct Parser {
    pub name: &'static str,
    /// How many cases the tests run.
    pub cases: u32,
    pub mutate: Mutator,
    pub read: fn(&[u8]) -> anyhow::Result<()>,
    pub seeds: fn() -> Vec<Vec<u8>>,
}

const fn parser(
    name: &'static str,
    cases: u32,
    mutate: Mutator,
    read: fn(&[u8]) -> anyhow::Result<()>,
    seeds: fn() -> Vec<Vec<u8>>,
) -> Parser {
    Parser { name, cases, mutate, read, seeds }
}

#[rustfmt::skip]
pub const PARSERS: &[Parser] = &[
    parser("config", 400, mutate::json, settings::config, || files(&["configs/gfx1201_r9700.json", "compatibility/short-form.json", "compatibility/long-form.json"])),
    parser("flatbuffer", 200, mutate::bytes, settings::config, || files(&["compatibility/short-form.rjcf", "compatibility/long-form.rjcf"])),
    parser("device", 150, mutate::json, machines::device, machines::devices),
    parser("mirage", 400, mutate::json, settings::document, || files(&["compatibility/mirage/agent", "compatibility/mirage/topology", "compatibility/mirage/profile"])),
    parser("suppressions", 400, mutate::text, settings::suppressions, || files(&["compatibility/known.supp"])),
    parser("variables", 200, mutate::text, settings::variables, || files(&["crates/rj-fuzz/seeds/variables.txt"])),
    parser("arguments", 400, mutate::text, settings::arguments, || vec![settings::ARGUMENTS.into()]),
    parser("plugin-arguments", 200, mutate::json, settings::plugin_arguments, || vec![settings::PLUGIN_ARGUMENTS.into()]),
    parser("uri", 200, mutate::text, process::uri, || process::URIS.map(Vec::from).into()),
    parser("maps", 200, mutate::text, process::area, || process::AREAS.map(Vec::from).into()),
    parser("npy", 400, mutate::text, settings::array, settings::arrays),
    parser("bundle", 200, mutate::elf, code::bundle, seeds::bundles),
    parser("code-object", 1000, mutate::elf, code::code_object, seeds::code_objects),
    parser("listing", 150, mutate::elf, code::listing, seeds::code_objects),
    parser("instructions", 1000, mutate::bytes, code::instructions, code::texts),
    parser("waitcheck", 200, mutate::elf, code::waitcheck, seeds::code_objects),
    parser("instrument", 200, mutate::elf, code::instrument, seeds::code_objects),
    parser("translate", 150, mutate::elf, code::translate, seeds::code_objects),
    parser("launch", 200, mutate::elf, machines::launch, seeds::code_objects),
    parser("tools-manifest", 100, mutate::json, code::tools_manifest, code::tools_manifests),
    parser("translation-manifest", 100, mutate::json, machines::translation_manifest, machines::translation_manifests),
    parser("translation-cache", 10, mutate::bytes, code::cache, || vec![vec![0; 8]]),
    parser("checkpoint", 150, machines::mutate_checkpoint, machines::checkpoint, machines::checkpoints),
    parser("riscv", 200, mutate::elf, machines::hart, || vec![seeds::hart_program()]),
    parser("packets", 400, mutate::bytes, packets::queue, packets::rings),
    parser("daemon", 150, mutate::json_lines, daemon::converse, || files(&["crates/rj-fuzz/seeds/conversation.jsonl"])),
];

/// For the choices that a command line would make. They follow from the input, so that a finding is one file.
fn choices(input: &[u8]) -> Rng {
    let mut sum = flate2::Crc::new();
    sum.update(input);
    Rng::with_seed(sum.sum().into())
}
