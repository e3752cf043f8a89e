//! Configs that `flatc` has compiled with the schema that ships.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rj_config::{Config, Standalone};

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn long_form(folder: &Path) -> PathBuf {
    let path = folder.join("long_form.json");
    fs::write(
        &path,
        include_str!("../../../compatibility/long-form.json")
            .replace(r#""plugins": {}"#, r#""plugins": "{}""#),
    )
    .unwrap();
    path
}

fn compile(schema: &Path, json: &Path, folder: &Path) -> PathBuf {
    let mut flatc = Command::new("flatc");
    let output = flatc
        .args(["--binary", "--unknown-json", "-o"])
        .args([folder, schema, json])
        .output()
        .expect("flatc");
    assert!(output.status.success(), "{}: {output:?}", json.display());
    folder.join(json.with_extension("rjcf").file_name().unwrap())
}

#[test]
fn a_compiled_config_means_what_its_json_does() {
    let folder = tempfile::tempdir().unwrap();
    let shipped = fs::read_dir(project("configs")).unwrap().map(|entry| entry.unwrap().path());
    let shipped = shipped.filter(|path| path.extension().is_some_and(|end| end == "json"));
    let long = (long_form(folder.path()), project("compatibility/long-form.json"));
    for (source, json) in shipped.map(|path| (path.clone(), path)).chain([long]) {
        let binary = compile(&project("schemas/config.fbs"), &source, folder.path());
        assert_eq!(Config::load(&binary).unwrap(), Config::load(&json).unwrap(), "{}", json.display());
    }
}

#[test]
fn zeros_plugins_and_programs_arrive() {
    let folder = tempfile::tempdir().unwrap();
    let text = |plugins: &str| {
        let programs =
            r#"[{"binary_path": "a.bin", "base_addr": 4096, "dispatches": [{"workgroup_count": 7}]}]"#;
        format!(
            r#"{{"target": "gfx942", "seed": 0, "max_ticks": 9, "plugins": {plugins}, "vm": {{"programs": {programs}}}}}"#
        )
    };
    let (json, plugins) = (folder.path().join("a.json"), r#"{"race": {"global": true}}"#);
    fs::write(&json, text(&format!("{plugins:?}"))).unwrap();
    let config = Standalone::load(&compile(&project("schemas/config.fbs"), &json, folder.path())).unwrap();
    fs::write(&json, text(plugins)).unwrap();
    assert_eq!(config, Standalone::load(&json).unwrap());
    assert_eq!(config.programs[0].dispatches[0].kernel_entry_pc, 4096);
    assert_eq!((config.gpu.unwrap().seed, config.max_ticks), (Some(0), Some(9)));
}

#[test]
fn a_damaged_or_newer_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (schema, json) = (folder.path().join("newer.fbs"), folder.path().join("a.json"));
    let current = fs::read_to_string(project("schemas/config.fbs")).unwrap();
    fs::write(&schema, current.replacen("\n}\n", "\n  novelty: bool;\n}\n", 1)).unwrap();
    fs::write(&json, r#"{"target": "gfx942", "novelty": true}"#).unwrap();
    let error = Config::load(&compile(&schema, &json, folder.path())).unwrap_err();
    assert!(error.to_string().contains("newer schema"), "{error}");

    let binary = compile(&schema, &long_form(folder.path()), folder.path());
    let bytes = fs::read(&binary).unwrap();
    let load = |bytes: &[u8]| fs::write(&binary, bytes).map(|()| Config::load(&binary)).unwrap();
    // The last few bytes are padding.
    assert!((0..bytes.len() - 4).step_by(7).all(|len| load(&bytes[..len]).is_err()));
    let with_flip = |at: usize| [&bytes[..at], &[bytes[at] ^ 0xfc], &bytes[at + 1..]].concat();
    let refused = (0..bytes.len()).step_by(3).filter(|&at| load(&with_flip(at)).is_err()).count();
    assert!(refused > bytes.len() / 9, "{refused} of {} bytes", bytes.len());
}
