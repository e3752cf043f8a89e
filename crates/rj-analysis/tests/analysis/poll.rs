//! Which loads count as polls.

use rj_isa::Target;

use crate::effects_of;

/// Whether the first load of the lines, which `;` parts, polls.
fn polls(code: &str) -> bool {
    let effects = effects_of(Target::Gfx950, code.split("; "));
    let addresses =
        effects.iter().scan(0, |pc, it| Some(std::mem::replace(pc, *pc + it.instruction.size() as u64)));
    let placed: Vec<_> = addresses.zip(&effects).collect();
    let load = placed.iter().find(|(_, it)| !it.memory.is_empty()).unwrap().0;
    rj_analysis::poll::polls(load, &mut |pc| Some(placed.iter().find(|it| it.0 == pc)?.1))
}

const TEST: &str = "s_waitcnt lgkmcnt(0); v_cmp_eq_u32 vcc, 0, v1";

#[test]
fn a_load_polls_if_its_value_repeats_its_loop() {
    assert!(polls(&format!("ds_read_b32 v1, v0; {TEST}; s_cbranch_vccnz -5; s_endpgm")));
    assert!(polls(&format!("v_mov_b32 v1, 0; ds_read_b32 v1, v1; {TEST}; s_cbranch_vccnz -6; s_endpgm")));
    let divergent = "s_or_b64 s[0:1], vcc, s[0:1]; s_andn2_b64 exec, exec, s[0:1]; s_cbranch_execnz -7";
    assert!(polls(&format!("flat_load_dword v1, v[2:3]; {TEST}; {divergent}; s_endpgm")));
}

#[test]
fn searches_and_loops_that_work_do_not_poll() {
    for between in ["v_add_u32 v0, 4, v0", "v_mov_b32 v0, v1", "s_barrier", "v_cmp_eq_u32 vcc, 0, v2"] {
        assert!(
            !polls(&format!("ds_read_b32 v1, v0; {TEST}; {between}; s_cbranch_vccnz -6; s_endpgm")),
            "{between}"
        );
    }
    assert!(!polls(&format!(
        "ds_read_b32 v1, v0; {TEST}; ds_write_b32 v2, v1; s_cbranch_vccnz -7; s_endpgm"
    )));
    assert!(!polls(&format!("ds_read_b32 v1, v0; {TEST}; s_cbranch_vccnz 1; s_nop 0; s_endpgm")));
}

#[test]
fn the_first_round_polls_when_it_stands_before_the_loop() {
    let code = |offset| {
        let rest =
            format!("s_sleep 1; ds_read_b32 v1, v0 offset:{offset}; {TEST}; s_cbranch_vccnz -6; s_endpgm");
        format!("ds_read_b32 v1, v0; {TEST}; s_cbranch_vccz 6; {rest}")
    };
    assert!(polls(&code(0)));
    assert!(!polls(&code(4)));
}

#[test]
fn the_guess_of_a_compare_and_swap_loop_polls_but_its_addend_does_not() {
    let rest = "v_add_f32 v2, v3, v5; global_atomic_cmpswap v2, v0, v[2:3], s[0:1] sc0; \
                v_cmp_ne_u32 vcc, v2, v3; v_mov_b32 v3, v2; s_cbranch_vccnz -6; s_endpgm";
    assert!(polls(&format!("s_load_dword s2, s[0:1], 0; v_mov_b32 v3, s2; {rest}")));
    assert!(!polls(&format!("global_load_dword v5, v0, s[4:5]; {rest}")));
}
