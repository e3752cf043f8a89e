//! Seeded mutations of real files must give a result or an error, never a panic.

use rj_code::{CodeObject, Error, bundles};

use crate::{code_object, plain_bundle, zlib_bundle, zstd_bundle};

fn read_everything(file: &[u8]) -> Result<(), Error> {
    for bundle in bundles(file)? {
        for entry in bundle.extract(|_| true)? {
            let object = CodeObject::parse(&entry.bytes)?;
            for kernel in &object.kernels {
                object.locate(kernel.entry + 16);
                object.target_id.target().map(|target| kernel.descriptor.initial_sgprs(target).count());
            }
            let size = object.image_size()?;
            object.load(1 << 40, |offset, bytes| assert!(offset + bytes.len() as u64 <= size))?;
            object.metadata()?;
        }
    }
    Ok(())
}

#[test]
fn mutated_files_never_panic() {
    let scale: usize = std::env::var("ROCJITSU_FUZZ_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let plain = plain_bundle();
    let seeds =
        [(code_object("gfx950"), 10_000), (zlib_bundle(&plain), 500), (zstd_bundle("3"), 500), (plain, 2000)];
    for (seed, rounds) in seeds {
        read_everything(&seed).unwrap();
        let mut refused = 0;
        for _ in 0..rounds * scale {
            let mut file = seed.clone();
            for _ in 0..random.usize(1..5) {
                // Headers lie at both ends.
                let last = file.len() - 8;
                let at = [random.usize(..last), random.usize(..200), last - random.usize(..1600)]
                    [random.usize(..3)];
                match random.u8(..4) {
                    0 => file[at] ^= 1 << random.u8(..8),
                    1 => file[at] = random.u8(..),
                    2 => file[at & !7..][..8].copy_from_slice(&(u64::MAX >> random.u8(..64)).to_le_bytes()),
                    _ => file[at & !3..][..4].fill(0),
                }
            }
            refused += usize::from(read_everything(&file).is_err());
        }
        assert!(refused > rounds * scale / 10, "only {refused} were refused");
    }
}
