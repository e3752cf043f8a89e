//! The observation contract. Each file in `cases/` is a kernel, whose first line gives its target and options.
//! After `;=` stands all that the plugin must print for that line, in any order.

use std::collections::BTreeSet;
use std::process::Command;

use crate::support::succeed;
use crate::{Folder, build_plugin, here};

/// A kernel whose one argument is a buffer. Its code keeps the line numbers of the case.
fn wrap(target: &str, code: &str) -> String {
    let own = match target {
        "gfx950" => ".amdhsa_accum_offset 32",
        _ => ".amdhsa_wavefront_size32 1",
    };
    let metadata = "{amdhsa.version: [1, 2], amdhsa.kernels: [{.name: k, .symbol: k.kd, .kernarg_segment_size: 8, \
        .kernarg_segment_align: 8, .group_segment_fixed_size: 2048, .private_segment_fixed_size: 16, .wavefront_size: 64, \
        .sgpr_count: 32, .vgpr_count: 40, .max_flat_workgroup_size: 256, \
        .args: [{.offset: 0, .size: 8, .value_kind: global_buffer}]}]}";
    format!(
        "k: {code}\n.size k, . - k\n.type k, @function\n.globl k\n.protected k\n.rodata\n.p2align 6\n.amdhsa_kernel k\n\
         .amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_next_free_vgpr 40\n.amdhsa_next_free_sgpr 32\n\
         .amdhsa_group_segment_fixed_size 2048\n.amdhsa_private_segment_fixed_size 16\n{own}\n.end_amdhsa_kernel\n\
         .amdgpu_metadata\n---\n{metadata}\n...\n.end_amdgpu_metadata\n"
    )
}

#[test]
fn hooks_see_exactly_what_each_instruction_does() {
    build_plugin("registers", &here("registers.cpp"), "-std=c++20");
    build_plugin("events", &here("events.c"), "");
    let mut wrong = Vec::new();
    for path in here("cases").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let (folder, code) = (Folder::new(), std::fs::read_to_string(&path).unwrap());
        let (target, options) = code.lines().next().unwrap()[2..].split_once(' ').unwrap();
        folder.write("k.s", &wrap(target, &code));
        let true16 =
            if target == "gfx1201" { "-Xclangas -target-feature -Xclangas +real-true16" } else { "" };
        let flags = format!("-g -target amdgcn-amd-amdhsa -mcpu={target} k.s -o k.co {true16}");
        succeed(
            Command::new(concat!("clang-", env!("LLVM_MAJOR")))
                .args(flags.split_whitespace())
                .current_dir(&folder.0),
        );
        let printed =
            succeed(&mut folder.command(&format!("launch k.co {options} out:out.npy:u32:256"))).stderr;
        for (number, expected) in
            (1..).zip(code.lines()).filter_map(|(number, line)| Some((number, line.split_once(";=")?.1)))
        {
            let expected: BTreeSet<_> =
                expected.split(';').map(str::trim).filter(|event| !event.is_empty()).collect();
            let got: BTreeSet<_> =
                printed.lines().filter_map(|line| line.strip_prefix(&format!("{number} "))).collect();
            if got != expected {
                wrong.push(format!("{}:{number}: got {got:?}", path.display()));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn atomics_come_in_their_true_order_on_several_threads_and_every_engine() {
    build_plugin("events", &here("events.c"), "");
    for engine in ["", "--engine interpreter"] {
        let options = "--kernel count --grid 12 --block 1 --threads 3 --plugin events:order=true out:out.npy:u32:1 i32:2000";
        let outcome = Folder::new().launch("gfx1201", &format!("{engine} {options}"));
        let results = outcome
            .stderr
            .lines()
            .filter(|line| line.contains("atomic"))
            .map(|line| line.rsplit('>').next().unwrap());
        assert!(results.map(|old| u32::from_str_radix(old, 16).unwrap()).eq(0..24000), "{outcome}");
    }
}
