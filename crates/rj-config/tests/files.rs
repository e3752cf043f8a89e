//! Both forms of config, as people save them and as they get them wrong.

use std::ffi::OsString;
use std::path::Path;

use rj_config::{Config, handoff};
use rj_isa::Target;

const LONG_FORM: &str = include_str!("../../../compatibility/long-form.json");

fn load(bytes: &[u8]) -> Result<Config, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Config::load(file.path()).map_err(|error| error.to_string())
}

#[test]
fn the_long_form_takes_its_shape_from_the_tree() {
    let Config { device, num_gpus, threads, .. } = Config::from_json(LONG_FORM).unwrap();
    assert_eq!((device.target, num_gpus, threads), (Target::Gfx950, 1, None));
    assert_eq!((device.num_xcc, device.num_shader_engines, device.num_cu_per_sh), (2, 2, 3));
    assert_eq!((device.compute_units(), device.unique_id), (10, 0xfedc_ba98_7654_3211));
    assert_eq!((device.vendor_id, device.max_waves_per_simd, device.wave_front_size), (4098, 10, 64));
}

#[test]
fn the_short_form_changes_a_built_in_device() {
    let text = r#"{"target": "GFX942:xnack-", "device": {"num_xcc": 2, "local_mem_size": 0x40000000}}"#;
    let device = Config::from_json(text).unwrap().device;
    assert_eq!((device.compute_units(), device.local_mem_size), (2 * 4 * 10, 1 << 30));
    assert_eq!(device.marketing_name, "AMD Instinct MI300X");
}

