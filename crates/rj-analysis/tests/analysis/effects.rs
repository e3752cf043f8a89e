//! The effects of single instructions.

use rj_analysis::Effects;
use rj_analysis::effects::{Flow, LaneSet, RegisterUse, WHOLE};
use rj_isa::{Role, Target, opcodes};
use rj_lane::Mode;
use rj_lane::ir::Register;

use crate::{effects_of, environment, sections};

fn registers(uses: &[RegisterUse]) -> String {
    let describe = |used: &RegisterUse| {
        let mut text = used.register.to_string();
        if used.bytes != WHOLE {
            text += &format!(":{:04b}", used.bytes);
        }
        if matches!(used.register, Register::Vector(_)) && used.lanes != LaneSet::Active {
            text += &format!("@{:?}", used.lanes);
        }
        text + if used.conditional { "?" } else { "" } + if used.indexed { "+" } else { "" }
    };
    let mut texts = Vec::from_iter(uses.iter().map(describe));
    texts.sort();
    texts.join(" ")
}

fn describe(effects: &Effects) -> String {
    let mut parts = vec![format!("{} <- {}", registers(&effects.writes), registers(&effects.reads))];
    parts.extend(
        effects.memory.iter().map(|used| format!("{:?} {:?} {:?}", used.kind, used.space, used.scope)),
    );
    parts.extend(
        effects
            .cache
            .map(|it| format!("{} {:?}", if it.invalidates { "invalidate" } else { "write back" }, it.scope)),
    );
    parts
        .extend(effects.barrier.map(|it| format!("{:?} signals={} waits={}", it.kind, it.signals, it.waits)));
    parts.extend((effects.flow != Flow::Next).then(|| format!("{:?}", effects.flow)));
    parts.extend(effects.counts.iter().map(|count| {
        count.counter.name(effects.instruction.target()).to_owned()
            + if count.queue.is_none() { "*" } else { "" }
    }));
    parts.iter().map(|part| part.trim()).collect::<Vec<_>>().join(", ")
}

#[test]
fn instructions_have_the_listed_effects() {
    let mut wrong = Vec::new();
    for (target, lines) in sections(include_str!("effects.txt")) {
        let cases = Vec::from_iter(lines.iter().map(|line| line.split_once(" => ").unwrap()));
        for (effects, (text, expected)) in
            effects_of(target, cases.iter().map(|case| case.0)).iter().zip(&cases)
        {
            if describe(effects) != *expected {
                wrong.push(format!("{target}: {text} => {}", describe(effects)));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn lane_sets_give_exact_masks() {
    let lines = [
        "v_mov_b32 v0, v1 row_shr:1 row_mask:0x1 bank_mask:0xf",
        "v_readlane_b32 s0, v1, s2",
        "v_readfirstlane_b32 s0, v1",
    ];
    let [dpp, named, first] = &effects_of(Target::Gfx942, lines)[..] else { unreachable!() };
    let source = |effects: &Effects, exec| {
        let read = effects.reads.iter().find(|read| read.role == Some(Role::Src0)).unwrap();
        effects.lane_mask(read.lanes, exec, |_| 64 + 9)
    };
    let exec = 0xffff_00f7;
    assert_eq!((source(dpp, exec), dpp.lane_mask(dpp.writes[0].lanes, exec, |_| 0)), (0x73, 0xe6));
    assert_eq!([source(named, 0), source(first, 0x30), source(first, 0)], [1 << 9, 0x10, 1]);
}

/// LLVM's operand lists judge the lifter's rules.
#[test]
fn every_opcode_touches_each_of_its_register_operands() {
    for target in [Target::Gfx950, Target::Gfx1030, Target::Gfx1201, Target::Gfx1250] {
        let environment = environment(target);
        for instruction in opcodes(target).filter_map(|opcode| opcode.sample(environment.wave, 1)) {
            let effects = Effects::of(&environment, Mode(0), &instruction);
            for (role, _) in instruction.operands() {
                let is_register =
                    rj_lane::register_of(&environment, Mode(0), &instruction, role, 0).is_some();
                let uses =
                    if matches!(role, Role::Dst | Role::CarryOut) { &effects.writes } else { &effects.reads };
                // In a wave32 there is no other half to exchange with.
                let does_nothing = instruction.name() == "v_permlane64_b32";
                let is_touched = uses.iter().any(|used| used.role == Some(role));
                assert!(is_touched || !is_register || does_nothing, "{instruction:?} ignores its {role:?}");
            }
        }
    }
}
