//! The fast paths of loads and stores, against a model that moves one byte at a time.

use std::fmt::Write;

use rj_isa::{Target, WaveSize};

use crate::machine::{Engine, Machine, assemble};
use crate::state::State;

const BYTES: usize = 2048;
const SIZES: [(usize, &str, &str); 6] = [
    (1, "u8", "b8"),
    (2, "u16", "b16"),
    (4, "b32", "b32"),
    (8, "b64", "b64"),
    (12, "b96", "b96"),
    (16, "b128", "b128"),
];

fn noise(seed: usize) -> u32 {
    ((seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 29) as u32
}

/// Offsets for each lane. Lines touch both ends of the memory.
fn patterns(size: usize, lanes: usize) -> Vec<Vec<usize>> {
    let of = |offset: &dyn Fn(usize) -> usize| (0..lanes).map(offset).collect();
    vec![
        of(&|lane| lane * size),
        of(&|lane| BYTES - (lanes - lane) * size),
        of(&|lane| 3 + lane * size),
        of(&|_| 40),
        of(&|lane| (7 - lane / 8) * 200 + lane % 8 * size),
        of(&|lane| if lane == 29 { 1 } else { lane } * size),
        of(&|lane| (lanes - 1 - lane) * size),
        of(&|lane| noise(lane) as usize % (BYTES - size)),
    ]
}

/// Stores `v4...` at the offsets in `v1`, loads `v8...` from those in `v2`, for one kind of address.
fn program(space: &str, size: usize, load: &str, store: &str) -> String {
    let tuple = |first: usize| format!("v[{first}:{}]", first + size.div_ceil(4) - 1);
    let (data, result) = (tuple(4), tuple(8));
    let mut text = String::new();
    for (pair, offset) in [(12, 1), (14, 2)] {
        writeln!(text, "v_mad_co_u64_u32 v[{pair}:{}], null, v{offset}, 1, s[0:1]", pair + 1).unwrap();
    }
    text + &match space {
        "based" => {
            format!("global_store_{store} v1, {data}, s[0:1]\n global_load_{load} {result}, v2, s[0:1]")
        }
        "global" => {
            format!("global_store_{store} v[12:13], {data}, off\n global_load_{load} {result}, v[14:15], off")
        }
        "flat" => format!("flat_store_{store} v[12:13], {data}\n flat_load_{load} {result}, v[14:15]"),
        "buffer" => format!(
            "buffer_store_{store} {data}, v1, s[0:3], null offen\n buffer_load_{load} {result}, v2, s[0:3], null offen"
        ),
        "scratch" => format!("scratch_store_{store} v1, {data}, off\n scratch_load_{load} {result}, v2, off"),
        "below" => format!(
            "v_add_nc_u32 v12, -900, v1\n v_add_nc_u32 v14, -900, v2
             ds_store_{store} v12, {data} offset:900\n ds_load_{load} {result}, v14 offset:900"
        ),
        _ => format!("ds_store_{store} v1, {data}\n ds_load_{load} {result}, v2"),
    }
}

/// What the program should leave in `v8...`. Inactive lanes hold wild offsets, and keep their old value.
fn expected(state: &State, lanes: usize, size: usize, is_private: bool) -> Vec<[u32; 64]> {
    let mut memories = vec![[0u8; BYTES]; if is_private { lanes } else { 1 }];
    let active = || (0..lanes).filter(|lane| state.exec >> lane & 1 != 0);
    let owner = |lane| if is_private { lane } else { 0 };
    for (lane, byte) in active().flat_map(|lane| (0..size).map(move |byte| (lane, byte))) {
        memories[owner(lane)][state.vgprs[1][lane] as usize + byte] =
            state.vgprs[4 + byte / 4][lane].to_le_bytes()[byte % 4];
    }
    let mut results = state.vgprs[8..12].to_vec();
    for lane in active() {
        for (dword, bytes) in
            memories[owner(lane)][state.vgprs[2][lane] as usize..][..size].chunks(4).enumerate()
        {
            results[dword][lane] = bytes.iter().rfold(0, |high, &byte| high << 8 | u32::from(byte));
        }
    }
    results
}

#[test]
fn every_pattern_of_addresses_moves_the_right_bytes() {
    for (wave, space) in [WaveSize::Wave32, WaveSize::Wave64].into_iter().flat_map(|wave| {
        ["based", "global", "flat", "buffer", "scratch", "lds", "below"].map(|space| (wave, space))
    }) {
        for (size, load, store) in SIZES {
            // Compiled code moves nothing itself until a step has found its window.
            let body = program(space, size, load, store);
            let text =
                format!("s_mov_b32 s9, 2\n again: {body}\n s_sub_co_u32 s9, s9, 1\n s_cbranch_scc0 again");
            let code = assemble(Target::Gfx1201, wave, &text);
            let patterns = patterns(size, wave.lanes());
            for (case, exec) in
                [u64::MAX, 0x8000_0001_0000_0000, 0x0ff0_5555_f00f_aaaa, 0x0000_0200_0000_0004, 0x10]
                    .into_iter()
                    .enumerate()
            {
                for ((index, stores), engine) in patterns
                    .iter()
                    .enumerate()
                    .flat_map(|it| Engine::for_loops().into_iter().map(move |engine| (it, engine)))
                {
                    let mut machine = Machine::new(Target::Gfx1201, wave);
                    machine.engine = engine;
                    (machine.launch.lds_bytes, machine.launch.scratch_bytes) = (BYTES as u32, BYTES as u32);
                    let buffer = machine.buffer(&[0; BYTES / 4]);
                    let mut state = State::new(wave, 12);
                    state.exec = (exec | exec >> 32 & 1 << 31) & wave.all_lanes();
                    state.sgprs[..4].copy_from_slice(&[
                        buffer as u32,
                        (buffer >> 32) as u32,
                        BYTES as u32,
                        0x3100_4000,
                    ]);
                    let loads = &patterns[if case % 2 == 1 { index } else { index / 2 * 2 }];
                    for lane in 0..wave.lanes() {
                        (0..12).for_each(|vgpr| state.vgprs[vgpr][lane] = noise(64 * vgpr + lane));
                        if state.exec >> lane & 1 != 0 {
                            (state.vgprs[1][lane], state.vgprs[2][lane]) =
                                (stores[lane] as u32, loads[lane] as u32);
                        }
                    }
                    let want = expected(&state, wave.lanes(), size, space == "scratch");
                    let got = state.run(&machine, &code).unwrap();
                    assert_eq!(
                        got.vgprs[8..],
                        want,
                        "{space} {load}, {wave:?}, pattern {index}, exec {exec:#x}, {engine:?}"
                    );
                }
            }
        }
    }
}
