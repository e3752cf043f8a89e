//! `rocjitsu disasm`.

use std::collections::HashMap;

use serde_json::Value;

use crate::Folder;

/// Each instruction of a listing by its address. Both tools write `text // ADDRESS: WORDS`.
fn instructions(listing: &str) -> HashMap<u64, &str> {
    let lines = listing.lines().filter_map(|line| line.strip_prefix('\t')?.split_once("//"));
    lines.map(|(text, rest)| (u64::from_str_radix(&rest[1..13], 16).unwrap(), text.trim())).collect()
}

#[test]
fn text_and_json_agree_with_llvm_objdump() {
    for (target, flags, features) in [
        ("gfx950", "", ""),
        ("gfx1030", "-mwavefrontsize64", "--mattr=+wavefrontsize64"),
        ("gfx1201", "", "--mattr=+real-true16"),
    ] {
        let folder = Folder::with_kernels(target, flags);
        let (ours, llvms) = (
            folder.succeed("rocjitsu disasm k.co"),
            folder.succeed(&format!("llvm-objdump -d {features} k.co")),
        );
        let (ours, llvms) = (instructions(&ours), instructions(&llvms));
        for (address, text) in llvms {
            match ours.get(&address) {
                Some(ours) => assert_eq!(*ours, text),
                None => {
                    assert!(["s_nop 0", "s_code_end"].contains(&text), "{text} at {address:#x} is missing")
                }
            }
        }

        let json: Value = serde_json::from_str(&folder.succeed("rocjitsu disasm k.co --json")).unwrap();
        let functions = json["code_objects"][0]["functions"].as_array().unwrap();
        assert_eq!(functions.iter().filter(|function| function["kernel"] == true).count(), 4);
        let records = functions.iter().flat_map(|function| function["instructions"].as_array().unwrap());
        let pairs =
            records.map(|record| (record["address"].as_u64().unwrap(), record["text"].as_str().unwrap()));
        assert_eq!(pairs.collect::<HashMap<_, _>>(), ours);
    }
}

#[test]
fn one_function_is_shown_with_its_source_lines() {
    let text = Folder::with_kernels("gfx950", "").succeed("rocjitsu disasm k.co --kernel triple --lines");
    let line =
        1 + include_str!("kernels.hip").lines().position(|line| line.contains("unsigned triple")).unwrap();
    assert!(
        text.contains("<triple(unsigned int)>:") && text.contains(&format!("kernels.hip:{line}\n")),
        "{text}"
    );
    assert!(!text.contains("s_endpgm"), "{text}");
}
