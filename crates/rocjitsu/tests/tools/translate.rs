//! `rj_dbt_translate`.

use crate::Folder;

const TO_FILE: &str = "rj_dbt_translate k.co --output-mode code-object -o new.co --output-target";

#[test]
fn a_translated_file_runs_with_its_launch_factor() {
    for (guest, host, is_doubled) in [("gfx950", "gfx1201", false), ("gfx1201", "gfx942", true)] {
        let folder = Folder::with_kernels(guest, "");
        let outcome = folder.run(&format!("{TO_FILE} {host} --verify-idempotence"));
        assert!(outcome.status.success(), "{outcome}");
        assert_eq!(outcome.stderr.contains("shape(Job): launch factor 2"), is_doubled, "{outcome}");
        folder
            .succeed("rj_dbt_translate new.co --output-target gfx950 --output-mode code-object -o again.co");
        for file in ["new.co", "again.co", &format!("k.co --guest {guest} --target {host}")] {
            folder.check_addresses(&format!("{file} --strict"));
            let shape = "--kernel shape --grid 3,1,5 --block 8,2 --lds 32 { i8:3 out:s.npy:u32:2x2 i16:500 }";
            folder.succeed(&format!("rocjitsu launch {file} {shape}"));
            assert_eq!(folder.words("s.npy"), [521, 2, 5, 24], "{file}, from {guest}");
        }
        if is_doubled {
            let large = "rocjitsu launch new.co --kernel hostcall --block 19,27";
            folder.refuse(large, "hostcall() cannot run: its workgroup has 513 work-items");
        }
    }
}

#[test]
fn every_mode_reads_a_bundle() {
    let folder = Folder::new();
    folder.compile("--offload-arch=gfx950,gfx1100 --offload-compress -o one");
    folder.write("two", folder.read("one").repeat(2));
    let list = folder.succeed("rj_dbt_translate two --list-code-objects --input-target gfx950");
    assert!(
        list.lines().count() == 2 && list.contains("gfx950 index=1 ") && list.ends_with("kernels=4\n"),
        "{list}"
    );

    let command = "rj_dbt_translate two --output-target gfx1201";
    folder.refuse_with(2, command, "choose one with --input-target");
    let command = format!("{command} --input-target gfx950");
    folder.refuse_with(2, &command, "choose one with --code-object-index 0 to 1");
    let summary = folder.succeed(&format!("{command} --output-mode summary one"));
    assert!(summary.contains("\nkernels=12 translated=12 lds_fits=12 "), "{summary}");

    let command = format!("{command} --code-object-index 1");
    let listing = folder.succeed(&command);
    assert!(listing.starts_with("; gfx1201") && listing.contains("s_wait_kmcnt"), "{listing}");
    assert!(!listing.contains(".long"), "the guest's bytes are listed: {listing}");
    let diff = folder.succeed(&format!("{command} --output-mode diff"));
    let barrier = "  source_words: bf8a0000\n  source: s_barrier\n  target_words: ";
    let lines = diff.split_once(barrier).and_then(|(_, rest)| rest.split(".text+").next()).expect(&diff);
    assert!(
        lines.contains("\n  target: s_barrier_signal -1\n") && lines.contains("\n  target: s_barrier_wait"),
        "{diff}"
    );
    let counts = ["", "--show-all-translations"].map(|option| {
        let command = "rj_dbt_translate one --input-target gfx950 --output-target gfx942 --output-mode diff";
        folder.succeed(&format!("{command} {option}")).matches("source: s_endpgm").count()
    });
    assert!(counts[0] < counts[1], "{counts:?}");
}

