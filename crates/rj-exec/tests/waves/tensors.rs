//! Tensor copies, by a compiled kernel that loads one tile and stores another.

use std::sync::LazyLock;

use rj_exec::Fault;
use rj_isa::{Target, WaveSize};

use crate::machine::Machine;

const SOURCE: &str = r#"
    typedef int Four __attribute__((ext_vector_type(4)));
    typedef int Eight __attribute__((ext_vector_type(8), aligned(16)));
    struct Tensor { Four a; Eight b; Four c, d; };
    extern "C" __attribute__((global)) void kernel(Tensor load, Tensor store) {
      __builtin_amdgcn_tensor_load_to_lds(load.a, load.b, load.c, load.d, 0);
      __builtin_amdgcn_s_wait_tensorcnt(0);
      __builtin_amdgcn_tensor_store_from_lds_d2(store.a, store.b, 0);
    }"#;

/// A field's group, first bit and width.
type Field = (usize, usize, usize);
const COUNT: Field = (0, 0, 2);
const WIDE_INDICES: Field = (0, 30, 1);
const GATHER: Field = (0, 31, 1);
const LDS: Field = (0, 32, 32);
const GLOBAL: Field = (0, 64, 57);
const ELEMENT_LOG: Field = (1, 16, 2);
const ARRIVES: Field = (1, 18, 1);
const REPEATS: Field = (1, 19, 1);
const PADS: Field = (1, 20, 1);
const PAD_INTERVAL: Field = (1, 22, 3);
const PAD_AMOUNT: Field = (1, 25, 7);
const BARRIER: Field = (1, 32, 16);
const TENSOR: [Field; 5] = [(1, 48, 32), (1, 80, 32), (2, 0, 32), (2, 32, 32), (3, 48, 32)];
const TILE: [Field; 5] = [(1, 112, 16), (1, 128, 16), (1, 144, 16), (2, 112, 16), (3, 80, 16)];
const STRIDE: [Field; 4] = [(1, 160, 48), (1, 208, 48), (2, 64, 48), (3, 0, 48)];

/// Of dwords, and switched on, unless the settings say otherwise.
fn descriptor(
    address: u64,
    tensor: &[u64],
    tile: &[u64],
    strides: &[u64],
    more: &[(Field, u64)],
) -> [u32; 20] {
    let lists = [(&TENSOR[..], tensor), (&TILE, tile), (&STRIDE, strides)];
    let settings =
        lists.into_iter().flat_map(|(fields, values)| fields.iter().copied().zip(values.iter().copied()));
    let mut words = [0; 20];
    for ((group, first, width), value) in [(COUNT, 1), (ELEMENT_LOG, 2), (GLOBAL, address)]
        .into_iter()
        .chain(settings)
        .chain(more.iter().copied())
    {
        for bit in 0..width {
            let (word, shift) = (&mut words[[0, 4, 12, 16][group] + (first + bit) / 32], (first + bit) % 32);
            *word = *word & !(1 << shift) | ((value >> bit & 1) as u32) << shift;
        }
    }
    words
}

/// Loads from a tensor that holds 100, 101 and so on, and stores to 16 nines.
fn copy(load: impl Fn(u64) -> [u32; 20], store: impl Fn(u64) -> [u32; 20]) -> Result<Vec<u32>, Box<Fault>> {
    static CODE: LazyLock<Vec<u8>> = LazyLock::new(|| crate::compile::kernel(Target::Gfx1250, SOURCE));
    let machine = Machine::new(Target::Gfx1250, WaveSize::Wave32);
    let (from, to) = (machine.buffer(&Vec::from_iter(100..200)), machine.buffer(&[9; 16]));
    machine.run(&CODE, machine.buffer([load(from), store(to)].as_flattened()))?;
    Ok(machine.read(to))
}

/// The start of LDS after a load.
fn load(
    tensor: &[u64],
    tile: &[u64],
    strides: &[u64],
    more: &[(Field, u64)],
) -> Result<Vec<u32>, Box<Fault>> {
    copy(|from| descriptor(from, tensor, tile, strides, more), |to| descriptor(to, &[16], &[16], &[], &[]))
}

#[track_caller]
fn assert_starts(lds: Result<Vec<u32>, Box<Fault>>, expected: &[u32]) {
    let mut expected = expected.to_vec();
    expected.resize(16, 0);
    assert_eq!(lds.unwrap(), expected);
}

#[test]
fn a_tile_is_zero_beyond_the_tensor_and_reads_nothing_there() {
    assert_starts(load(&[2, 2], &[3, 3], &[98], &[(LDS, 4)]), &[0, 100, 101, 0, 198, 199]);
}

#[test]
fn five_axes_and_narrow_elements() {
    let expected = [100, 102, 110, 112, 130, 132, 140, 142, 101, 103, 111, 113, 131, 133, 141, 143];
    assert_starts(load(&[1, 2, 2, 2, 2], &[1, 2, 2, 2, 2], &[2, 10, 30, 1], &[]), &expected);
    assert_starts(load(&[1, 3], &[1, 4], &[8], &[(ELEMENT_LOG, 0)]), &[100 | 102 << 8 | 104 << 16]);
}

#[test]
fn padding_leaves_gaps_within_and_between_rows() {
    let padding = [(PADS, 1), (PAD_INTERVAL, 1), (PAD_AMOUNT, 1)];
    assert_starts(
        load(&[3, 3], &[3, 3], &[10], &padding),
        &[100, 101, 102, 110, 0, 0, 111, 112, 120, 121, 0, 0, 122],
    );
}

#[test]
fn a_gather_picks_rows_by_index() {
    let gather = |more: &[(Field, u64)]| load(&[2, 5], &[2, 3], &[10], &[&[(GATHER, 1)], more].concat());
    assert_starts(gather(&[((2, 0, 48), 1 | 4 << 16 | 5 << 32)]), &[110, 111, 140, 141]);
    assert_starts(gather(&[(WIDE_INDICES, 1), ((2, 32, 64), 2 | 3 << 32)]), &[100, 101, 120, 121, 130, 131]);
}

#[test]
fn a_tile_repeats_within_the_tensor() {
    let repeat = [(REPEATS, 1), (TILE[3], 2), (TENSOR[3], 3), (STRIDE[2], 20)];
    assert_starts(load(&[2, 5], &[2, 1], &[10], &repeat), &[100, 101, 0, 120, 121, 0, 140, 141]);
    assert!(
        load(&[2, 4], &[2, 1], &[10], &repeat).unwrap_err().to_string().contains("past the tensor's edge")
    );
}

#[test]
fn a_copy_arrives_at_its_barrier_unless_it_is_switched_off() {
    assert_starts(load(&[1], &[1], &[], &[(ARRIVES, 1), (BARRIER, 1)]), &[100, 0, 0xe000_0000]);
    assert_starts(load(&[1], &[1], &[], &[(ARRIVES, 1), (BARRIER, 1), (COUNT, 0)]), &[]);
}

#[test]
fn a_store_leaves_alone_what_is_beyond_the_tensor() {
    let stored =
        copy(|from| descriptor(from, &[9], &[9], &[], &[]), |to| descriptor(to, &[2, 2], &[3, 3], &[4], &[]));
    assert_eq!(stored.unwrap(), [100, 101, 9, 9, 103, 104, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9]);
}

#[test]
fn wild_tiles_fault() {
    assert!(load(&[101], &[101], &[], &[]).unwrap_err().to_string().contains("load from unmapped"));
    assert!(load(&[1], &[65535; 5], &[], &[]).unwrap_err().to_string().contains("larger than LDS"));
}
