//! Workgroups, barriers and forward progress.

use rj_exec::FaultKind;
use rj_isa::{Target, WaveSize};

use crate::machine::{Machine, assemble};

/// A gfx950 machine with `workgroups` of `waves` each. `s2` holds the workgroup's number.
fn machine(workgroups: u32, waves: u16, threads: usize) -> Machine {
    let mut machine = Machine::new(Target::Gfx950, WaveSize::Wave64);
    machine.launch.workgroup[0] = 64 * waves;
    machine.launch.grid[0] = workgroups * 64 * u32::from(waves);
    machine.launch.lds_bytes = 256;
    machine.threads = threads;
    machine
}

/// Runs `text` with a buffer of `dwords` zeros in `s[0:1]`, and returns the buffer.
fn run(machine: &Machine, text: &str, dwords: usize) -> Vec<u32> {
    let buffer = machine.buffer(&vec![0; dwords]);
    machine.run(&assemble(machine.target, machine.wave, text), buffer).unwrap();
    machine.read(buffer)
}

/// Every workgroup adds one to a counter, and waits with `load` until all `count` have.
fn meeting(count: u32, load: &str) -> String {
    format!(
        "s_mov_b64 exec, 1
         v_mov_b32 v1, 1
         global_atomic_add v0, v1, s[0:1]
       wait:
         {load}
         v_cmp_gt_u32 vcc, {count}, v2
         s_cbranch_vccnz wait
         global_atomic_add v0, v1, s[0:1] offset:4
         s_endpgm"
    )
}

#[test]
fn workgroups_that_wait_for_each_other_all_become_resident() {
    for threads in [1, 3] {
        let text = meeting(1000, "global_load_dword v2, v0, s[0:1] sc1");
        assert_eq!(run(&machine(1000, 1, threads), &text, 2), [1000, 1000]);
    }
}

#[test]
fn a_spin_on_a_plain_load_still_makes_progress() {
    assert_eq!(run(&machine(3, 1, 1), &meeting(3, "global_load_dword v2, v0, s[0:1]"), 2), [3, 3]);
}

#[test]
fn a_wave_that_spins_on_lds_lets_a_later_wave_run() {
    let text = "
        v_readfirstlane_b32 s4, v0
        v_mov_b32 v1, 0
        s_cmp_eq_u32 s4, 0
        s_cbranch_scc1 wait
        v_mov_b32 v2, 7
        ds_write_b32 v1, v2
        s_endpgm
      wait:
        ds_read_b32 v2, v1
        v_cmp_eq_u32 vcc, 0, v2
        s_cbranch_vccnz wait
        global_store_dword v1, v2, s[0:1]
        s_endpgm";
    assert_eq!(run(&machine(1, 2, 1), text, 1), [7]);
}

#[test]
fn a_barrier_does_not_wait_for_waves_that_have_ended() {
    // The first wave reads what the third writes before the barrier, and the second never gets there.
    let text = "
        v_readfirstlane_b32 s4, v0
        v_mov_b32 v1, 0
        s_cmp_eq_u32 s4, 64
        s_cbranch_scc1 done
        v_mov_b32 v2, s4
        ds_max_u32 v1, v2
        s_barrier
        ds_read_b32 v2, v1
        v_mov_b32 v3, s4
        global_store_dword v3, v2, s[0:1]
      done:
        s_endpgm";
    let out = run(&machine(1, 3, 1), text, 33);
    assert_eq!([out[0], out[16], out[32]], [128, 0, 128]);
}

#[test]
fn waiting_at_a_barrier_that_nobody_signals_is_a_deadlock() {
    let mut machine = Machine::new(Target::Gfx1201, WaveSize::Wave32);
    (machine.launch.workgroup[0], machine.launch.grid[0]) = (64, 64);
    let fault =
        machine.run(&assemble(machine.target, machine.wave, "s_barrier_wait -1\n s_endpgm"), 0).unwrap_err();
    assert_eq!(fault.kind, FaultKind::Deadlock);
    assert!(fault.instruction.is_some_and(|text| text.starts_with("s_barrier_wait")));
}

#[test]
fn a_grid_that_cuts_workgroups_runs_each_work_item_once() {
    let mut machine = machine(1, 1, 2);
    (machine.launch.grid, machine.launch.workgroup) = ([21, 7, 5], [16, 4, 3]);
    let text = "
        v_bfe_u32 v1, v0, 0, 10
        v_bfe_u32 v2, v0, 10, 10
        v_bfe_u32 v3, v0, 20, 10
        v_mad_u32_u24 v1, s2, 16, v1
        v_mad_u32_u24 v2, s3, 4, v2
        v_mad_u32_u24 v3, s4, 3, v3
        v_mad_u32_u24 v2, v3, 7, v2
        v_mad_u32_u24 v1, v2, 21, v1
        v_lshlrev_b32 v1, 2, v1
        v_mov_b32 v2, 1
        global_atomic_add v1, v2, s[0:1]
        s_endpgm";
    assert_eq!(run(&machine, text, 21 * 7 * 5), [1; 21 * 7 * 5]);
}

#[test]
fn a_workgroup_inherits_nothing_from_the_one_before() {
    let text = "
        v_mov_b32 v1, 0
        ds_read_b32 v2, v1
        scratch_load_dword v3, off, off offset:8
        v_add3_u32 v2, v2, v3, v9
        v_add_u32 v2, s20, v2
        global_atomic_or v1, v2, s[0:1]
        v_mov_b32 v9, 1
        s_mov_b32 s20, 1
        ds_write_b32 v1, v9
        scratch_store_dword off, v9, off offset:8
        s_endpgm";
    assert_eq!(run(&machine(4, 1, 1), text, 1), [0]);
}

#[test]
fn a_fault_names_its_place_and_ends_workgroups_that_would_spin_for_ever() {
    let text = "
        s_cmp_eq_u32 s2, 5
        s_cbranch_scc1 wild
      spin:
        s_sleep 1
        s_branch spin
      wild:
        v_lshlrev_b32 v1, 2, v0
        global_store_dword v1, v1, s[0:1]
        s_endpgm";
    for threads in [1, 2] {
        let machine = machine(8, 2, threads);
        let buffer = machine.buffer(&[0; 70]);
        let fault = machine.run(&assemble(machine.target, machine.wave, text), buffer).unwrap_err();
        assert_eq!(fault.to_string(), format!("store to unmapped address {:#x}", buffer + 280));
        assert_eq!((fault.workgroup, fault.wave, fault.lane), ([5, 0, 0], 1, Some(6)));
        assert_eq!(fault.instruction.as_deref(), Some("global_store_dword v1, v1, s[0:1]"));
    }
}

#[test]
fn a_fault_lists_the_calls_that_have_not_returned() {
    let text = "
        s_call_b64 s[10:11], returns
        s_call_b64 s[10:11], outer
      returns:
        s_setpc_b64 s[10:11]
      outer:
        s_call_b64 s[12:13], inner
      inner:
        s_trap 2";
    let machine = machine(1, 1, 1);
    let fault = machine.run(&assemble(machine.target, machine.wave, text), 0).unwrap_err();
    assert_eq!((fault.kind, fault.callers), (FaultKind::Trap { id: 2 }, vec![fault.pc - 4, fault.pc - 12]));
}
