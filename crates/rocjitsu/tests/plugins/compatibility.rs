//! What users rely on from one release to the next. `compatibility/README.md` says what each stored file is.

use std::path::PathBuf;
use std::process::Command;

use rj_config::{Config, Engine, Sink, Standalone};
use rj_isa::Target;
use rj_testkit::{root, snapshot};

use crate::support::{library, run, succeed};
use crate::{Folder, build_plugin, expect_in, headers};

fn kept(name: &str) -> PathBuf {
    root().join("compatibility").join(name)
}

#[test]
fn each_library_exports_what_it_did() {
    for name in env!("SHIPPED_LIBRARIES").split(' ').map(|file| file.trim_end_matches(".so")) {
        let mut nm = Command::new("nm");
        nm.args(["--dynamic", "--defined-only", "--just-symbols"]).env("LC_ALL", "C");
        let symbols = succeed(nm.arg(library().with_file_name(format!("{name}.so")))).stdout;
        snapshot(&format!("compatibility/symbols/{name}.txt"), &symbols);
    }
}

#[test]
fn the_c_headers_declare_what_they_did() {
    for (name, header) in [("plugin_abi", "plugin_abi.h"), ("rocjitsu", "rocjitsu/rocjitsu.h")] {
        let mut without_comments = Command::new("gcc");
        without_comments.args(["-fpreprocessed", "-dD", "-E", "-P"]).arg(root().join("include").join(header));
        snapshot(&format!("compatibility/headers/{name}.txt"), &succeed(&mut without_comments).stdout);
    }
}

#[test]
fn plugins_of_the_first_abi_run_and_still_compile() {
    // The headers beside a source come before any others.
    build_plugin("first-c", &kept("abi-1/traffic.c"), "");
    build_plugin("first-cpp", &kept("abi-1/mix.cpp"), "");
    let folder = Folder::new();
    let kernel = "--kernel copy_even --grid 3 --block 64 out:a.npy:u32:64 out:b.npy:u32:64";
    let outcome = folder.launch("gfx950", &format!("--plugin first-c --plugin first-cpp {kernel}"));
    expect_in(&outcome, &format!("copy_even: {} bytes loaded, {} stored\n", 3 * (128 + 16), 3 * 128));
    expect_in(&outcome, "\nglobal_store_dword 3\n");

    for (compiler, source) in [("gcc", "traffic.c"), ("g++", "mix.cpp")] {
        std::fs::copy(kept("abi-1").join(source), folder.0.path().join(source)).unwrap();
        succeed(
            Command::new(compiler)
                .args([source, "-fsyntax-only", "-I"])
                .arg(headers())
                .current_dir(&folder.0),
        );
    }
}

#[test]
fn stored_configs_mean_what_they_did() {
    for ending in ["json", "rjcf"] {
        let Standalone { gpu, max_ticks, programs } =
            Standalone::load(&kept("short-form").with_extension(ending)).unwrap();
        let Config { device, num_gpus, threads, engine, seed, strict, strict_except, plugins, timing, guest } =
            gpu.unwrap();
        assert_eq!(
            (device.target, device.compute_units(), device.local_mem_size),
            (Target::Gfx942, 80, 8 << 30)
        );
        assert_eq!((num_gpus, threads, engine, seed), (2, Some(3), Some(Engine::Interpreter), Some(7)));
        assert_eq!(
            (strict, strict_except, timing.trace),
            (true, vec!["hazards".into()], Some("trace.json".into()))
        );
        assert_eq!(
            (&plugins.list["memcheck"]["undefined"], plugins.sinks),
            (&false.into(), vec![Sink::Stderr, Sink::File])
        );
        assert_eq!(
            guest.map(|guest| (guest.device.target, guest.device.lds_size_kb)),
            Some((Target::Gfx950, 64))
        );
        assert_eq!(
            (max_ticks, programs[0].base_addr, programs[0].dispatches[0].workgroup_count),
            (Some(9), 4096, 7)
        );

        let device = Config::load(&kept("long-form").with_extension(ending)).unwrap().device;
        assert_eq!((device.target, device.num_xcc, device.compute_units()), (Target::Gfx950, 2, 10));
    }
}

/// The profile's container engine is `echo`.
#[test]
fn a_stored_profile_starts_what_it_did() {
    let mut mirage = Command::new(env!("CARGO_BIN_EXE_mirage"));
    mirage.env("MIRAGE_CONFIG", kept("mirage")).env("ROCJITSU_LIB", library());
    let outcome = succeed(mirage.args(["run", "--profile", "kept", "--", "true"]));
    let (engine, rest) = outcome.stdout.split_once(" --config-json=").unwrap();
    let (config, job) = rest.split_once(" --num-nodes=").unwrap();
    assert!(engine.contains("/usr:/data:ro --publish=8000:8000 ") && job.starts_with("2 "), "{outcome}");
    let Config { device, num_gpus, threads, plugins, .. } = Config::from_json(config).unwrap();
    assert_eq!(
        (device.target, device.local_mem_size, num_gpus, threads),
        (Target::Gfx1201, 1 << 30, 3, Some(2))
    );
    assert_eq!(plugins.list["memcheck"]["undefined"], false);
}

#[test]
fn stored_code_objects_run_and_report() {
    for file in ["translated-gfx1201.co", "patched-gfx950.co"] {
        let folder = Folder::new();
        let mut command = folder.command("launch --kernel calls --block 4");
        let outcome = succeed(command.arg(kept(file)).args(["out:a.npy:u32:4", "u32:6"]));
        let result = rj_launch::Array::read(&folder.0.path().join("a.npy")).unwrap();
        assert_eq!(*result.data, [6u32, 6, 8, 6].map(u32::to_le_bytes).concat(), "{outcome}");
        let has_profile = outcome.stderr.contains("dbi-profile: instructions=34 blocks=1/1 function=pick(");
        assert_eq!(has_profile, file.starts_with("patched"), "{outcome}");
    }
}

#[test]
fn stored_suppressions_apply() {
    let folder = Folder::new();
    let overrun = "--kernel fill --block 64 out:a.npy:u32:62 i32:0";
    std::fs::copy(kept("known.supp"), folder.0.path().join("s")).unwrap();
    expect_in(
        &folder.launch("gfx950", &format!("--plugin memcheck:suppressions=s {overrun}")),
        "  suppressed: 1\n",
    );
}

/// That of a GPU is restored in `tools/checkpoints.rs`, which knows what its kernel gives.
#[test]
fn a_stored_hart_goes_on() {
    let outcome = run(Folder::new().command("restore").arg(kept("hart-1.checkpoint")));
    assert_eq!(outcome.status.code(), Some(3000 % 256), "{outcome}");
}
