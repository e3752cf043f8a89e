//! Translation of a kernel as people write them by hand: it uses every register, and has a long loop of matrix products.

use std::fmt::Write;

use fastrand::Rng;

use crate::Folder;

/// The first VGPR of the factors, and of the sums. The accumulation registers hold more sums.
const FACTORS: u32 = 4;
const SUMS: u32 = 100;
const AGPRS: u32 = 200;
const PRODUCTS: usize = 2400;

/// Its factors are zeros and ones, so every sum is exact.
fn kernel(random: &mut Rng) -> Result<String, std::fmt::Error> {
    let mut text = String::from(".text\n.globl k\n.p2align 8\n.type k,@function\nk:\n");
    writeln!(text, "s_load_dwordx2 s[0:1], s[0:1], 0\n s_mov_b32 s2, 1\n v_add_u32 v1, 1, v0")?;
    (3..102).try_for_each(|index| writeln!(text, "s_mov_b32 s{index}, {}", random.u32(..)))?;
    for index in FACTORS..SUMS {
        writeln!(text, "v_mul_lo_u32 v{index}, v1, s{index}\n v_and_b32 v{index}, 0x40404040, v{index}")?;
    }
    (SUMS..256).try_for_each(|index| writeln!(text, "v_mov_b32 v{index}, 0"))?;
    (0..AGPRS).try_for_each(|index| writeln!(text, "v_accvgpr_write_b32 a{index}, 0"))?;
    text += ".Lagain:\n";
    for _ in 0..PRODUCTS {
        let [a, b] = [(); 2].map(|()| 2 * random.u32(FACTORS / 2..SUMS / 2));
        let (file, sum) =
            if random.bool() { ('a', random.u32(..AGPRS / 4)) } else { ('v', random.u32(SUMS / 4..64)) };
        let sum = format!("{file}[{}:{}]", 4 * sum, 4 * sum + 3);
        writeln!(text, "v_mfma_f32_16x16x32_fp8_fp8 {sum}, v[{a}:{}], v[{b}:{}], {sum}", a + 1, b + 1)?;
        if random.u8(..8) == 0 {
            writeln!(text, "s_add_u32 s{}, s{}, 7", random.u32(3..102), random.u32(3..102))?;
        }
    }
    text += "s_sub_u32 s2, s2, 1\n s_cbranch_scc0 .Lagain\n v_lshlrev_b32 v0, 2, v0\n s_waitcnt lgkmcnt(0)\n";
    let moves = (SUMS..256).map(|index| format!("v_mov_b32 v1, v{index}"));
    let moves = moves.chain((0..AGPRS).map(|index| format!("v_accvgpr_read_b32 v1, a{index}")));
    for copy in moves.chain((3..102).map(|index| format!("v_mov_b32 v1, s{index}"))) {
        writeln!(text, "{copy}\n global_store_dword v0, v1, s[0:1]\n v_add_u32 v0, 256, v0")?;
    }
    text += "s_endpgm\n.Lend:\n.size k, .Lend-k\n.rodata\n.p2align 6\n.amdhsa_kernel k\n";
    text += ".amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_kernarg_size 8\n.amdhsa_accum_offset 256\n";
    writeln!(text, ".amdhsa_next_free_vgpr {}\n.amdhsa_next_free_sgpr 102\n.end_amdhsa_kernel", 256 + AGPRS)?;
    text += "\
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - { .name: k, .symbol: k.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8, .group_segment_fixed_size: 0,
      .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 102, .vgpr_count: 456, .max_flat_workgroup_size: 64,
      .args: [{ .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }] }
.end_amdgpu_metadata
";
    Ok(text)
}

#[test]
fn long_expansions_are_shared_and_give_the_same_sums() {
    let folder = Folder::new();
    folder.assemble("gfx942", &kernel(&mut Rng::with_seed(1)).unwrap());
    let results = |file: &str| {
        folder.succeed(&format!(
            "rocjitsu launch {file} --block 64 out:sums.npy:u32:{}",
            64 * (256 - SUMS + AGPRS + 99)
        ));
        folder.words("sums.npy")
    };
    let expected = results("k.co");
    assert!(expected[..64 * 300].iter().filter(|&&bits| f32::from_bits(bits) >= 1.0).count() > 64 * 200);
    let translate = |from: &str, host: &str| {
        folder.succeed(&format!(
            "rj_dbt_translate {from}.co --output-target {host} --output-mode code-object -o {host}.co"
        ));
        assert!(results(&format!("{host}.co --strict")) == expected, "{from} on {host}");
    };
    for host in ["gfx950", "gfx1201"] {
        translate("k", host);
        folder.succeed(&format!("rj_waitcheck {host}.co"));
        let listing = folder.succeed(&format!("rocjitsu disasm {host}.co"));
        let [calls, copies] = ["s_call_b64", "s_setpc_b64"].map(|name| listing.matches(name).count());
        assert!(
            calls == PRODUCTS && (2..40).contains(&copies),
            "{host}: {calls} calls of {copies} subroutines"
        );
    }
    // Other passes take such code as they take any.
    folder.succeed("rocjitsu instrument gfx1201.co --tool profile -o counted.co");
    assert!(folder.read("counted.co").len() > folder.read("gfx1201.co").len());
    assert!(results("counted.co --strict") == expected);
    translate("gfx950", "gfx90a");
}
