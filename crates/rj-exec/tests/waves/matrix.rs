//! Holds the matrix and transpose steps to their definitions in rj-lane, for every opcode.

use std::collections::HashSet;

use rj_isa::{Feature, Field, Instruction, Location, Opcode, Role, Target, WaveSize};
use rj_lane::ir::{Block, Exit, Helper, Op, Register};
use rj_lane::matrix::{Matrix, Part, Plane};
use rj_lane::{Environment, Mode, Precondition, lift_block};

use crate::machine::{Engine, Machine, assemble};
use crate::state::State;

const VGPRS: usize = 100;

fn is_matrix(opcode: &Opcode) -> bool {
    let family = opcode.name().split('_').nth(1);
    matches!(family, Some("mfma" | "smfmac" | "wmma" | "swmmac")) && !opcode.name().contains("_ld_scale")
}

fn waves(target: Target) -> impl Iterator<Item = WaveSize> {
    let sizes = [(Feature::Wave32, WaveSize::Wave32), (Feature::Wave64, WaveSize::Wave64)];
    sizes.into_iter().filter(move |&(feature, _)| target.has(feature)).map(|(_, wave)| wave)
}

fn lift(target: Target, wave: WaveSize, code: &[u8]) -> Block {
    let environment = Environment { target, wave, vector_registers: 512, accum_offset: 256 };
    lift_block(&environment, Precondition { mode: Mode(0xf0), all_lanes_active: false }, 0, code)
}

fn product(block: &Block) -> Option<Matrix> {
    block.nodes.iter().find_map(|node| match &node.op {
        Op::Helper(Helper::Matrix(matrix)) => Some(**matrix),
        _ => None,
    })
}

/// The VGPRs after a block that writes all lanes, by the definition of each operation.
fn evaluate(block: &Block, vgprs: &[Plane]) -> Vec<Plane> {
    let mut values: Vec<[u64; 64]> = Vec::new();
    let mut tuple = Vec::new();
    for node in &block.nodes {
        let arg = |index: usize, lane: usize| node.args.get(index).map_or(0, |arg| values[arg.index()][lane]);
        if let Op::Helper(Helper::Matrix(matrix)) = &node.op {
            let planes = node.args.iter().map(|arg| values[arg.index()].map(|value| value as u32));
            tuple = matrix.evaluate(&planes.collect::<Vec<_>>());
        }
        values.push(std::array::from_fn(|lane| match &node.op {
            Op::Constant(bits) => *bits,
            Op::Lanes(table) => table[lane % table.len()].into(),
            &Op::Read(Register::Vector(index)) => vgprs[usize::from(index)][lane].into(),
            Op::Pure(op) => op.evaluate([0, 1, 2, 3].map(|index| arg(index, lane))),
            Op::Pack => arg(0, lane) | arg(1, lane) << 32,
            Op::Permute => arg(0, arg(1, lane) as usize),
            Op::Result(index) => tuple[usize::from(*index)][lane].into(),
            Op::Helper(Helper::Matrix(_)) => 0,
            op => panic!("a matrix instruction has no use for {op:?}"),
        }));
    }
    let mut after = vgprs.to_vec();
    for write in &block.writes {
        let Register::Vector(index) = write.register else { panic!("{write:?}") };
        after[usize::from(index)] = values[write.value.index()].map(|value| value as u32);
    }
    after
}

/// An instance with random modifiers. Odd seeds accumulate in place.
fn instance(opcode: Opcode, wave: WaveSize, seed: u64) -> Option<Instruction> {
    let sample = opcode.sample(wave, seed)?;
    let first = |role| match role {
        Role::Src0 => 0,
        Role::Src1 => 16,
        Role::Src2 => 32,
        Role::Dst if seed % 2 == 1 => 32,
        Role::Dst => 64,
        Role::Scale0 => 96,
        _ => 98,
    };
    let roles = sample.operands().map(|(role, _)| role);
    roles.fold(sample.edit(), |edit, role| edit.operand(role, Location::Vgpr(first(role)))).build().ok()
}

