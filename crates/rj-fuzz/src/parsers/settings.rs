//! What people write: configs, documents, suppressions, variables and a kernel's arguments.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use rj_config::mirage::{Agent, Profile, Topology};
use rj_config::{Config, Standalone};
use rj_files::Text;
use rj_launch::Array;
use rj_plugin_host::{Override, resolve_arguments};

use crate::worker::INPUT;

pub const ARGUMENTS: &str = "f32:2.5 i8:-1,0x7f bf16:1e3 null lds:64 { u64:1 out:y.npy:f16:4x8 f16:nan }";

pub const PLUGIN_ARGUMENTS: &str = r#"{"given": {"log": "a.txt", "limit": 1}, "schema": {
    "log": {"type": "string", "format": "path", "description": "Where to write"},
    "limit": {"type": "number", "default": 3}, "loud": {"type": "boolean", "default": false}}}"#;

pub fn config(_: &[u8]) -> Result<()> {
    let standalone = Standalone::load(INPUT.as_ref());
    let config = Config::load(INPUT.as_ref())?;
    assert_eq!(Config::from_json(&config.to_json()).unwrap(), config, "a program would get another config");
    Ok(standalone.map(drop)?)
}

pub fn document(input: &[u8]) -> Result<()> {
    let text = Text::new(INPUT, input);
    let blame = |origin: &rj_files::json::Origin, key| drop(origin.blame(&[key], "it is not there"));
    let topology = Topology::parse(&text).map(|topology| blame(&topology.origin, "agent"));
    let profile = Profile::parse(&text).map(|profile| blame(&profile.emulator.origin, "topology"));
    Ok(Agent::parse(&text).map(drop).or(topology).or(profile)?)
}

pub fn suppressions(input: &[u8]) -> Result<()> {
    Ok(rj_report::Suppressions::parse(&Text::new(INPUT, input)).map(drop)?)
}

/// Each line is `NAME=VALUE`.
pub fn variables(input: &[u8]) -> Result<()> {
    let pairs = input.split(|&byte| byte == b'\n' || byte == 0).filter_map(|line| {
        let (name, value) = line.split_at(line.iter().position(|&byte| byte == b'=')?);
        name.starts_with(b"R").then(|| [name, &value[1..]].map(OsStr::from_bytes))
    });
    // SAFETY: nothing here starts a thread.
    pairs.clone().for_each(|[name, value]| unsafe { std::env::set_var(name, value) });
    let outcomes = [
        Config::from_environment().map(drop).map_err(Into::into),
        rj_dbi::Instrumenter::from_environment().map(drop).map_err(Into::into),
        rj_guest::Settings::from_environment().map(drop).map_err(anyhow::Error::msg),
    ];
    // SAFETY: as above.
    pairs.for_each(|[name, _]| unsafe { std::env::remove_var(name) });
    outcomes.into_iter().collect()
}

pub fn arguments(input: &[u8]) -> Result<()> {
    let words = Vec::from_iter(String::from_utf8_lossy(input).split(' ').map(Into::into));
    Ok(rj_launch::parse_arguments(&words).map(drop)?)
}

/// Each given argument comes from a config, and then again from the command line.
pub fn plugin_arguments(input: &[u8]) -> Result<()> {
    let input: serde_json::Value = serde_json::from_slice(input)?;
    let given = input["given"].as_object().cloned().unwrap_or_default();
    let typed = |(key, value): (&String, &serde_json::Value)| Override {
        plugin: "p".into(),
        key: key.clone(),
        text: value.to_string(),
    };
    let (schema, overrides) = (input["schema"].to_string(), Vec::from_iter(given.iter().map(typed)));
    let outcomes =
        [&[], &overrides[..]].map(|overrides| resolve_arguments(&schema, &given, overrides.iter()));
    outcomes
        .into_iter()
        .try_for_each(|outcome| outcome.map(drop).map_err(|refusal| anyhow::Error::msg(refusal.problem)))
}

pub fn arrays() -> Vec<Vec<u8>> {
    let file = |(descr, shape): (&str, Vec<u64>)| {
        let mut bytes = Vec::new();
        Array { descr: descr.into(), shape, data: vec![1; 8].into() }.write(&mut bytes).unwrap();
        bytes
    };
    [("<f4", vec![2]), ("|u1", vec![2, 1, 4]), ("<c8", vec![])].map(file).into()
}

pub fn array(_: &[u8]) -> Result<()> {
    let (array, mut saved) = (Array::read(INPUT.as_ref())?, Vec::new());
    array.write(&mut saved)?;
    std::fs::write("saved", saved)?;
    assert_eq!(Array::read("saved".as_ref()).unwrap(), array, "a result would be saved wrongly");
    Ok(std::fs::remove_file("saved")?)
}
