//! Compiles a kernel that is written with clang's builtins.

use std::process::Command;

use rj_isa::Target;

/// The machine code of the only function in `source`, which may take its arguments' address and no other.
pub fn kernel(target: Target, source: &str) -> Vec<u8> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("a.hip"), source).unwrap();
    let compile = format!(
        "clang --offload-arch={target} --cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc -O2 a.hip -o a.co"
    );
    for command in [&compile, "llvm-objcopy -O binary -j .text a.co a.bin"] {
        let (program, args) = command.split_once(' ').unwrap();
        let versioned = format!("{program}-{}", env!("LLVM_MAJOR"));
        let output = Command::new(versioned).args(args.split(' ')).current_dir(&dir).output().expect(program);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    std::fs::read(dir.path().join("a.bin")).unwrap()
}
