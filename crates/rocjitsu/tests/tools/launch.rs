//! `rocjitsu launch`.

use rj_launch::Array;

use crate::Folder;

fn save(folder: &Folder, name: &str, values: impl Iterator<Item = f32>) {
    let data: Vec<u8> = values.flat_map(f32::to_le_bytes).collect();
    let array = Array { descr: "<f4".into(), shape: vec![data.len() as u64 / 4], data: data.into() };
    array.write(&mut std::fs::File::create(folder.path(name)).unwrap()).unwrap();
}

fn with_arrays(target: &str, flags: &str) -> Folder {
    let folder = Folder::with_kernels(target, flags);
    save(&folder, "x.npy", (0..100).map(|i| i as f32));
    save(&folder, "y.npy", (0..100).map(|_| 1.0));
    folder
}

#[test]
fn kernels_get_their_arguments_and_data() {
    for (target, flags) in [
        ("gfx950", ""),
        ("gfx950", "-mcode-object-version=4"),
        ("gfx942", "-mllvm -amdgpu-kernarg-preload-count=8"),
        ("gfx12-generic", ""),
        ("gfx1250", "-O0"),
    ] {
        let folder = with_arrays(target, flags);
        let saxpy = "rocjitsu launch k.co --kernel saxpy --grid 2 --block 64 f32:-2.5 in:x.npy";
        folder.succeed(&format!("{saxpy} inout:y.npy:z.npy i32:100"));
        folder.succeed(&format!("{saxpy} inout:z.npy i32:100"));
        assert_eq!(
            folder.words("z.npy"),
            (0..100).map(|i| (1.0 - 5.0 * i as f32).to_bits()).collect::<Vec<_>>()
        );
        assert_eq!(folder.words("y.npy"), [1f32.to_bits(); 100]);

        folder.succeed("rocjitsu launch k.co --kernel shape --grid 3,1,5 --block 8,2 --lds 32 { i8:3 out:s.npy:u32:2x2 i16:500 }");
        assert_eq!(folder.words("s.npy"), [521, 2, 5, 24], "{target} {flags}");
        folder.check_addresses("k.co");
    }
}

#[test]
fn opencl_local_pointers_get_lds_of_their_own() {
    let folder = Folder::new();
    folder.write(
        "k.cl",
        "kernel void k(global uint* out, volatile local uchar* a, volatile local uint* b, uint2 pair) {
           a[2] = pair.x; b[0] = pair.y; out[0] = a[2]; out[1] = b[0]; out[2] = (uint)b; }",
    );
    folder.succeed("clang -target amdgcn-amd-amdhsa -mcpu=gfx950 -nogpulib -O2 k.cl -o k.co");
    folder.succeed("rocjitsu launch k.co --block 1 out:o.npy:u32:3 lds:3 lds:4 u32:7,0x100");
    assert_eq!(folder.words("o.npy"), [7, 256, 4]);
}

#[test]
fn mistakes_and_faults_leave_no_result() {
    let folder = with_arrays("gfx950", "");
    for (rest, cause) in [
        ("--block 1", "choose one of these kernels with --kernel:\n  saxpy(float"),
        ("--block 1 --kernel daxpy", "no kernel called `daxpy`"),
        ("--block 1 --target gfx1201", "no code for gfx1201, only for gfx950"),
        ("--block 1 --kernel hostcall", "uses printf, assert or malloc, which needs the HIP runtime"),
        ("--block 1 --kernel shape { i8:1", "has no `}`"),
        ("--block 1 --kernel shape --lds 999999 { i8:1 null i16:1 }", "bytes of LDS"),
    ] {
        folder.refuse(&format!("rocjitsu launch k.co {rest}"), cause);
    }
    for (rest, cause) in [
        ("--block 1 f32:1", "takes 4 arguments, and got 1"),
        (
            "--block 1 f64:1 in:x.npy inout:y.npy i32:1",
            "argument 1 of saxpy(float, float const*, float*, int) is a value of 4",
        ),
        ("--block 1 2.5 in:x.npy inout:y.npy i32:1", "argument `2.5`: write it as TYPE:NUMBER"),
        ("--block 1 f32:1 in:k.co inout:y.npy i32:1", "k.co: not a NumPy"),
        ("--block 1 f32:1 null out:no/z.npy:f32:1 i32:1", "cannot write no/z.npy"),
        ("--block 1 f32:1 null out:z.npy:f32:99999999999x99999999999 i32:1", "cannot allocate"),
        ("--block 1 f32:1 inout:y.npy inout:./y.npy i32:1", "two results"),
        ("--block 0 f32:1 null null i32:1", "at least 1"),
        ("--block 64,64 f32:1 null null i32:1", "allows 1024 work-items"),
        ("--block 64 --grid 4000000000 f32:1 null null i32:1", "work-items on one side"),
        ("--block 1 --grid 2000000,2000000 f32:1 null null i32:1", "the total must be at most 2^40"),
        ("--block 128 f32:1 in:x.npy inout:y.npy i32:101", "just past the end of a 400-byte allocation"),
        ("--block 1 f32:1 null out:z.npy:f32:1 i32:1", "kernels.hip:9"),
    ] {
        folder.refuse(&format!("rocjitsu launch k.co --kernel saxpy {rest}"), cause);
    }
}

#[test]
fn a_kernel_gets_the_clusters_that_it_was_compiled_for() {
    let folder = Folder::new();
    folder.write(
        "k.hip",
        "__attribute__((global, cluster_dims(2, 1, 1))) void k(unsigned* out) {
           out[__builtin_amdgcn_workgroup_id_x()] = 1 + __builtin_amdgcn_cluster_id_x(); }",
    );
    folder.succeed("clang --offload-arch=gfx1250 --cuda-device-only -nogpulib -nogpuinc -O2 k.hip -o k.co");
    folder.succeed("rocjitsu launch k.co --grid 4 --block 1 out:o.npy:u32:4");
    assert_eq!(folder.words("o.npy"), [1, 1, 2, 2]);
    folder.refuse("rocjitsu launch k.co --grid 3 --block 1 out:p.npy:u32:4", "not a whole number");
}
