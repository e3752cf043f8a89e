//! `co2asm`, with clang as the judge.

use rj_code::CodeObject;
use rj_isa::Target;
use rj_testkit::{GFX1250_FLAGS, Rocm, Suite};

use crate::Folder;

/// Converts `k.co`, runs the command that is printed, and compares what llvm-objdump finds in both.
fn round_trip(folder: &Folder) -> String {
    let outcome = folder.run("co2asm k.co");
    assert!(outcome.status.success() && outcome.stderr.is_empty(), "{outcome}");
    folder.succeed(&outcome.stdout);
    let dump = |file| {
        let text = folder.succeed(&format!("llvm-objdump -s -j .text -j .rodata -j .data {file}"));
        // Addresses may move by whole pages.
        text.lines()
            .filter_map(|line| Some(line.strip_prefix(' ')?.split_once(' ')?.1.to_owned()))
            .collect::<Vec<_>>()
    };
    assert!(dump("k.co") == dump("k.new.co"), "{}", folder.run("co2asm k.co --verify"));

    let metadata = |file| {
        CodeObject::parse(&folder.read(file))
            .unwrap()
            .metadata()
            .unwrap()
            .map(|metadata| metadata.document["amdhsa.kernels"].clone())
    };
    assert_eq!(metadata("k.co"), metadata("k.new.co"));
    outcome.stdout
}

/// Puts `s_nop` after every instruction of `k.s`, which changes every distance, and reassembles.
fn insert_nops(folder: &Folder, command: &str) {
    let source = folder.text("k.s");
    let is_instruction = |line: &str| ["\ts_", "\tv_", "\t.Lpc"].iter().any(|start| line.starts_with(start));
    let lines = source
        .lines()
        .map(|line| format!("{line}\n{}", if is_instruction(line) { "\ts_nop 1\n" } else { "" }));
    folder.write("k.s", lines.collect::<String>());
    folder.succeed(command);
    let size = |file| CodeObject::parse(&folder.read(file)).unwrap().section(".text").unwrap().size;
    assert!(size("k.new.co") > size("k.co"));
}

#[test]
fn compiled_kernels_come_back_and_survive_edits() {
    let variants = [
        ("gfx90a:sramecc+:xnack-", "-mcode-object-version=4"),
        ("gfx942", "-mllvm -amdgpu-kernarg-preload-count=8"),
        ("gfx950", "-mllvm -amdgpu-s-branch-bits=5 -O0"),
        ("gfx1201", "-mwavefrontsize64 -mllvm -amdgpu-s-branch-bits=5"),
        ("gfx1250", "-mllvm -amdgpu-s-branch-bits=5"),
        ("gfx11-generic", "-Xoffload-linker --strip-all -fexceptions"),
    ];
    for (target, flags) in Target::ALL.map(|target| (target.name(), "")).into_iter().chain(variants) {
        println!("{target} {flags}");
        let folder = Folder::with_kernels(target, flags);
        let command = round_trip(&folder);
        assert_eq!(folder.text("k.s").matches(".amdhsa_kernel ").count(), 4);
        insert_nops(&folder, &command);
        folder.check_addresses("k.new.co");
    }
}

#[test]
fn the_corpus_comes_back_on_every_target() {
    let (rocm, corpus) = (Rocm::find().unwrap(), Suite::corpus().unwrap());
    // Grouped as the other tests compile them, to share their cache.
    let principal = ["gfx950", "gfx1201"];
    let others = Target::ALL
        .map(Target::name)
        .into_iter()
        .filter(|name| !principal.contains(name) && *name != "gfx1250");
    for (targets, flags) in [
        (principal.to_vec(), "-O3 -lhiprtc"),
        (principal.to_vec(), "-O0 -lhiprtc"),
        (vec!["gfx1201"], "-O3 -mwavefrontsize64 -lhiprtc"),
        (others.collect(), "-O3 -lhiprtc"),
        (vec!["gfx1250"], &GFX1250_FLAGS.join(" ")),
    ] {
        let program = rocm.compile(&corpus.source, &targets, &flags.split(' ').collect::<Vec<_>>()).unwrap();
        for target in targets {
            println!("{target} {flags}");
            let (folder, file) = (Folder::new(), std::fs::read(&program).unwrap());
            let entry = rj_code::bundles(&file).unwrap()[0]
                .best_for(&rj_code::TargetId::parse(target))
                .unwrap()
                .unwrap();
            folder.write("k.co", entry.bytes);
            round_trip(&folder);
            let as_numbers = folder
                .text("k.s")
                .lines()
                .filter(|line| line.starts_with("\t.long") && line.contains(';'))
                .count();
            assert_eq!(as_numbers, 0, "{}", folder.text("k.s"));
        }
    }
}

#[test]
fn hand_written_code_comes_back_and_survives_edits() {
    let folder = Folder::new();
    folder.assemble("gfx950", include_str!("hand_written.s"));
    let command = round_trip(&folder);
    insert_nops(&folder, &command);
    for file in ["k.co", "k.new.co"] {
        folder.succeed(&format!("rocjitsu launch {file} --block 1 out:{file}.npy:u32:1"));
        assert_eq!(folder.words(&format!("{file}.npy")), [111]);
    }
}

#[test]
fn options_choose_the_code_and_the_command() {
    let folder = Folder::with_kernels("gfx90a:xnack-", "");
    assert_eq!(folder.succeed("co2asm k.co --print-target-id"), "gfx90a:xnack-\n");
    assert!(!folder.path("k.s").exists());
    assert_eq!(
        folder.succeed("co2asm k.co -o out.s --rocm /opt/rocm --mcpu gfx90a:sramecc+"),
        "/opt/rocm/llvm/bin/clang -x assembler -target amdgcn-amd-amdhsa -mcpu=gfx90a:sramecc+:xnack- \
         -mcode-object-version=6 out.s -o out.co\n"
    );
    folder.refuse("co2asm k.co -o ./k.co", "is the input");
    folder.refuse("co2asm k.co -o absent/k.s", "cannot write absent/k.s");
    folder.refuse("co2asm k.co --verify --rocm absent", "cannot run absent/llvm/bin/clang");

    folder.compile("--offload-arch=gfx950 --offload-arch=gfx1201 -o one");
    folder.write("two", folder.read("one").repeat(2));
    folder.refuse("co2asm one", "gfx1201, gfx950; choose one with --mcpu");
    folder.refuse("co2asm two --mcpu gfx950", "--index 0 to 1");
    assert!(folder.succeed("co2asm two --mcpu gfx950 --index 1 --verify").contains("-mcpu=gfx950 "));

    folder.succeed("clang -c -target amdgcn-amd-amdhsa -mcpu=gfx950 two.s -o unlinked.o");
    folder.refuse("co2asm unlinked.o", "not linked");
    assert!(folder.succeed("rocjitsu disasm unlinked.o --kernel saxpy").contains("s_endpgm"));
}

#[test]
fn verify_fails_when_the_bytes_change() {
    // The linker leaves a wider gap between the descriptors and the code than clang's own command does.
    let folder = Folder::with_kernels("gfx950", "-Xoffload-linker -zmax-page-size=65536");
    folder.refuse("co2asm k.co --verify", "the round trip changed .rodata");
}
