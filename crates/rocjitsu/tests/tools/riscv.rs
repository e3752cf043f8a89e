//! `rocjitsu --target rv64i`, judged by qemu and LLVM.

use std::fmt::Write;
use std::fs::File;
use std::process::{Command, Output};

use fastrand::Rng;

use crate::Folder;

const COMPILE: &str = "clang --target=riscv64-linux-gnu -march=rv64im -mabi=lp64 -nostdlib -static -fno-pic -fuse-ld=lld -mno-relax -o p";

const REGISTERS: &str = "add sub sll slt sltu xor srl sra or and addw subw sllw srlw sraw \
                         mul mulh mulhsu mulhu div divu rem remu mulw divw divuw remw remuw";
const IMMEDIATES: &str = "addi slti sltiu xori ori andi addiw";
const ACCESSES: &str = "lb lh lw ld lbu lhu lwu sb sh sw sd";
const BRANCHES: &str = "beq bne blt bge bltu bgeu";

pub fn assemble(folder: &Folder, text: &str) {
    folder.write("p.s", format!(".globl _start\n_start:\n{text}\n"));
    folder.succeed(&format!("{COMPILE} p.s"));
}

/// Runs `p` on both, with `input` as its standard input, and gives what both gave.
fn compare(folder: &Folder, arguments: &[&str]) -> Output {
    let run = |emulator: &[&str]| {
        let mut command = Command::new("timeout");
        command.arg("300").args(emulator).arg("./p").args(arguments).current_dir(&folder.0);
        command.stdin(File::open(folder.path("input")).unwrap()).output().unwrap()
    };
    let ours = run(&[env!("CARGO_BIN_EXE_rocjitsu"), "--target", "rv64i", "--"]);
    assert_eq!(ours, run(&["qemu-riscv64"]));
    ours
}

fn corner(rng: &mut Rng) -> i64 {
    let corners =
        [0, 1, -1, 31, 32, 63, 64, i64::MIN, i64::MAX, i32::MIN.into(), i32::MAX.into(), u32::MAX.into()];
    if rng.bool() { rng.choice(corners).unwrap() } else { rng.i64(..) >> rng.u32(..64) }
}

/// x30 points at a page of data, and x31 along a trace that gets every result.
fn random_program(rng: &mut Rng) -> String {
    let mut text = "la x30, data + 2048\n la x31, trace\n".to_owned();
    (1..30).for_each(|register| writeln!(text, "li x{register}, {}", corner(rng)).unwrap());
    for _ in 0..4000 {
        let [result, a, b] = [(); 3].map(|()| format!("x{}", rng.u8(..30)));
        let (kind, small, upper) = (rng.u8(..16), rng.i32(-2048..2048), rng.u32(..1 << 20));
        let (count, value) = (rng.u8(..64), corner(rng));
        let mut pick =
            |names: &'static str| rng.choice(names.split_whitespace().collect::<Vec<_>>()).unwrap();
        let line = match kind {
            0..5 => format!("{} {result}, {a}, {b}", pick(REGISTERS)),
            5 => format!("{} {result}, {a}, {small}", pick(IMMEDIATES)),
            6 => format!("{} {result}, {a}, {count}", pick("slli srli srai")),
            7 => format!("{} {result}, {a}, {}", pick("slliw srliw sraiw"), count / 2),
            8 => format!("{} {result}, {upper}", pick("lui auipc")),
            9 | 10 => format!("{} {result}, {small}(x30)", pick(ACCESSES)),
            11 => format!(
                "j 2f\n 1: xori {result}, {result}, 1\n j 3f\n 2: {} {a}, {b}, 1b\n 3:",
                pick(BRANCHES)
            ),
            12 if small < 0 => {
                format!("jal {result}, 1f\n ebreak\n 1: fence {}, rw\n fence.i", pick("r w iorw"))
            }
            12 => format!("la x1, 1f + 1 - {small}\n jalr {result}, {small}(x1)\n ebreak\n 1:"),
            _ => format!("li {result}, {value}"),
        };
        writeln!(text, "{line}\n sd {result}, 0(x31)\n addi x31, x31, 8").unwrap();
    }
    text += "li a0, 1\n la a1, data\n sub a2, x31, a1\n li a7, 64\n ecall\n li a0, 7\n li a7, 93\n ecall\n.data\ndata:\n";
    (0..513).for_each(|_| writeln!(text, ".quad {}", corner(rng)).unwrap());
    text + "trace: .zero 32000"
}