#[test]
fn profiled_means_one_worker() {
    assert_eq!(Config::from_json(r#"{"target": "gfx950", "profiled": true}"#).unwrap().threads, Some(1));
}

#[test]
fn every_way_of_saving_means_the_same() {
    let marked = format!("\u{feff}{LONG_FORM}");
    let commented = LONG_FORM.replace("5000,", "5000, // ticks\n /* more */ \"_note\": 1,");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let variants: [Vec<u8>; 8] = [
        marked.clone().into(),
        commented.replace('\n', "\r\n").into(),
        commented.replace('\n', "\r").into(),
        LONG_FORM.replace("2147483648", "\"2147483648\",").into(),
        [b"// Gr\xf6\xdfe\n", LONG_FORM.as_bytes()].concat(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        LONG_FORM
            .replace("\"cdna4\"", "\"CDNA4\", target: 'GFX950:sramecc+:xnack-'")
            .replace("xcd", "XCD")
            .into(),
    ];
    for (index, bytes) in variants.iter().enumerate() {
        assert_eq!(load(bytes), Ok(Config::from_json(LONG_FORM).unwrap()), "variant {index}");
    }
}

#[test]
fn each_mistake_gets_its_line_key_and_cure() {
    for (right, wrong, line, message, help) in [
        ("\"simd_count\"", "\"simdcount\"", 17, "unknown key `vm.gpu.device.simdcount`", "`simd_count`?"),
        (": 40,", ": -4,", 17, "`vm.gpu.device.simd_count` cannot be -4", "from 0 to 1048576"),
        (": 40,", ": 4,", 17, "leaves a die without a compute unit", "at least 8"),
        (": 40,", ": 40, \"simd_count\": 8,", 17, "is given twice", "keep one"),
        (": 160", ": 161", 18, "more than a workgroup can have on gfx950", "at most 160"),
        ("90500", "90006", 14, "is not a supported target", "90500 (gfx950)"),
        ("cdna4", "rdna4", 8, "`vm.arch` means gfx1201, but the config's target is gfx950", "agree"),
        ("cdna4", "sparc", 8, "is not a supported architecture", "cdna1"),
        ("cdna4", "rv64i", 8, "describes a RISC-V hart", "--target rv64i"),
        ("\"num_gpus\": 1", "\"num_gpus\": 0", 10, "`vm.gpu.num_gpus` cannot be 0", "from 1 to 64"),
        ("io[0:2]", "io[2:0]", 30, "has a bad range", "START below END"),
        ("io[0:2]", "io[0:99]", 33, "builds more than 64 dies", "smaller range"),
        ("\"xcd\"", "\"xdc\"", 35, "is not a type of part", "`xcd`?"),
        ("\"plugins\": {}", "\"kernel_profile\": \"a.html\"", 4, "rules out `kernel_profile`", "clocked"),
        ("\"plugins\": {}", "\"trace\": \"\"", 6, "`trace` is empty", "name of a file"),
        ("\"plugins\": {}", "\"plugins\": {\"race\": {\"a\": []}}", 6, "`plugins.race.a` must be", "single"),
        ("\"plugins\": {}", "\"plugins\": [\"race\"]", 6, "`plugins` must be an object", "between"),
        ("\"plugins\": {}", "\"dbt_guest\": {\"enabled\": true}", 6, "has no `guest_isa`", "guest_isa"),
        ("\"plugins\": {}", "\"strict_except\": [\"wait\"]", 6, "is not a check of strict mode", "`waits`?"),
        (
            "\"plugins\": {}",
            "\"sinks\": {\"types\": [\"stder\"]}",
            6,
            "`sinks.types[0]` is not a sink",
            "`stderr`?",
        ),
        ("Two", "Tw\u{fffd}", 12, "this character is not UTF-8", "save the file as UTF-8"),
        ("5000,", "5000", 2, "expected comma", "JSON"),
    ] {
        let error = Config::from_json(&LONG_FORM.replacen(right, wrong, 1)).unwrap_err().to_string();
        let (first, last) = (error.lines().next().unwrap(), error.lines().last().unwrap());
        assert!(first.starts_with(&format!("config:{line}:")) && first.contains(message), "{error}");
        assert!(last.starts_with("  help: ") && last.contains(help), "{error}");
    }
}

#[test]
fn what_is_no_config_is_refused() {
    let (deep, long) = ("[".repeat(100_000), format!("{{{}: 1}}", "k".repeat(1 << 20)));
    for (text, message) in [
        ("", "is empty"),
        ("{}", "names no target"),
        ("[]", "must be an object"),
        (&deep, "nesting depth"),
        (&long, "unknown key"),
    ] {
        let error = load(text.as_bytes()).unwrap_err();
        assert!(error.contains(message) && error.len() < 2000, "{error}");
    }
    assert!(Config::load(Path::new("/dev/zero")).unwrap_err().to_string().contains("larger than 4 MiB"));
}

#[test]
fn no_truncation_panics_or_loads() {
    let text = LONG_FORM.trim_end().replace("Two", "Двa");
    for end in 0..text.len() {
        assert!(Config::from_json(&text[..text.floor_char_boundary(end)]).is_err());
    }
}

#[test]
fn the_environment_is_read_in_order() {
    let dir = tempfile::tempdir().unwrap();
    let receive = |variables: &[(&str, &str)]| {
        let lookup =
            |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| OsString::from(pair.1));
        handoff::receive(&lookup)
            .map(|config| (config.device.target, config.threads))
            .map_err(|e| e.to_string())
    };
    let runtime = (handoff::RUNTIME_DIR, dir.path().to_str().unwrap());
    assert!(receive(&[runtime]).unwrap_err().contains("without a config"));

    std::fs::write(dir.path().join("config_path"), "configs/gfx1151.json\n").unwrap();
    assert_eq!(receive(&[runtime]), Ok((Target::Gfx1151, None)));

    let launch = tempfile::tempdir().unwrap();
    std::fs::write(launch.path().join("config_path"), "configs/gfx1250.json").unwrap();
    let invocation = (handoff::INVOCATION_DIR, launch.path().to_str().unwrap());
    assert_eq!(receive(&[runtime, invocation]), Ok((Target::Gfx1250, None)));

    let text = (handoff::CONFIG_JSON, r#"{"target": "gfx908", "threads": 2}"#);
    assert_eq!(receive(&[runtime, invocation, text]), Ok((Target::Gfx908, Some(2))));
    assert_eq!(receive(&[text, (handoff::THREADS, "5")]), Ok((Target::Gfx908, Some(5))));
}
