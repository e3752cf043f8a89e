//! `rocjitsu instrument`, and the bundled tools under `rocjitsu launch`.

use rj_testkit::Outcome;

use crate::Folder;

impl Folder {
    /// Starts with `patched.hip` compiled to `k.co`.
    pub(crate) fn with_patched(target: &str, flags: &str) -> Self {
        let folder = Self::new();
        folder.write("patched.hip", include_str!("patched.hip"));
        let common =
            "-nogpuinc -nogpulib --offload-device-only --no-offload-new-driver --no-gpu-bundle-output";
        folder.succeed(&format!(
            "clang {common} -O2 -gline-tables-only --offload-arch={target} patched.hip -o k.co {flags}"
        ));
        folder
    }

    fn launch(&self, variables: &str, file: &str, kernel: &str, argument: u32) -> Outcome {
        let rocjitsu = env!("CARGO_BIN_EXE_rocjitsu");
        let mut command = std::process::Command::new(rocjitsu);
        command.envs(variables.split_whitespace().filter_map(|pair| pair.split_once('=')));
        let line = format!(
            "launch {file} --kernel {kernel} --strict --seed 1 --threads 1 --block 256 out:o.npy:u32:256 u32:{argument}"
        );
        rj_testkit::run(
            command.args(line.split(' ')).current_dir(&self.0),
            std::time::Duration::from_secs(300),
        )
        .unwrap()
    }

    /// Runs one kernel under SuperCollider, and checks what it prints and how it ends.
    #[track_caller]
    fn collide(&self, variables: &str, kernel: &str, argument: u32, status: i32, texts: &[&str]) {
        let outcome = self.launch(
            &format!("RJ_DBI_SUPERCOLLIDER=1 RJ_DBI_LOG=1 RJ_DBI_KERNEL={kernel} {variables}"),
            "k.co",
            kernel,
            argument,
        );
        assert!(
            outcome.status.code() == Some(status) && texts.iter().all(|text| outcome.stderr.contains(text)),
            "{texts:?}: {outcome}"
        );
    }
}

const CLEAN: &[&str] = &["dbi-supercollider: reports=0\n"];

#[test]
fn races_of_every_width_are_found_and_ordered_accesses_are_not() {
    for target in ["gfx90a", "gfx1201", "gfx1250"] {
        let folder = Folder::with_patched(target, "");
        for kernel in ["bits8", "bits16", "bits32", "bits64", "bits128"] {
            folder.collide("RJ_DBI_SC_EXITCODE=9", kernel, 0, 0, CLEAN);
            folder.collide(
                "RJ_DBI_SC_EXITCODE=9",
                kernel,
                1,
                9,
                &[&format!("race kind=read-race kernel={kernel} space=lds"), "patched.hip:"],
            );
        }
    }
}

#[test]
fn each_option_has_its_effect() {
    let folder = Folder::with_patched("gfx950", "");
    folder.collide(
        "",
        "collide",
        1,
        0,
        &["patched kernel=collide ds_reads=1 ds_writes=1 skipped=0", CLEAN[0]],
    );
    folder.collide("", "collide", 2, 0, &["kind=lane-collision kernel=collide", "count=128", "reports=1\n"]);
    folder.collide("RJ_DBI_SC_TRAP=1", "collide", 2, 1, &["kind=lane-collision", "trap"]);
    folder.collide("RJ_DBI_SC_DELAY=1000", "bits32", 1, 0, &["kind=read-race"]);
    folder.collide("", "poll", 0, 0, &["ds_reads=0", "polls=1", CLEAN[0]]);
    folder.collide(
        "RJ_DBI_FAIL_CLOSED=1",
        "poll",
        0,
        1,
        &["unsupported kernel=poll reason=it has what cannot be repeated"],
    );
    folder.collide("RJ_DBI_FAIL_CLOSED=1", "bits32", 0, 0, CLEAN);
    folder.collide("", "global_race", 1, 0, CLEAN);
    folder.collide("RJ_DBI_SC_GLOBAL=1", "global_race", 0, 0, CLEAN);
    folder.collide(
        "RJ_DBI_SC_GLOBAL=1",
        "global_race",
        1,
        0,
        &["kind=write-race kernel=global_race space=global"],
    );
    folder.collide("RJ_DBI_SC_DELAY=soon", "poll", 0, 1, &["RJ_DBI_SC_DELAY is `soon`"]);
}

