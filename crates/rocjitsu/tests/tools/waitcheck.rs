//! `rj_waitcheck`.

use std::fs;

use crate::Folder;

/// Assembles a kernel whose statements are apart by semicolons, as `k.co`.
fn with_kernel(target: &str, body: &str) -> Folder {
    let folder = Folder::new();
    let accum_offset = if target == "gfx950" { ".amdhsa_accum_offset 8" } else { "" };
    let source = format!(
        ".text; .globl k; .p2align 8; .type k, @function; k: {body}; s_endpgm; .Lend: .size k, .Lend - k
         .rodata; .p2align 6; .amdhsa_kernel k; .amdhsa_next_free_vgpr 8; .amdhsa_next_free_sgpr 8
         {accum_offset}; .end_amdhsa_kernel"
    );
    folder.assemble(target, &source.replace(';', "\n"));
    folder
}

fn status_and_output(folder: &Folder, arguments: &str) -> (i32, String) {
    let outcome = folder.run(&format!("rj_waitcheck {arguments}"));
    (outcome.status.code().unwrap(), outcome.stdout + &outcome.stderr)
}

const LOAD: &str = "global_load_dword v1, v0, s[0:1]";

#[test]
fn a_wait_must_hold_on_every_path() {
    let diagnostics = |target, body: String| {
        let (status, output) = status_and_output(&with_kernel(target, &body), "k.co");
        assert_eq!(status, if output.contains("missing") { 4 } else { 0 }, "{output}");
        Vec::from_iter(output.lines().filter_map(|line| Some(line.split_once(": missing ")?.1.to_owned())))
    };
    let other = "global_load_dword v2, v0, s[0:1]";
    let skipping = |wait| format!("{LOAD}; s_cbranch_scc0 past; {other}; past: {wait}; v_mov_b32 v3, v1");
    assert_eq!(
        diagnostics("gfx950", skipping("s_waitcnt vmcnt(1)")),
        ["`s_waitcnt vmcnt(0)` before v1 is read"]
    );
    assert_eq!(diagnostics("gfx950", skipping("s_waitcnt vmcnt(0)")), [""; 0]);
    let looping = format!("top: v_mov_b32 v1, 0; {LOAD}; {other}; s_wait_dscnt 0; s_cbranch_scc0 top");
    assert!(
        diagnostics("gfx1201", looping).contains(&"`s_wait_loadcnt 0x1` before v1 is overwritten".into())
    );
    let calling = format!(
        "s_call_b64 s[30:31], callee; v_mov_b32 v3, v1; s_endpgm; callee: {LOAD}; s_setpc_b64 s[30:31]"
    );
    assert_eq!(diagnostics("gfx1100", calling), ["`s_waitcnt vmcnt(0)` before v1 is read"]);
}

#[test]
fn options_choose_what_is_printed_and_the_status() {
    let folder = with_kernel(
        "gfx950",
        &format!("{LOAD}; v_mov_b32 v2, v1; ds_read_b32 v3, v0; v_mov_b32 v0, v3 row_shr:1"),
    );
    let summary =
        |count| format!("rj_waitcheck: code_objects=1 kernels=1 diagnostics={count} skipped=0 errors=0\n");
    let first = "k.co[0] gfx950 .text+0x8: missing `s_waitcnt vmcnt(0)` before v1 is read\n  \
                 in k at .text+0x8: v_mov_b32_e32 v2, v1\n  \
                 after k at .text+0x0: global_load_dword v1, v0, s[0:1]\n";
    for (arguments, status, output) in [
        ("--max-diagnostics 1", 4, first.to_owned() + &summary(2)),
        ("--stop-after-first-diagnostic --all-code-objects", 4, first.to_owned() + &summary(1)),
        ("--max-diagnostics 0 --code-object-index 0", 4, summary(2)),
        ("--summary-only --no-fail --target gfx950", 0, summary(2)),
        ("--summary-only --hazards", 4, summary(3)),
        ("--list-code-objects", 0, "k.co: code object 0: gfx950\n".to_owned()),
    ] {
        assert_eq!(status_and_output(&folder, &format!("k.co {arguments}")), (status, output), "{arguments}");
    }
}

#[test]
fn what_goes_unchecked_is_an_error_unless_it_is_to_be_skipped() {
    let folder = Folder::with_kernels("gfx950", "");
    folder.compile("--offload-arch=gfx900,gfx1201 -o two.bundle");
    folder.write("short", &folder.read("k.co")[..200]);
    fs::create_dir(folder.path("empty")).unwrap();
    folder.write("indirect.co", with_kernel("gfx1201", "s_setpc_b64 s[0:1]").read("k.co"));
    for (arguments, status, words) in [
        ("k.co", 0, "diagnostics=0"),
        ("", 1, "<INPUT>"),
        ("k.co --max-diagnostics many", 1, "invalid value 'many'"),
        ("absent", 2, "cannot read absent"),
        ("kernels.hip --no-fail", 2, "not a code object"),
        ("short --skip-unsupported", 2, "truncated or corrupt"),
        ("k.co --target gfx1201", 2, "no code for gfx1201"),
        ("k.co --code-object-index 1", 2, "no code object 1"),
        ("two.bundle", 2, "gfx900: this target is not supported"),
        ("two.bundle --target gfx1201", 0, "code_objects=1"),
        ("two.bundle --skip-unsupported", 0, "skipped=1"),
        ("indirect.co", 2, "cannot follow k"),
        (".", 2, "--recursive"),
        ("empty --recursive", 2, "no AMDGPU code"),
        (". --recursive --skip-unsupported", 2, "diagnostics=0 skipped=2 errors=1"),
    ] {
        let (found, output) = status_and_output(&folder, arguments);
        assert!(found == status && output.contains(words), "{arguments}: {found}: {output}");
    }
}
