//! The built-in devices and the names that lead to them.

use std::path::Path;

use rj_config::{Config, profile_names, shipped_names};
use rj_isa::Target;

#[test]
fn every_target_has_its_real_part() {
    let compute_units: [_; Target::ALL.len()] = [120, 104, 304, 256, 40, 60, 96, 16, 32, 32, 64, 256];
    for (target, units) in Target::ALL.into_iter().zip(compute_units) {
        let device = Config::for_target(target).device;
        assert_eq!((device.target, device.compute_units()), (target, units));
        assert_eq!(device.lds_size_kb * 1024, target.lds_bytes(), "{target}");
        assert_eq!(device.wave_front_size as usize, target.default_wave_size().lanes(), "{target}");
    }
}

#[test]
fn the_folder_and_the_compiled_in_list_agree() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../configs");
    assert_eq!(folder.read_dir().unwrap().count(), shipped_names().len());
    for name in shipped_names() {
        let file = Config::load(&folder.join(format!("{name}.json"))).unwrap();
        assert_eq!(file, Config::for_profile(name).unwrap());
    }
}

#[test]
fn json_round_trips() {
    for name in profile_names() {
        let config = Config { threads: Some(3), ..Config::for_profile(name).unwrap() };
        assert_eq!(Config::from_json(&config.to_json()).unwrap(), config);
    }
}

#[test]
fn amds_names_lead_to_the_same_devices() {
    for (name, target, gpus) in [
        ("mi350x", Target::Gfx950, 1),
        ("rocjitsu-MI300X", Target::Gfx942, 1),
        ("mi450x", Target::Gfx1250, 1),
        ("gfx950_mi355x_kmd_2gpu", Target::Gfx950, 2),
        ("amdgpu_rdna4_gfx1201_r9700_kmd", Target::Gfx1201, 1),
    ] {
        let config = Config::for_profile(name).unwrap();
        assert_eq!((config.device.target, config.num_gpus), (target, gpus), "{name}");
    }
}

#[test]
fn a_shipped_file_stands_in_only_for_its_usual_path() {
    let config = Config::load(Path::new("configs/gfx950_cdna4_kmd.json")).unwrap();
    assert_eq!(config, Config::for_target(Target::Gfx950));
    let error = Config::load(Path::new("mine/gfx950_cdna4_kmd.json")).unwrap_err().to_string();
    assert!(error.starts_with("cannot read the config mine/gfx950_cdna4_kmd.json"), "{error}");
}

#[test]
fn names_without_a_device_say_why() {
    let error = |name| Config::for_profile(name).unwrap_err().to_string();
    assert_eq!(error("mi350"), "unknown profile `mi350`\n  help: did you mean `mi350x`?");
    assert!(error("gfx1251_synthetic").contains("needs the target gfx1251"));
}