#[test]
fn a_refused_kernel_is_named_and_the_others_still_run() {
    let folder = Folder::new();
    let kernel = r#"__global__ void wild() { asm volatile("ds_gws_sema_v gds"); }"#;
    folder.write("wild.h", format!("#define __global__ __attribute__((global))\n{kernel}"));
    folder.compile("--offload-arch=gfx950 --no-gpu-bundle-output -o k.co -include wild.h");
    for part in ["error: instruction .text+0x", " ds_gws_sema_v: gfx1201 has "] {
        folder.refuse_with(3, &format!("{TO_FILE} gfx1201"), part);
    }
    folder.succeed(&format!("{TO_FILE} gfx1201 --skip-failed-kernels"));
    folder.check_addresses("new.co");
    let launch = "rocjitsu launch new.co --kernel wild --block 1";
    folder.refuse(launch, "wild() cannot run: it has no translation for gfx1201: `ds_gws_sema_v ");
}

#[test]
fn the_exit_status_says_what_went_wrong() {
    let folder = Folder::with_kernels("gfx950", "");
    folder.write("short.co", &folder.read("k.co")[..900]);
    for (status, arguments, cause) in [
        (1, "k.co", "--output-target"),
        (1, "k.co --output-target gfx9", "unknown target `gfx9`"),
        (1, "k.co --output-target gfx942 -o k.co", "k.co is an input"),
        (1, "k.co k.co --output-target gfx942", "only --output-mode summary"),
        (1, "k.co --output-target gfx942 --input-revision b0 --output-revision a0", "between revisions"),
        (2, "absent --output-target gfx942", "cannot read absent"),
        (2, "short.co --output-target gfx942", "truncated or corrupt ELF"),
        (2, "k.co --output-target gfx942 --input-target gfx90a", "no code for gfx90a"),
        (4, "k.co --output-target gfx942 -o absent/new.co", "cannot write absent/new.co"),
        (4, "k.co --output-target gfx942 -o /dev/full", "No space left"),
    ] {
        folder.refuse_with(status, &format!("rj_dbt_translate {arguments}"), cause);
    }
}

#[test]
fn skipped_vector_instructions_stay_skipped() {
    let folder = Folder::new();
    let kernel = r#"
        __attribute__((global)) void skips(unsigned* out, unsigned bits) {
          unsigned sum = 0, flag;
          asm volatile("s_cmp_eq_u32 0, 0\n"
                       "s_setvskip %2, 0\n v_or_b32 %0, 1, %0\n s_setvskip %2, 1\n v_or_b32 %0, 2, %0\n"
                       "s_setvskip %2, 2\n v_or_b32 %0, 4, %0\n s_setvskip 0, 0\n v_or_b32 %0, 8, %0\n"
                       "s_cselect_b32 %1, 16, 0" : "+v"(sum), "=&s"(flag) : "s"(bits) : "scc");
          *out = sum | flag;
        }"#;
    folder.write("skips.h", kernel);
    folder.compile("--offload-arch=gfx950 --no-gpu-bundle-output -o k.co -include skips.h");
    for (host, bits) in [("gfx950", 5), ("gfx942", 5), ("gfx1201", 2), ("gfx1100", 7)] {
        let launch = format!("rocjitsu launch k.co --guest gfx950 --target {host} --kernel skips --block 1");
        folder.succeed(&format!("{launch} out:s.npy:u32:1 u32:{bits}"));
        assert_eq!(folder.words("s.npy"), [31 - bits], "{host}");
    }
}

fn with_source(target: &str, source: &str) -> Folder {
    let folder = Folder::new();
    folder.write("more.h", format!("#define KERNEL __attribute__((global))\n#define CALLED __attribute__((device, noinline))\n{source}"));
    folder.compile(&format!("--offload-arch={target} --no-gpu-bundle-output -o k.co -include more.h"));
    folder
}

