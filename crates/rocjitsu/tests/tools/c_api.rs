//! The C API, from C programs that are built as its users build them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::Folder;
use crate::checkpoints::{expected, with_long_kernel};

/// Cargo builds the library as a dev-dependency, so it lies beside the test's own executable.
fn library_folder() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("")
}

fn build(folder: &Folder, source: &str, language: &str) {
    let package = Path::new(env!("CARGO_BIN_EXE_rocjitsu")).with_file_name("rocjitsu.pc");
    let libraries = format!("--define-variable=libdir={}", library_folder().display());
    let flags = folder.succeed(&format!("pkg-config --cflags --libs {libraries} {}", package.display()));
    folder.write("source", source);
    folder.succeed(&format!("clang -Wall -Wextra -Werror -pthread -x {language} source {flags} -o client"));
}

fn client(folder: Folder) -> Folder {
    build(&folder, include_str!("c_api.c"), "c");
    folder
}

#[test]
fn the_example_runs_as_c_and_as_cpp() {
    let folder = Folder::with_kernels("gfx950", "");
    for language in ["c", "c++"] {
        build(&folder, include_str!("../../../../examples/c-api/saxpy.c"), language);
        assert!(folder.succeed("./client k.co").ends_with("y[999] = 1999\n"));
    }
}

#[test]
fn the_library_exports_what_the_header_declares() {
    let library = library_folder().join("librocjitsu_capi.so");
    let symbols = Folder::new().succeed(&format!("llvm-nm -D --defined-only -j {}", library.display()));
    let code = include_str!("../../../../include/rocjitsu/rocjitsu.h")
        .lines()
        .filter(|line| !line.starts_with("//"));
    let declared = code.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next());
    let declared: BTreeSet<&str> = declared.filter(|name| name.starts_with("rj_")).collect();
    assert_eq!(symbols.lines().collect::<BTreeSet<_>>(), declared);
}

#[test]
fn a_kernel_goes_on_in_another_process() {
    let folder = client(with_long_kernel("gfx942"));
    let address = folder.succeed("./client save");
    let output = folder.succeed(&format!("./client restore {address}"));
    assert_eq!(output.lines().map(|line| line.parse().unwrap()).collect::<Vec<u32>>(), expected(3, 4000));
}

#[test]
fn a_configs_programs_run_up_to_its_limit() {
    let folder = client(Folder::new());
    let text = "v_lshl_add_u32 v0, s0, 7, v0\n v_lshlrev_b32 v1, 2, v0\n s_mov_b64 s[2:3], 0x11000
                global_store_dword v1, v0, s[2:3]\n s_endpgm\n .org 8192";
    folder.write("k.s", text);
    folder.succeed("llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx950 -filetype=obj k.s -o k.o");
    folder.succeed("llvm-objcopy -O binary -j .text k.o k.bin");
    crate::riscv::assemble(
        &folder,
        "li a0, 0\n li a1, 1000\n 1: addi a0, a0, 3\n addi a1, a1, -1\n bnez a1, 1b\n li a7, 93\n ecall",
    );
    folder.succeed("./client programs");
}

#[test]
fn code_is_listed_decoded_and_translated() {
    let folder = client(Folder::with_kernels("gfx950", ""));
    let ours = folder.succeed("./client code");
    let theirs = folder.succeed("llvm-objdump -dz --no-show-raw-insn k.co");
    let theirs = theirs.lines().filter_map(|line| Some(line.strip_prefix('\t')?.split("//").next()?.trim()));
    // LLVM prints a branch's distance unsigned.
    let is_comparable = |line: &&str| !line.contains("branch");
    assert_eq!(
        ours.lines().filter(is_comparable).collect::<Vec<_>>(),
        theirs.filter(is_comparable).collect::<Vec<_>>()
    );
}

#[test]
fn the_driver_answers_and_plugins_load() {
    let folder = client(Folder::with_kernels("gfx950", ""));
    let outcome = folder.run("./client driver");
    assert!(outcome.status.success() && outcome.stderr.contains("Kernel #1 dispatch"), "{outcome}");
}

#[test]
fn a_daemon_starts_serves_and_leaves_nothing() {
    let folder = client(Folder::new());
    let before = folder.contents();
    let (library, command) = (library_folder().join("librocjitsu.so"), env!("CARGO_BIN_EXE_rocjitsu"));
    folder.succeed(&format!("env ROCJITSU_LIB={} ./client daemon {command}", library.display()));
    assert!(folder.contents() == before);
}

#[test]
fn null_and_invalid_arguments_give_a_status() {
    let folder = Folder::with_kernels("gfx950", "");
    // Every function that the header declares is called with nothing but zeros.
    let header = include_str!("../../../../include/rocjitsu/rocjitsu.h");
    let code: String = header.lines().filter(|line| !line.trim_start().starts_with(['/', '#'])).collect();
    let mut calls = String::new();
    for (start, parameters) in code.split(';').filter_map(|declaration| declaration.split_once('(')) {
        let (name, count) = (start.rsplit([' ', '*']).next().unwrap(), parameters.split(',').count());
        let call = format!("{name}({})", vec!["0"; if parameters == "void)" { 0 } else { count }].join(", "));
        calls += &match start.contains("rj_status_t ") && name != "rj_daemon_stop" {
            true => format!("if ({call} != ROCJITSU_STATUS_INVALID_ARGUMENT) puts(\"{name}\");\n"),
            false => format!("{call};\n"),
        };
    }
    assert!(calls.lines().count() > 70);
    build(
        &folder,
        &format!("#include <rocjitsu/rocjitsu.h>\n#include <stdio.h>\nint main() {{\n{calls}}}"),
        "c",
    );
    assert_eq!(folder.succeed("./client"), "");
    client(folder).succeed("./client mistakes");
}
