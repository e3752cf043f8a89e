//! What a seed changes: when results land, when LDS is accessed, and whose turn it is.

use std::collections::BTreeSet;

use rj_exec::FaultKind;
use rj_isa::{Target, WaveSize};

use crate::machine::{Machine, assemble};

/// What `text` leaves in 32 dwords that start as 100, 101..., under each of some seeds.
fn outcomes(target: Target, [workgroups, waves]: [u32; 2], text: &str) -> Vec<Vec<u32>> {
    let wave = target.default_wave_size();
    let code = assemble(target, wave, text);
    let outcome = |seed| {
        let mut machine = Machine::new(target, wave);
        machine.launch.workgroup[0] = (waves * wave.lanes() as u32) as u16;
        machine.launch.grid[0] = workgroups * u32::from(machine.launch.workgroup[0]);
        (machine.launch.lds_bytes, machine.seed) = (1024, Some(seed));
        let buffer = machine.buffer(&Vec::from_iter(100..132));
        machine.run(&code, buffer).unwrap();
        machine.read(buffer)
    };
    (0..32).map(outcome).collect()
}

/// The values that one of those dwords takes.
fn values(outcomes: &[Vec<u32>], dword: usize) -> Vec<u32> {
    Vec::from_iter(BTreeSet::from_iter(outcomes.iter().map(|outcome| outcome[dword])))
}

#[test]
fn a_result_lands_at_its_wait_or_after_its_latency() {
    let text = "
        v_mov_b32 v0, 0
        v_mov_b32 v1, 1
        v_mov_b32 v2, 2
        global_load_dword v1, v0, s[0:1] offset:64
        global_load_dword v2, v0, s[0:1] offset:68
        v_mov_b32 v3, v1
        s_waitcnt vmcnt(1)
        v_mov_b32 v4, v1
        v_mov_b32 v5, v2
        .rept 8
        s_sleep 127
        .endr
        v_mov_b32 v6, v2
        global_store_dword v0, v3, s[0:1]
        global_store_dwordx3 v0, v[4:6], s[0:1] offset:4
        s_endpgm";
    let outcomes = outcomes(Target::Gfx950, [1, 1], text);
    assert!(values(&outcomes, 0).contains(&1));
    assert_eq!([1, 2, 3].map(|dword| values(&outcomes, dword)), [[116], [2], [117]]);
}

#[test]
fn a_flat_load_from_global_memory_lands_at_the_wait_for_that() {
    let text = "
        v_mov_b64 v[0:1], s[0:1]
        flat_load_dword v2, v[0:1] offset:4
        s_waitcnt vmcnt(0)
        flat_store_dword v[0:1], v2
        s_endpgm";
    assert_eq!(values(&outcomes(Target::Gfx950, [1, 1], text), 0), [101]);
}

#[test]
fn a_late_result_writes_only_its_own_lanes_and_bytes() {
    let text = "
        v_lshlrev_b32 v0, 2, v0
        s_mov_b32 exec_lo, 1
        global_load_d16_hi_b16 v1, v0, s[0:1] offset:8
        s_mov_b32 exec_lo, 3
        v_mov_b16 v1.l, 7
        s_wait_loadcnt 0
        global_store_b32 v0, v1, s[0:1]
        s_endpgm";
    let outcomes = outcomes(Target::Gfx1201, [1, 1], text);
    assert_eq!([values(&outcomes, 0), values(&outcomes, 1)], [[102 << 16 | 7], [7]]);
}

/// What the first wave reads from LDS after a barrier, before which the second has run `write`.
fn across_a_barrier(write: &str) -> Vec<u32> {
    let text = format!(
        "v_readfirstlane_b32 s4, v0
         v_mov_b32 v0, 0
         v_mov_b32 v1, 100
         s_cmp_eq_u32 s4, 0
         s_cbranch_scc1 reader
         s_sleep 127
         s_mov_b32 m0, 0
         {write}
         v_mov_b32 v1, 5
         s_barrier
         s_endpgm
       reader:
         s_barrier
         ds_read_b32 v2, v0
         s_waitcnt lgkmcnt(0)
         global_store_dword v0, v2, s[0:1] offset:4
         s_endpgm"
    );
    values(&outcomes(Target::Gfx950, [1, 2], &text), 1)
}