#[test]
fn bad_code_refuses_only_the_kernels_that_lead_to_it() {
    let folder = with_source(
        "gfx1250",
        r#"
        CALLED void shared(unsigned* out, unsigned more) { *out += more; }
        CALLED void garbled() { asm volatile(".long 0xffffffff"); }
        KERNEL void broken(unsigned* out) { shared(out, 1); garbled(); }
        KERNEL void indexed(unsigned* out, unsigned step) {
          shared(out, 1);
          asm volatile("s_get_pc_i64 s[20:21]\n s_add_co_u32 s20, s20, lit(16)\n s_add_co_u32 s20, s20, %0\n"
                       "s_set_pc_i64 s[20:21]\n s_nop 0" :: "s"(step) : "s20", "s21", "scc");
        }
        KERNEL void sound(unsigned* out) { shared(out, 2); shared(out, 3); }"#,
    );
    // gfx1201 has the 64-bit addition that finds a callee, but not its 64-bit literal.
    for host in ["gfx1201", "gfx942"] {
        let launch =
            format!("rocjitsu launch k.co --guest gfx1250 --target {host} --block 1 out:s.npy:u32:1");
        folder.succeed(&format!("{launch} --kernel sound"));
        assert_eq!(folder.words("s.npy"), [5]);
        folder.refuse(
            &format!("{launch} --kernel broken"),
            &format!("it has no translation for {host}: at 0x"),
        );
        folder.refuse(&format!("{launch} u32:0 --kernel indexed"), "`s_set_pc_i64 s[20:21]` at 0x");
    }
}

#[test]
fn what_only_a_run_shows_to_be_untranslatable_is_reported() {
    let folder = with_source(
        "gfx942",
        r#"
        KERNEL void sets(unsigned* out, unsigned flipped) {
          __builtin_amdgcn_s_setreg(0x4801, __builtin_amdgcn_s_getreg(0x4801) ^ flipped);
          *out = __builtin_amdgcn_s_getreg(0x4801);
        }"#,
    );
    let launch =
        "rocjitsu launch k.co --guest gfx942 --target gfx1201 --kernel sets --block 1 out:s.npy:u32:1";
    folder.succeed(&format!("{launch} u32:3"));
    assert_eq!(folder.words("s.npy"), [0x3f3]);
    let outcome = folder.run(&format!("{launch} u32:512"));
    for part in [
        "`s_setreg_b32 hwreg(HW_REG_MODE, 0, 10), s",
        ": MODE has a value that it was not translated for",
        "in sets(",
    ] {
        assert!(!outcome.status.success() && outcome.stderr.contains(part), "{part}: {outcome}");
    }
}

/// Strict mode has no rules for these.
#[test]
fn the_errata_of_the_host_are_worked_around() {
    let folder = with_source(
        "gfx1030",
        r#"
        KERNEL void errata() { asm volatile("v_lshlrev_b64 v[0:1], v7, v[2:3]\n s_setreg_imm32_b32 hwreg(1, 0, 2), 1" ::: "v0", "v1", "v7"); }"#,
    );
    let after = |host: &str, start: &str| {
        let listing = folder.succeed(&format!("rj_dbt_translate k.co --output-target {host}"));
        let lines = listing.lines().map(|line| line.split(['/', ';']).next().unwrap().trim());
        let text = Vec::from_iter(lines).join("\n");
        assert!(text.contains(start), "{start:?} in {listing}");
    };
    after("gfx90a", ", v7\nv_lshlrev_b64 v[0:1], v");
    after("gfx1250", "v_nop\nv_nop\ns_setreg_imm32_b32");
    folder
        .write("more.h", r#"__attribute__((global)) void masks() { asm volatile("s_not_b64 exec, exec"); }"#);
    folder.compile("--offload-arch=gfx942 --no-gpu-bundle-output -o k.co -include more.h");
    after("gfx1100", "s_not_b64 exec, exec\ns_waitcnt_depctr");
}

#[test]
fn register_indexing_ends_where_the_guest_ends_it() {
    let folder = with_source(
        "gfx950",
        r#"
        KERNEL void indexes(unsigned* out, unsigned index) {
          asm volatile("v_mov_b32 v20, 7\n v_mov_b32 v21, 8\n s_set_gpr_idx_on %1, gpr_idx(SRC0)\n"
                       "s_set_gpr_idx_off\n v_mov_b32 %0, v20" : "=v"(*out) : "s"(index) : "v20", "v21");
        }"#,
    );
    folder.succeed("rocjitsu launch k.co --guest gfx950 --target gfx942 --kernel indexes --block 1 out:s.npy:u32:1 u32:1");
    assert_eq!(folder.words("s.npy"), [7]);
}