#[test]
fn a_patched_file_reports_when_it_is_run() {
    let folder = Folder::with_patched("gfx1201", "");
    folder.succeed("rocjitsu instrument k.co -o new.co --tool supercollider --tool profile --tool trace --kernel collide");
    folder.succeed("llvm-objdump -d new.co");
    let outcome = folder.launch("", "new.co", "collide", 2);
    for text in [
        "kind=lane-collision",
        "dbi-profile: instructions=",
        "waves=8 ",
        "dbi-trace: address=0x1fc lane=31 ds_store_b32 collide+",
    ] {
        assert!(outcome.status.success() && outcome.stderr.contains(text), "{text}: {outcome}");
    }
    assert_eq!(outcome.stderr.matches("dbi-trace: address=").count(), 3 * 256);
    folder.refuse("rocjitsu instrument k.co -o k.co", "is the input");
    folder.refuse("rocjitsu instrument patched.hip -o out.co", "not a code object");
}

#[test]
fn a_kernel_that_cannot_be_patched_runs_unchanged_with_its_reason() {
    let folder = Folder::new();
    let jump = "s_getpc_b64 s[4:5]\n s_mov_b32 s6, 4\n s_lshl_b32 s6, s6, 3\n s_add_u32 s4, s4, s6\n s_addc_u32 s5, s5, 0\n s_setpc_b64 s[4:5]";
    let descriptor = ".amdhsa_kernel lost\n .amdhsa_next_free_vgpr 4\n .amdhsa_next_free_sgpr 8\n .amdhsa_accum_offset 4\n .end_amdhsa_kernel";
    folder.assemble("gfx950", &format!(".globl lost\n .protected lost\n .p2align 8\n .type lost,@function\n lost:\n {jump}\n .rept 8\n s_endpgm\n .endr\n .rodata\n .p2align 6\n {descriptor}"));
    let outcome = folder.run("rocjitsu launch k.co --block 64 --supercollider");
    for text in ["unsupported kernel=lost reason=`s_setpc_b64 s[4:5]`", "unsupported_kernels=1"] {
        assert!(outcome.status.success() && outcome.stderr.contains(text), "{text}: {outcome}");
    }
}

#[test]
fn the_result_is_the_same_on_any_number_of_threads() {
    let folder = Folder::new();
    let kernel = |index: usize| {
        let reads = format!(
            ".rept {}\n ds_read_b32 v1, v0 offset:{index}\n s_waitcnt lgkmcnt(0)\n .endr",
            400 + index
        );
        let registers = ".amdhsa_next_free_vgpr 4\n .amdhsa_next_free_sgpr 8\n .amdhsa_accum_offset 4";
        format!(
            ".text\n .globl k{index}\n .protected k{index}\n .p2align 8\n .type k{index},@function\n k{index}:\n {reads}\n \
             s_endpgm\n .rodata\n .p2align 6\n .amdhsa_kernel k{index}\n {registers}\n .end_amdhsa_kernel\n"
        )
    };
    folder.assemble("gfx950", &(0..16).map(kernel).collect::<String>());
    let [one, four] = [1, 4].map(|threads| {
        let outcome = folder.run(&format!("rocjitsu instrument k.co -o {threads}.co --threads {threads}"));
        assert!(outcome.stderr.contains("checked kernels=16 sites=6520\n"), "{outcome}");
        (std::fs::read(folder.0.path().join(format!("{threads}.co"))).unwrap(), outcome.stderr)
    });
    assert!(one == four);
}