#[test]
fn a_barrier_does_not_wait_for_lds_writes_or_copies() {
    assert_eq!(across_a_barrier("ds_write_b32 v0, v1"), [0, 100]);
    assert_eq!(across_a_barrier("ds_write_b32 v0, v1\n s_waitcnt lgkmcnt(0)"), [100]);
    assert!(across_a_barrier("global_load_lds_dword v0, s[0:1]\n s_waitcnt lgkmcnt(0)").contains(&0));
    assert_eq!(across_a_barrier("global_load_lds_dword v0, s[0:1]\n s_waitcnt vmcnt(0)"), [100]);
}

#[test]
fn a_wave_sees_its_own_lds_accesses_in_order() {
    let text = "
        v_mov_b32 v0, 0
        s_mov_b64 s[2:3], src_shared_base
        v_mov_b32 v1, s3
        v_mov_b32 v2, 7
        ds_write_b32 v0, v2
        flat_load_dword v4, v[0:1]
        ds_read_b32 v5, v0
        v_mov_b32 v2, 8
        ds_write_b32 v0, v2
        s_waitcnt 0
        global_store_dwordx2 v0, v[4:5], s[0:1]
        s_endpgm";
    let outcomes = outcomes(Target::Gfx950, [1, 1], text);
    assert_eq!([values(&outcomes, 0), values(&outcomes, 1)], [[7], [7]]);
}

#[test]
fn each_seed_gives_its_own_schedule_every_time() {
    // Each wave records its workgroup, and the time, in the order of arrival.
    let text = "
        s_mov_b64 exec, 1
        v_mov_b32 v0, 0
        v_mov_b32 v1, 1
        global_load_dword v2, v0, s[0:1]
        s_waitcnt vmcnt(0)
        global_atomic_add v2, v0, v1, s[0:1] sc0
        s_memtime s[6:7]
        s_waitcnt 0
        v_subrev_u32 v2, 99, v2
        v_lshlrev_b32 v2, 2, v2
        s_lshl4_add_u32 s6, s6, s2
        v_mov_b32 v1, s6
        global_store_dword v2, v1, s[0:1]
        s_endpgm";
    let first = outcomes(Target::Gfx950, [12, 2], text);
    assert_eq!(first, outcomes(Target::Gfx950, [12, 2], text));
    let orders = BTreeSet::from_iter(
        first.iter().map(|slots| Vec::from_iter(slots[1..25].iter().map(|slot| slot & 15))),
    );
    assert_eq!(orders.len(), first.len());
    assert!(orders.iter().all(|order| !order.is_sorted()), "workgroups interleave");
}

#[test]
fn workgroups_that_wait_for_each_other_make_progress() {
    let text = "
        s_mov_b64 exec, 1
        v_mov_b32 v0, 0
        v_mov_b32 v1, 1
        global_atomic_add v0, v1, s[0:1]
      wait:
        global_load_dword v2, v0, s[0:1] sc1
        s_waitcnt vmcnt(0)
        v_cmp_gt_u32 vcc, 180, v2
        s_cbranch_vccnz wait
        global_atomic_add v0, v1, s[0:1] offset:4
        s_endpgm";
    assert_eq!(values(&outcomes(Target::Gfx950, [40, 2], text), 1), [181]);
}

#[test]
fn a_barrier_that_cannot_complete_is_a_deadlock() {
    let mut machine = Machine::new(Target::Gfx1201, WaveSize::Wave32);
    (machine.launch.workgroup[0], machine.launch.grid[0], machine.seed) = (64, 64, Some(1));
    let fault =
        machine.run(&assemble(machine.target, machine.wave, "s_barrier_wait -1\n s_endpgm"), 0).unwrap_err();
    assert_eq!(fault.kind, FaultKind::Deadlock);
}
