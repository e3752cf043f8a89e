//! The JIT does what the interpreter does where its short cuts end: at faults, and at the edges of memory.

use rj_exec::{CodeCache, Fault, Permissions};
use rj_isa::{Target, WaveSize};

use crate::machine::{Engine, Machine, assemble};

const DWORDS: u32 = 1024;

/// Runs `body` in a loop, with a buffer in `s[0:1]`, the turn in `s8` and four times the lane's number in `v1`.
/// Every engine must leave the same fault and the same buffer.
fn on_every_engine(wave: WaveSize, write: bool, body: &str) -> (Result<(), Box<Fault>>, Vec<u32>) {
    let text = format!(
        "v_lshlrev_b32 v1, 2, v0\n s_mov_b32 s8, 0\n again: {body}
         s_add_co_u32 s8, s8, 1\n s_cmp_lt_u32 s8, 100\n s_cbranch_scc1 again\n s_endpgm"
    );
    let code = assemble(Target::Gfx1201, wave, &text);
    let mut outcomes = Engine::for_loops().into_iter().map(|engine| {
        let mut machine = Machine::new(Target::Gfx1201, wave);
        machine.engine = engine;
        machine.launch.lds_bytes = 1024;
        let buffer = machine.map(&Vec::from_iter(0..DWORDS), Permissions { write, execute: false });
        (engine, (machine.run(&code, buffer), machine.read(buffer)))
    });
    let (_, first) = outcomes.next().unwrap();
    outcomes.for_each(|(engine, outcome)| assert_eq!(outcome, first, "{engine:?}, {wave:?}: {body}"));
    first
}

fn fault_of(wave: WaveSize, write: bool, body: &str) -> String {
    let fault = on_every_engine(wave, write, body).0.unwrap_err();
    format!("{} in lane {:?}", fault.kind, fault.lane).replace("0x7000000", "buffer+0x")
}

#[test]
fn faults_agree() {
    let load_then_store = "global_load_b32 v2, v1, s[0:1]\n global_store_b32 v1, v2, s[0:1]";
    // Lanes 4 and up wrap around to an address 4 GiB lower, which is not mapped.
    let wraps = "s_sub_co_u32 s2, s0, -64\n s_sub_co_ci_u32 s3, s1, 0\n s_cmp_eq_u32 s8, 9\n s_cselect_b32 s4, -16, -64
                 v_add_nc_u32 v2, s4, v1\n v_max_u32 v3, s4, v2\n s_cselect_b64 vcc, -1, 0\n v_cndmask_b32 v2, v3, v2
                 global_load_b32 v2, v2, s[2:3]";
    for wave in [WaveSize::Wave32, WaveSize::Wave64] {
        let wraps =
            if wave == WaveSize::Wave32 { wraps.replace("b64 vcc", "b32 vcc_lo") } else { wraps.into() };
        let step = if wave == WaveSize::Wave32 { 400 } else { 387 };
        for (write, body, fault) in [
            (
                true,
                &*format!("global_store_b32 v1, v0, s[0:1]\n v_add_nc_u32 v1, {step}, v1"),
                "store to unmapped",
            ),
            (
                true,
                "global_load_b32 v2, v1, s[0:1] offset:-40\n v_add_nc_u32 v1, -4, v1",
                "load from unmapped",
            ),
            (
                true,
                "s_lshl_b32 s2, s8, 6\n s_load_b128 s[4:7], s[0:1], s2 offset:52",
                "address buffer+0x01000 in",
            ),
            (false, load_then_store, "store to read-only address buffer+0x00000 in lane Some(0)"),
            (true, &wraps, "in lane Some(4)"),
            (
                true,
                "s_cmp_lt_u32 s8, 50\n s_cbranch_scc1 on\n s_mov_b32 exec_lo, 0x30\n v_nop\n s_trap 2\n on:",
                "Some(4)",
            ),
            (
                true,
                "s_cmp_lt_u32 s8, 50\n s_cbranch_scc1 on\n s_mov_b32 exec_lo, 8\n s_setpc_b64 s[0:1]\n on:",
                "Some(3)",
            ),
        ] {
            let found = fault_of(wave, write, body);
            assert!(found.contains(fault), "{body}: {found}");
        }
    }
}

#[test]
fn accesses_that_run_off_the_end_of_lds_agree() {
    let body = "v_add_nc_u32 v4, 1, v0\n ds_store_b32 v1, v4 offset:8\n ds_load_b32 v2, v1\n s_mul_i32 s2, s8, 12
                v_mov_b32 v3, s2\n ds_load_b64 v[4:5], v3\n v_add3_u32 v2, v2, v4, v5\n v_add_nc_u32 v6, v6, v2
                v_lshlrev_b32 v7, 2, v0\n global_store_b32 v7, v6, s[0:1]\n v_add_nc_u32 v1, 12, v1";
    for wave in [WaveSize::Wave32, WaveSize::Wave64] {
        let (ended, buffer) = on_every_engine(wave, true, body);
        assert!(ended.is_ok() && buffer[1] > 100, "{ended:?}, {}", buffer[1]);
    }
}

/// The engines do read different times.
#[test]
fn a_comparison_finds_a_difference_and_leaves_memory_alone() {
    let (target, wave) = (Target::Gfx950, WaveSize::Wave64);
    let mut machine = Machine::new(target, wave);
    machine.engine = Engine::Compared;
    let buffer = machine.buffer(&[5]);
    let kernel = |first: &str| {
        let add = "v_mov_b32 v1, s4\n v_mov_b32 v2, 0\n global_atomic_add v2, v1, s[0:1]\n s_endpgm";
        machine.load(&assemble(target, wave, &format!("{first}\n {add}")))
    };
    let refusal = machine.prepare(kernel("s_memrealtime s[4:5]"), buffer).err().unwrap();
    assert!(refusal.to_string().contains("the interpreter and the JIT disagree, as they leave"), "{refusal}");
    machine.dispatch(kernel("s_mov_b32 s4, 1"), buffer).unwrap();
    assert_eq!(machine.read(buffer), [5 + 64]);
}

#[test]
fn compiled_code_goes_when_its_kernel_is_overwritten() {
    let (target, wave) = (Target::Gfx950, WaveSize::Wave64);
    let machine = Machine::new(target, wave);
    // The loop is compiled on the strength of what its successor reads: first s5, and then s4.
    let code = |result: &str| {
        let text = format!(
            "s_mov_b32 s8, 0\n again: s_add_u32 s4, s8, 7\n s_add_u32 s5, s8, 9\n s_add_u32 s8, s8, 1
             s_cmp_lt_u32 s8, 1000\n s_cbranch_scc1 again
             v_mov_b32 v1, {result}\n v_mov_b32 v2, 0\n global_store_dword v2, v1, s[0:1]\n s_endpgm"
        );
        machine.load(&assemble(target, wave, &text))
    };
    let (kernel, other, buffer, cache) =
        (code("s5"), code("s4"), machine.buffer(&[0]), CodeCache::new(target));
    for expected in [999 + 9, 999 + 7] {
        machine.finish(&machine.prepare_in(&cache, kernel, buffer).unwrap()).unwrap();
        assert_eq!(machine.read(buffer), [expected]);
        machine.overwrite(kernel, &machine.read(other));
        cache.invalidate();
    }
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(!maps.contains(" rwx"), "{maps}");
}
