//! Makes `rocjitsu.h` from the source. With `UPDATE_SNAPSHOTS=1` it rewrites the committed one.

use std::fs;
use std::path::Path;

use cbindgen::{Builder, Config, DocumentationStyle, Language, Style};

const OPENING: &str = "\
// @generated from crates/rj-capi by `UPDATE_SNAPSHOTS=1 cargo test -p rj-capi`.
//
// rocjitsu's C API; see docs/c-api.md. A null or invalid argument gives a status, or 0 or null from a function
// that has none. A new handle is null after a failure.";

const COUNTING: &str = "
// A handle is freed once it has been destroyed, and released as often as it was retained. Null does nothing.
";

/// cbindgen does not expand macros, so these are declared from each use of `counted!`.
fn counting_functions(folder: &Path) -> Vec<String> {
    let mut declarations = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            declarations.extend(counting_functions(&path));
            continue;
        }
        for use_of_macro in fs::read_to_string(path).unwrap().split("\ncounted!(").skip(1) {
            let (kind, names) = use_of_macro.split(')').next().unwrap().split_once(':').unwrap();
            let declare = |name: &str| format!("void {}({} *handle);\n", name.trim(), kind.trim());
            declarations.push(names.split(',').map(declare).collect());
        }
    }
    declarations.sort();
    declarations
}

#[test]
fn the_header_is_what_the_source_says() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let config = Config {
        language: Language::C,
        header: Some(OPENING.into()),
        include_guard: Some("ROCJITSU_ROCJITSU_H".into()),
        no_includes: true,
        sys_includes: vec!["stddef.h".into(), "stdint.h".into()],
        documentation_style: DocumentationStyle::C99,
        style: Style::Both,
        cpp_compat: true,
        usize_is_size_t: true,
        line_length: 120,
        ..Config::default()
    };
    let mut generated = Vec::new();
    Builder::new()
        .with_config(config)
        .with_src(source.join("lib.rs"))
        .generate()
        .unwrap()
        .write(&mut generated);
    let mut generated = String::from_utf8(generated).unwrap();
    let end_of_functions = generated.rfind("\n#ifdef __cplusplus").unwrap();
    generated.insert_str(end_of_functions, &(COUNTING.to_owned() + &counting_functions(&source).join("\n")));

    rj_testkit::snapshot("include/rocjitsu/rocjitsu.h", &generated);
}
