//! Kernels, descriptors, loading and source lines.

use std::process::Command;

use rj_code::{CodeObject, InitialSgpr};
use rj_isa::{Feature, Target};

use crate::{code_object, stdout_of};

#[test]
fn descriptors_agree_with_the_metadata_on_every_target() {
    for target in Target::ALL {
        let bytes = code_object(target.name());
        let object = CodeObject::parse(&bytes).unwrap();
        assert_eq!(object.target_id.exact_target(), Some(target));
        let [kernel] = &object.kernels[..] else { panic!("{:?}", object.kernels) };
        assert_eq!(kernel.entry, object.symbol("_Z5applyPif").unwrap().address);

        let metadata = object.metadata().unwrap().unwrap();
        let (metadata, descriptor) = (metadata.kernel(kernel.name).unwrap(), kernel.descriptor);
        let explicit = metadata.arguments.iter().filter(|argument| !argument.is_hidden());
        assert_eq!(
            explicit.map(|argument| (argument.offset, argument.size)).collect::<Vec<_>>(),
            [(0, 8), (8, 4)]
        );
        assert_eq!(descriptor.kernarg_size(), metadata.kernarg_size);
        assert_eq!(descriptor.group_segment_size(), 256);
        assert!(descriptor.uses_dynamic_stack());
        assert_eq!(descriptor.workitem_id_dimensions(), 3);
        assert_eq!(descriptor.wave_size(target), target.default_wave_size());
        let granule = target.vgpr_granule(target.default_wave_size());
        assert_eq!(
            descriptor.vgpr_count(target),
            metadata.vgpr_count.unwrap().next_multiple_of(granule),
            "{target}"
        );
        assert_eq!(descriptor.initial_mode(target) & 0xff, 0xf0);

        let first_of = |wanted| descriptor.initial_sgprs(target).find(|row| row.1 == wanted).map(|row| row.0);
        let buffer_sgprs = if target.has(Feature::ArchitectedScratch) { 0 } else { 4 };
        assert_eq!(first_of(InitialSgpr::KernargPtr), Some(buffer_sgprs + 4), "{target}");
        let in_sgprs = !target.has(Feature::ArchitectedWorkgroupIds);
        assert_eq!(
            first_of(InitialSgpr::WorkgroupId(1)),
            in_sgprs.then(|| descriptor.user_sgpr_count(target) + 1)
        );
    }
}

#[test]
fn loading_relocates_a_function_pointer() {
    let bytes = code_object("gfx950");
    let object = CodeObject::parse(&bytes).unwrap();
    let base = 0x7f12_3400_0000;
    let mut image = vec![0; object.image_size().unwrap() as usize];
    object
        .load(base, |offset, bytes| image[offset as usize..][..bytes.len()].copy_from_slice(bytes))
        .unwrap();
    let address = |name| object.symbol(name).unwrap().address;
    assert_eq!(image[address("hook") as usize..][..8], (base + address("_Z5twicei")).to_le_bytes());
}

#[test]
fn source_lines_agree_with_llvm_symbolizer() {
    let bytes = code_object("gfx1201");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &bytes).unwrap();
    let object = CodeObject::parse(&bytes).unwrap();
    let kernel = &object.kernels[0];
    let addresses: Vec<u64> = object.function_extent(kernel.section, kernel.entry).step_by(4).collect();
    let judged = stdout_of(
        Command::new(concat!("llvm-symbolizer-", env!("LLVM_MAJOR")))
            .args(["--functions=none", "--obj"])
            .arg(file.path())
            .args(addresses.iter().map(u64::to_string)),
    );
    let judged = String::from_utf8(judged).unwrap();
    let mut deepest = 0;
    for (index, &address) in addresses.iter().enumerate() {
        let location = object.locate(address);
        assert_eq!(location.function, Some(("apply(int*, float)".into(), address - kernel.entry)));
        let judged: Vec<_> = judged.split("\n\n").nth(index).unwrap().lines().collect();
        assert_eq!(location.frames.len(), judged.len());
        for (frame, judged) in location.frames.iter().zip(judged) {
            match frame.line {
                Some(_) => assert_eq!(frame.to_string(), judged.trim_end_matches(":0")),
                None => assert!(judged.starts_with(&format!("{frame}:0:"))),
            }
        }
        deepest = deepest.max(location.frames.len());
    }
    assert_eq!(deepest, 2, "`square` is inlined");
}

#[test]
fn tables_that_would_take_quadratic_time_are_refused() {
    let mut bytes = code_object("gfx950");
    let headers = bytes[u64::from_le_bytes(*bytes[0x28..].first_chunk().unwrap()) as usize..].to_vec();
    let mut repeated = [&bytes[..], &headers.repeat(9)].concat();
    repeated[0x3c..0x3e].copy_from_slice(&(10 * headers.len() as u16 / 64).to_le_bytes());
    assert!(CodeObject::parse(&repeated).is_err_and(|error| error.to_string().contains("sections overlap")));

    // The note's header and name take 20 bytes. Then comes a map of 300 numbers to nil.
    let note = CodeObject::parse(&bytes).unwrap().section(".note").unwrap().bytes.as_ptr().addr()
        - bytes.as_ptr().addr();
    let entries = (0..300u16).flat_map(|key| [&[0xcd][..], &key.to_be_bytes(), &[0xc0]].concat());
    let map: Vec<u8> = [0xde, 1, 44].into_iter().chain(entries).collect();
    bytes[note + 20..][..map.len()].copy_from_slice(&map);
    let error = CodeObject::parse(&bytes).unwrap().metadata().unwrap_err();
    assert!(error.to_string().contains("more than 256 keys"), "{error}");
}
