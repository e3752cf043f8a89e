//! Finding code objects in each kind of file.

use rj_code::{CodeObject, Error, TargetId, bundles, targets};
use rj_isa::Target;

use crate::{TWO_TARGETS, compile, plain_bundle, zlib_bundle, zstd_bundle};

fn extract_all(file: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
    let mut all = Vec::new();
    for bundle in bundles(file)? {
        all.extend(bundle.extract(|_| true)?.into_iter().map(|entry| entry.bytes.into_owned()));
    }
    Ok(all)
}

#[test]
fn every_wrapping_yields_the_same_code_objects() {
    let plain = plain_bundle();
    let objects = extract_all(&plain).unwrap();
    let names: Vec<_> =
        objects.iter().map(|bytes| CodeObject::parse(bytes).unwrap().target_id.to_string()).collect();
    assert_eq!(names, ["gfx11-generic", "gfx90a:xnack-"]);

    let (v2, v3) = (zstd_bundle("2"), zstd_bundle("3"));
    assert_eq!((v2[4], v3[4]), (2, 3));
    let zstd_v1 = [b"CCOB\x01\0\x01\0", &v2[12..]].concat();
    let forms = [zlib_bundle(&plain), zstd_v1, v2, plain, v3];
    for form in &forms {
        assert!(extract_all(form).unwrap() == objects);
    }
    for padding in [&[][..], &[0; 100]] {
        let concatenated = forms.join(padding);
        assert!(extract_all(&concatenated).unwrap() == [&objects[..]; 5].concat());
        assert_eq!(targets(&concatenated).unwrap().len(), 2);
    }
}

#[test]
fn a_shared_library_lists_its_targets() {
    let library = compile(&format!("-shared -fPIC -no-hip-rt -fuse-ld=lld {TWO_TARGETS}"), &[]);
    let found = targets(&library).unwrap();
    let runs: Vec<_> =
        Target::ALL.into_iter().filter(|&gpu| found.iter().any(|id| id.runs_on(gpu))).collect();
    assert_eq!(runs, [Target::Gfx90a, Target::Gfx1100, Target::Gfx1150, Target::Gfx1151]);

    let best =
        |id| Some(bundles(&library).unwrap()[0].best_for(&TargetId::parse(id)).unwrap()?.target.to_string());
    assert_eq!(best("gfx1150").as_deref(), Some("gfx11-generic"));
    assert_eq!(best("gfx90a").as_deref(), Some("gfx90a:xnack-"));
    assert_eq!(best("gfx90a:xnack+"), None);
}

#[test]
fn a_host_program_has_no_targets_and_other_files_are_named() {
    let this_test = rj_code::MappedFile::open(&std::env::current_exe().unwrap()).unwrap();
    assert_eq!(targets(&this_test), Ok(Vec::new()));
    for (file, kind) in [(&b""[..], "empty"), (b"#!/bin/sh", "script"), (b"BC\xc0\xde", "bitcode")] {
        assert!(targets(file).unwrap_err().to_string().contains(kind));
    }
}

#[test]
fn huge_claims_are_refused() {
    let claiming = |bundle: &[u8], offset: usize, size: u64| {
        let mut bundle = bundle.to_vec();
        bundle[offset..offset + 8].copy_from_slice(&size.to_le_bytes());
        extract_all(&bundle).unwrap_err().to_string()
    };
    let (plain, compressed) = (plain_bundle(), zstd_bundle("3"));
    assert!(claiming(&plain, 24, 1 << 60).contains("entries"));
    assert!(claiming(&plain, 40, u64::MAX).contains("claims"));
    assert!(claiming(&compressed, 8, 1 << 40).contains("the file has"));
    assert!(claiming(&compressed, 16, 1 << 40).contains("the limit is"));
    assert!(claiming(&compressed, 16, 1 << 32).contains("decompress to"));
    assert!(claiming(&compressed, 16, 1 << 20).contains("that it claims"));
    assert!(claiming(&compressed, 24, 1).contains("checksum"));
}

#[test]
fn a_decompression_bomb_is_refused_unread() {
    // A zstd frame of 8,192 blocks, each of which repeats one byte 128 Ki times.
    let frame = [&b"\x28\xb5\x2f\xfd\x00\x58"[..], &b"\x02\x00\x10\x00".repeat(8192), b"\x01\0\0"].concat();
    let sizes = [32 + frame.len() as u64, 1 << 30, 0].map(u64::to_le_bytes);
    let error = extract_all(&[b"CCOB\x03\0\x01\0", sizes.as_flattened(), &frame].concat()).unwrap_err();
    assert!(error.to_string().contains("over 1000 times claims 1073741824 bytes"), "{error}");
}

#[test]
fn every_truncation_is_an_error() {
    let plain = plain_bundle();
    let object = extract_all(&plain).unwrap().remove(0);
    for file in [zlib_bundle(&plain), zstd_bundle("3"), plain] {
        for length in (0..100).chain((100..file.len() - 1).step_by(97)) {
            assert!(extract_all(&file[..length]).is_err(), "{length} of {} bytes", file.len());
        }
    }
    assert!((0..object.len()).all(|length| CodeObject::parse(&object[..length]).is_err()));
}
