//! What strict mode stops at, and what it lets pass.

use rj_code::DescriptorField as F;
use rj_exec::{FaultKind, Strict};
use rj_isa::Target::{self, *};

use crate::machine::{Machine, assemble};

/// A wave with 32 SGPRs and 16 VGPRs, 8 accumulation registers if they share a file, 100 bytes of LDS and
/// 8 of scratch. Returns the fault, its instruction and the earlier one.
fn verdict_except(target: Target, except: &[&str], text: &str) -> String {
    let mut machine = Machine::new(target, target.default_wave_size());
    let registers = if F::AccumOffset.exists_on(target) { 24 } else { 16 };
    let granules = registers / target.vgpr_granule(machine.wave) - 1;
    machine.descriptor.extend([(F::VgprGranules, granules), (F::AccumOffset, 3), (F::SgprGranules, 3)]);
    (machine.launch.lds_bytes, machine.launch.scratch_bytes) = (100, 8);
    machine.strict = Some(Strict { except: except.iter().map(|&name| name.to_owned()).collect() });
    let code = assemble(target, machine.wave, &format!("{}\n s_endpgm", text.replace(';', "\n")));
    let verdicts = [None, Some(1)].map(|seed| {
        machine.seed = seed;
        let Err(fault) = machine.run(&code, machine.buffer(&[0; 64])) else { return "passes".to_owned() };
        let earlier = match &fault.kind {
            FaultKind::Strict(violation) => {
                violation.earlier.as_ref().map(|earlier| format!(" | {}", earlier.1))
            }
            _ => None,
        };
        format!("{} | {}{}", fault.kind, fault.instruction.unwrap(), earlier.unwrap_or_default())
    });
    assert_eq!(verdicts[0], verdicts[1], "a seed makes no difference");
    verdicts[0].trim_start_matches("strict mode: ").to_owned()
}

fn verdict(target: Target, text: &str) -> String {
    verdict_except(target, &[], text)
}

#[test]
fn a_missing_wait_is_named_in_each_target_s_terms() {
    let loads = "global_load_dword v1, v0, s[0:1]; global_load_dword v2, v0, s[0:1]";
    for (target, wait) in
        [(Gfx908, "s_waitcnt vmcnt(1)"), (Gfx1030, "s_waitcnt vmcnt(1)"), (Gfx1250, "s_wait_loadcnt 0x1")]
    {
        let found = verdict(target, &format!("{loads}; v_mov_b32 v3, v1"));
        let expected = format!("missing `{wait}` before v1 is read | v_mov_b32_e32 v3, v1 | global_load_");
        assert!(found.starts_with(&expected), "{found}");
        assert_eq!(verdict(target, &format!("{loads}; {wait}; v_mov_b32 v3, v1")), "passes");
    }
    assert_eq!(
        verdict(
            Gfx950,
            "s_load_dword s4, s[0:1], 0; ds_read_b32 a1, v0; s_waitcnt lgkmcnt(1); s_mov_b32 s4, 0"
        ),
        "missing `s_waitcnt lgkmcnt(0)` before s4 is overwritten | s_mov_b32 s4, 0 | s_load_dword s4, s[0:1], 0x0"
    );
    assert!(verdict(Gfx950, "ds_read_b32 a1, v0; v_accvgpr_read_b32 v0, a1").contains("before a1 is read"));
}

#[test]
fn only_the_lanes_and_bytes_of_a_load_need_its_wait() {
    let load = "s_mov_b32 exec_lo, 1; ds_load_u16_d16 v1, v0";
    assert_eq!(verdict(Gfx1201, &format!("{load}; v_mov_b16 v2.l, v1.h")), "passes");
    assert_eq!(verdict(Gfx1201, &format!("{load}; s_mov_b32 exec_lo, 2; v_mov_b32 v2, v1")), "passes");
    assert_eq!(verdict(Gfx1201, &format!("{load}; ds_load_b32 v1, v0")), "passes");
    assert!(
        verdict(Gfx1201, &format!("{load}; s_mov_b32 exec_lo, 2; v_readlane_b32 s4, v1, 0"))
            .starts_with("missing")
    );
    assert!(
        verdict(Gfx1201, &format!("{load}; s_mov_b32 m0, 1; v_movrels_b32 v2, v0")).contains("v1 is read")
    );
}