fn random_state(wave: WaveSize, random: &mut fastrand::Rng, has_specials: bool) -> State {
    let mut state = State::new(wave, VGPRS);
    state.exec &= random.u64(..);
    for lane in state.vgprs.as_flattened_mut() {
        // The mask clears the top bit of the exponent in every format that has a NaN.
        *lane = random.u32(..) & if has_specials && random.u8(..16) == 0 { u32::MAX } else { 0xbfbf_bfbf };
        if has_specials && random.u8(..) == 0 {
            *lane = random.choice([0x7f80_0000, 0xfff0_0000, 0x7c00_fc00, 0x8000_0000, u32::MAX]).unwrap();
        }
    }
    state
}

#[test]
fn every_product_matches_its_definition_on_every_engine() {
    let mut random = fastrand::Rng::with_seed(1);
    // gfx908 has a part of gfx90a's instructions, but only with accumulation registers.
    for target in
        [Target::Gfx90a, Target::Gfx942, Target::Gfx950, Target::Gfx1100, Target::Gfx1201, Target::Gfx1250]
    {
        for (wave, opcode) in
            waves(target).flat_map(|wave| rj_isa::opcodes(target).map(move |opcode| (wave, opcode)))
        {
            if !is_matrix(&opcode) || !opcode.exists_in(wave) {
                continue;
            }
            let end = rj_isa::Builder::new(target, wave, "s_nop").build().unwrap().to_bytes();
            let runnable = (1..200).filter_map(|seed| {
                let instruction = instance(opcode, wave, seed)?;
                let block = lift(target, wave, &[instruction.to_bytes(), end.clone()].concat());
                (!matches!(block.exit, Exit::Stop(_))).then_some((instruction, block))
            });
            let cases: Vec<_> =
                runnable.take(if opcode.name().ends_with("f8f6f4") { 12 } else { 2 }).collect();
            assert!(cases.len() >= 2, "{opcode:?} does not run");
            for (number, (instruction, block)) in cases.iter().enumerate() {
                let before = random_state(wave, &mut random, number % 2 == 1);
                let expected = evaluate(block, &before.vgprs);
                for engine in Engine::all() {
                    let mut machine = Machine::new(target, wave);
                    machine.engine = engine;
                    let after = before.run(&machine, &instruction.to_bytes()).unwrap();
                    for (vgpr, (actual, expected)) in after.vgprs.iter().zip(&expected).enumerate() {
                        let lanes = ..wave.lanes();
                        assert_eq!(
                            actual[lanes], expected[lanes],
                            "v{vgpr} of {instruction} ({target}, {engine:?})"
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn layouts_fill_the_registers_that_llvm_gives_each_operand() {
    for target in Target::ALL {
        for (wave, opcode) in
            waves(target).flat_map(|wave| rj_isa::opcodes(target).map(move |opcode| (wave, opcode)))
        {
            let Some(instruction) = Some(opcode).filter(is_matrix).and_then(|opcode| opcode.sample(wave, 0))
            else {
                continue;
            };
            let formats = [[Field::Cbsz, Field::Blgp], [Field::MatrixAFormat, Field::MatrixBFormat]];
            let [a, b] = formats[usize::from(instruction.field(Field::Cbsz).is_none())];
            for format in 0..if opcode.name().ends_with("f8f6f4") { 5 } else { 1 } {
                let instruction = if format == 0 {
                    instruction
                } else {
                    instruction.edit().field(a, format).field(b, format).build().unwrap()
                };
                let matrix = product(&lift(target, wave, &instruction.to_bytes()))
                    .unwrap_or_else(|| panic!("{instruction}"));
                for (part, role) in [(Part::A, Role::Src0), (Part::B, Role::Src1), (Part::Index, Role::Src2)]
                {
                    if matrix.line_length(part) > 0 {
                        let dwords = usize::from(instruction.operand(role).unwrap().dwords);
                        assert_eq!(
                            matrix.arguments(part).len(),
                            dwords,
                            "{part:?} of {instruction} ({target})"
                        );
                    }
                }
                for part in [Part::A, Part::C, Part::Index, Part::ScaleA] {
                    let mut taken = HashSet::new();
                    for (line, at) in (0..matrix.blocks * matrix.size)
                        .flat_map(|line| (0..matrix.line_length(part)).map(move |at| (line, at)))
                    {
                        let place = matrix.place(part, line / matrix.size, line % matrix.size, at);
                        assert!(
                            place.lane < wave.lanes() && taken.insert((place.lane, place.bit)),
                            "{part:?} of {instruction}"
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn transposing_loads_match_their_definition() {
    let mut random = fastrand::Rng::with_seed(2);
    let gfx950 = ["b64_tr_b16", "b64_tr_b8", "b96_tr_b6", "b64_tr_b4"]
        .map(|name| (Target::Gfx950, format!("ds_read_{name}")));
    let gfx1250 =
        ["16_b128", "8_b64", "6_b96", "4_b64"].map(|name| (Target::Gfx1250, format!("ds_load_tr{name}")));
    for (target, name) in gfx950.into_iter().chain(gfx1250) {
        let wave = target.default_wave_size();
        let dwords = [("b128", 4), ("b96", 3)]
            .into_iter()
            .find(|(size, _)| name.contains(size))
            .map_or(2, |(_, dwords)| dwords);
        let code =
            assemble(target, wave, &format!("ds_write_b128 v4, v[0:3]\n {name} v[8:{}], v4", 7 + dwords));
        let mut before = State::new(wave, 12);
        before.vgprs[..4].as_flattened_mut().fill_with(|| random.u32(..));
        before.vgprs[4] = std::array::from_fn(|lane| 48 * lane as u32);
        let expected = lift(target, wave, &code).nodes.iter().find_map(|node| match &node.op {
            Op::Helper(Helper::Transpose(transpose)) => Some(transpose.evaluate(&before.vgprs[..dwords])),
            _ => None,
        });
        for engine in Engine::all() {
            let mut machine = Machine::new(target, wave);
            machine.engine = engine;
            let after = before.run(&machine, &code).unwrap();
            for (actual, expected) in after.vgprs[8..].iter().zip(expected.as_ref().unwrap()) {
                assert_eq!(actual[..wave.lanes()], expected[..wave.lanes()], "{name} ({engine:?})");
            }
        }
    }
}

/// Within a block, products share unpacked operands and pass their sums on. A sleep ends a block.
#[test]
fn products_in_one_block_give_what_they_give_apart() {
    let mut random = fastrand::Rng::with_seed(1);
    for (target, name, sum, operand) in [
        (Target::Gfx950, "v_mfma_f32_32x32x16_f16", 16, 4),
        (Target::Gfx942, "v_mfma_f32_16x16x16_bf16", 4, 2),
        (Target::Gfx1201, "v_wmma_f32_16x16x16_f16", 8, 4),
    ] {
        let wave = target.default_wave_size();
        let tuple = |first: usize, count: usize| format!("v[{first}:{}]", first + count - 1);
        let mut instruction = || {
            let [a, b] = [0; 2].map(|_| tuple(48 + 4 * random.usize(..4), operand));
            let [to, other] = [0; 2].map(|_| 16 * random.usize(..3));
            match random.u8(..12) {
                0 => format!("v_xor_b32 v{0}, 1, v{0}", 48 + random.usize(..16)),
                1 => format!("v_xor_b32 v64, v64, v{to}"),
                2 => format!("{name} {}, {a}, {b}, {}", tuple(to, sum), tuple(other, sum)),
                _ => format!("{name} {0}, {a}, {b}, {0}", tuple(to, sum)),
            }
        };
        let instructions: Vec<String> = (0..120).map(|_| instruction()).collect();
        let mut state = State::new(wave, 65);
        state.vgprs.as_flattened_mut().fill_with(|| random.u32(..) & 0xbfff_bfff);
        let run = |engine, separator| {
            let mut machine = Machine::new(target, wave);
            machine.engine = engine;
            state.run(&machine, &assemble(target, wave, &instructions.join(separator))).unwrap().vgprs
        };
        let apart = run(Engine::all()[0], "\n s_sleep 0\n");
        Engine::all()
            .into_iter()
            .for_each(|engine| assert!(run(engine, "\n") == apart, "{name}, {engine:?}"));
    }
}
