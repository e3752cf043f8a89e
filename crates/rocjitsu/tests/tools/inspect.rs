//! `rocjitsu inspect`.

use serde_json::Value;

use crate::Folder;

#[test]
fn resources_are_those_that_the_compiler_reports() {
    for target in ["gfx950", "gfx1201"] {
        let folder = Folder::with_kernels(target, "");
        let summary: Value = serde_json::from_str(&folder.succeed("rocjitsu inspect k.co --json")).unwrap();
        let kernels = summary["code_objects"][0]["kernels"].as_array().unwrap();
        assert_eq!(kernels.len(), 4);

        folder.compile(&format!("--offload-arch={target} -S -o k.s"));
        let assembly = folder.text("k.s");
        for kernel in kernels {
            let (_, after) =
                assembly.split_once(&format!(".amdhsa_kernel {}", kernel["name"].as_str().unwrap())).unwrap();
            for (key, label) in [
                ("code_bytes", "codeLenInByte = "),
                ("kernarg_bytes", ".amdhsa_kernarg_size "),
                ("lds_bytes", "LDSByteSize: "),
            ] {
                let reported = after.split_once(label).unwrap().1.split_whitespace().next().unwrap();
                assert_eq!(kernel[key].to_string(), reported, "{key} of {}", kernel["demangled"]);
            }
        }
    }
}

#[test]
fn a_bundle_can_be_narrowed_to_a_target_and_a_kernel() {
    let folder = Folder::new();
    folder.compile("--offload-arch=gfx900 --offload-arch=gfx11-generic --offload-compress -o k");
    assert_eq!(folder.succeed("rocjitsu inspect k --targets"), "gfx11-generic\ngfx900\n");

    let text = folder.succeed("rocjitsu inspect k --target gfx1151 --kernel saxpy");
    assert!(text.contains("saxpy(float, float const*, float*, int)") && !text.contains("shape"), "{text}");
    assert!(text.contains("       8       8  global_buffer") && !text.contains("gfx900"), "{text}");
    folder.refuse("rocjitsu inspect k --target gfx950", "no code for gfx950, only for gfx11-generic, gfx900");
    folder.refuse("rocjitsu inspect k --target gfx900:xnak-", "expected a processor");
    folder.refuse("rocjitsu inspect k --kernel daxpy", "no kernel or function called `daxpy`");
    folder.refuse("rocjitsu disasm k --target gfx900", "no decoder for gfx900");
}