#[test]
fn random_programs_give_what_qemu_gives() {
    let folder = Folder::new();
    folder.write("input", "");
    for seed in 0..12 {
        assemble(&folder, &random_program(&mut Rng::with_seed(seed)));
        let output = compare(&folder, &[]);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(7), 513 * 8 + 32000), "seed {seed}");
    }
}

#[test]
fn instructions_print_as_llvm_prints_them() {
    let folder = Folder::new();
    assemble(&folder, &random_program(&mut Rng::with_seed(1)));
    let listing = folder.succeed("llvm-objdump -d -M no-aliases --no-print-imm-hex p");
    let mut names = std::collections::BTreeSet::new();
    for (place, theirs) in listing.lines().filter_map(|line| line.split_once('\t')).skip(1) {
        let [address, word] =
            [0, 1].map(|at| place.split_whitespace().nth(at).unwrap().trim_end_matches(':'));
        let ours = rj_riscv::Instruction::decode(u32::from_str_radix(word, 16).unwrap()).unwrap();
        let mut theirs = theirs.split(" <").next().unwrap().replace('\t', " ");
        // LLVM gives a branch's target, where a lone instruction has only the distance.
        if let Some((start, target)) = theirs.split_once("0x") {
            let [target, address] = [target, address].map(|hex| i64::from_str_radix(hex, 16).unwrap());
            theirs = format!("{start}{}", target - address);
        }
        assert_eq!(ours.to_string(), theirs.trim_end());
        names.insert(ours.name());
    }
    assert_eq!(names.len(), 66);
}

#[test]
fn compiled_c_gives_what_qemu_gives() {
    let folder = Folder::new();
    folder.write("p.c", include_str!("riscv.c"));
    folder.write("input", "\n.sdrawkcab nettirw si sihT");
    for level in ["-O0", "-O2", "-Os"] {
        folder.succeed(&format!("{COMPILE} -ffreestanding {level} p.c"));
        let output = compare(&folder, &["one", "two words"]);
        assert!(
            output.stdout.starts_with(b"one\ntwo words\n100000\nThis is written backwards.\n"),
            "{output:?}"
        );
        assert_eq!(output.status.code(), Some(62));
    }
}

#[test]
fn a_trap_gives_its_pc_and_cause() {
    let folder = Folder::new();
    for (text, status, message) in [
        ("nop\n .word 0xffffffff", 132, "illegal instruction at pc 0x20004: 0xffffffff"),
        (
            ".word 0x45014501",
            132,
            "illegal instruction at pc 0x20000: 0x45014501\n  help: the hart has no compressed",
        ),
        ("ld a0, 8(zero)", 139, "load from unmapped address 0x8 at pc 0x20000: ld a0, 8(zero)"),
        ("auipc a0, 0\n sb a0, 1(a0)", 139, "store to protected address 0x20001 at pc 0x20004: sb a0, 1(a0)"),
        ("jr zero", 139, "fetch from unmapped address 0x0 at pc 0x0"),
        ("auipc a0, 0\n jr 2(a0)", 135, "jump to misaligned address 0x20002 at pc 0x20004"),
        ("ebreak", 133, "breakpoint at pc 0x20000"),
        ("li a7, 220\n ecall", 159, "unsupported Linux call 220 at pc 0x20004"),
    ] {
        folder.write("p.s", format!(".globl _start\n_start:\n{text}\n"));
        folder.succeed(&format!("{COMPILE} -Wl,-Ttext=0x20000 p.s"));
        let outcome = folder.run("rocjitsu --target rv64i -- p");
        assert!(
            outcome.status.code() == Some(status) && outcome.stderr.contains(message),
            "{text}: {outcome}"
        );
    }
    folder.write("short", &folder.read("p")[..100]);
    folder.refuse("rocjitsu --target rv64i -- short", "cannot run short: it is truncated or corrupt");
    folder.refuse("rocjitsu --target rv64i -- /bin/sh", "not a 64-bit RISC-V ELF program");
    folder.refuse("rocjitsu --target rv64i --strict -- p", "the other options are for GPUs");
}