#[test]
fn a_flat_load_needs_the_wait_of_the_paths_that_it_takes() {
    let after = |lds_lanes, wait| {
        let address = "s_mov_b64 s[4:5], src_shared_base; v_mov_b32 v2, s0; v_mov_b32 v3, s1";
        let to_lds =
            format!("s_mov_b64 exec, {lds_lanes}; v_mov_b32 v2, 0; v_mov_b32 v3, s5; s_mov_b64 exec, -1");
        verdict(
            Gfx942,
            &format!(
                "{address}; {to_lds}; flat_load_dword v1, v[2:3]; s_waitcnt {wait}(0); v_mov_b32 v0, v1"
            ),
        )
    };
    assert_eq!([after(0, "vmcnt"), after(-1, "lgkmcnt")], ["passes"; 2]);
    for (lds_lanes, wait, missing) in
        [(0, "lgkmcnt", "vm"), (-1, "vmcnt", "lgkm"), (1, "vmcnt", "lgkm"), (1, "lgkmcnt", "vm")]
    {
        assert!(after(lds_lanes, wait).starts_with(&format!("missing `s_waitcnt {missing}cnt(0)`")));
    }
}

#[test]
fn a_hazard_is_found_on_the_path_that_the_wave_takes() {
    let looped = |passes| {
        format!(
            "s_mov_b32 s4, {passes}; top: v_mov_b32 v2, v1 row_shr:1; s_nop 1; s_sub_u32 s4, s4, 1
                 s_cmp_lg_u32 s4, 0; v_mov_b32 v1, 0; s_cbranch_scc1 top"
        )
    };
    assert_eq!(verdict(Gfx90a, &looped(1)), "passes");
    assert_eq!(
        verdict(Gfx90a, &looped(2)),
        "missing `s_nop 0` for the hazard vgpr-to-dpp on v1 (1 of 2 wait states) \
         | v_mov_b32_dpp v2, v1 row_shr:1 row_mask:0xf bank_mask:0xf | v_mov_b32_e32 v1, 0"
    );
    assert_eq!(verdict_except(Gfx90a, &["vgpr-to-dpp"], &looped(2)), "passes");
    assert_eq!(verdict_except(Gfx90a, &["hazards"], &looped(2)), "passes");
}

#[test]
fn nothing_may_lie_beyond_what_the_descriptor_allocates() {
    for (target, check, inside, outside, problem) in [
        (Gfx1201, "registers", "v_mov_b32 v15, 0", "v_mov_b32 v16, 0", "v16 is beyond the 16 VGPRs"),
        (Gfx942, "registers", "v_mov_b64 v[14:15], 0", "v_mov_b32 v16, 0", "v16 is beyond the 16 VGPRs"),
        (Gfx942, "registers", "ds_read_b32 a7, v0", "ds_read_b32 a8, v0", "a8 is beyond the 8 accumulation"),
        (Gfx908, "registers", "s_mov_b32 s31, 0", "s_mov_b32 s32, 0", "s32 is beyond the 32 SGPRs"),
        (
            Gfx1030,
            "registers",
            "s_mov_b32 m0, 5; v_movreld_b32 v10, 0",
            "s_mov_b32 m0, 6; v_movreld_b32 v10, 0",
            "v16 is",
        ),
        (
            Gfx950,
            "lds",
            "ds_read_b32 v1, v2 offset:96",
            "ds_write_b64 v2, v[2:3] offset:96",
            "store to LDS offset 0x64",
        ),
        (
            Gfx1100,
            "lds",
            "ds_add_u32 v2, v2 offset:96",
            "ds_load_u8 v1, v2 offset:100",
            "load from LDS offset 0x64",
        ),
        (
            Gfx1201,
            "scratch",
            "scratch_store_b32 off, v0, off offset:4",
            "scratch_store_b32 off, v0, off offset:8",
            "store to scratch",
        ),
    ] {
        assert_eq!(verdict(target, inside), "passes", "{inside}");
        let found = verdict(target, outside);
        assert!(found.starts_with(problem), "{found}");
        assert_eq!(verdict_except(target, &[check], outside), "passes", "{outside}");
    }
}
