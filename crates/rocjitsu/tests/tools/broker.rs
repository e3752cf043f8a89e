//! The rewriter and its register broker: whatever a pass does with what it has reserved, results stay the same.

use rj_analysis::effects::Flow;
use rj_analysis::flow::Unit;
use rj_code::CodeObject;
use rj_config::Config;
use rj_isa::Location::{Integer, Literal, Sgpr, Vgpr};
use rj_isa::{Feature, Location, Target};
use rj_launch::{Geometry, Session, Value};
use rj_rewrite::{
    ABORT_TRAP, Class, Editor, Pass, Policy, Request, Reserved, Result, Rewriter, Status, register_at,
};

use crate::Folder;

/// The last wave is a partial one.
const WORK_ITEMS: u32 = 100;
const PATTERN: Location = Literal(0xdead_beef);

fn run(target: Target, elf: &[u8], name: &str) -> std::result::Result<Vec<u8>, String> {
    let session =
        Session::new(&Config { strict: true, threads: Some(1), ..Config::for_target(target) }).unwrap();
    let kernel = session.load(elf).unwrap().into_iter().find(|kernel| kernel.name == name).unwrap();
    let mut results = vec![0; 4 * WORK_ITEMS as usize];
    let out = session.allocate(results.len() as u64).unwrap();
    let values = [Value::Bytes(out.to_le_bytes().into()), Value::Bytes(2_u32.to_le_bytes().into())];
    session
        .launch(&kernel, &Geometry::new([1; 3], [WORK_ITEMS, 1, 1]), &values)
        .map_err(|error| error.to_string())?;
    session.memory().read_into(out, &mut results).unwrap();
    Ok(results)
}

fn rewrite(rewriter: &mut Rewriter, elf: &[u8], passes: &mut [&mut dyn Pass]) -> Vec<u8> {
    let rewritten = rewriter.rewrite(elf, &CodeObject::parse(elf).unwrap(), passes).unwrap();
    for outcome in rewritten.outcomes {
        assert!(!matches!(outcome.status, Status::Refused(_)), "{:?}", outcome.status);
    }
    rewritten.elf.unwrap()
}

fn is_tested(unit: &Unit) -> bool {
    unit.routines.iter().any(|routine| ["plain", "calls"].contains(&routine.name.as_str()))
}

/// Reserves at random, and overwrites all that it gets.
struct Clobber {
    random: fastrand::Rng,
    classes: &'static [Class],
    /// What spans instructions, with its class and its last one.
    held: Vec<(Class, Reserved, usize)>,
}

fn trap_unless_equal(editor: &mut Editor, a: Location, b: Location) -> Result<()> {
    editor.scope(|editor| {
        let good = editor.label();
        if let Vgpr(_) = b {
            let vcc = editor.reserve(Request::new(Class::Vcc))?.location();
            editor.alu("v_cmp_ne_u32", [vcc, a, b]);
            editor.branch("s_cbranch_vccz", good);
        } else {
            editor.reserve(Request::new(Class::Scc))?;
            editor.compare("s_cmp_eq_u32", a, b);
            editor.branch("s_cbranch_scc1", good);
        }
        editor.control("s_trap", ABORT_TRAP);
        editor.place(good);
        Ok(())
    })
}

impl Clobber {
    fn overwrite(editor: &mut Editor, class: Class, reserved: Reserved) -> Result<()> {
        editor.scope(|editor| {
            if matches!(class, Class::Vgpr | Class::Agpr) {
                let exec = editor.reserve(Request::new(Class::Exec))?.location();
                editor.alu("s_mov_b*", [exec, Integer(-1)]);
            }
            for part in (0..reserved.count()).map(|dword| reserved.part(dword)) {
                match class {
                    Class::Scc => {
                        editor.compare("s_cmp_eq_u32", Integer(0), Integer(editor.index() as i8 & 1))
                    }
                    Class::Agpr => editor.copy(Integer(-7), part),
                    _ => editor.copy(PATTERN, part),
                }
            }
            Ok(())
        })
    }

    /// Borrows a register that the instruction reads, and checks that its value can still be had.
    fn borrow_operand(editor: &mut Editor) -> Result<()> {
        let source = editor.operand(rj_isa::Role::Src0).map(|operand| operand.location);
        let Some(source @ (Sgpr(_) | Vgpr(..256))) = source.filter(|&source| !editor.is_dead(source)) else {
            return Ok(());
        };
        let class = if matches!(source, Sgpr(_)) { Class::Sgpr } else { Class::Vgpr };
        let (before, after) = (
            editor.reserve(Request::new(class))?.location(),
            editor.reserve(Request::new(class))?.location(),
        );
        editor.read_application(source, before)?;
        let only = register_at(source).into_iter().collect();
        let borrowed = editor.reserve(Request::new(class).among(&only))?.location();
        assert_eq!(borrowed, source);
        editor.copy(PATTERN, borrowed);
        editor.read_application(source, after)?;
        trap_unless_equal(editor, before, after)
    }
}

impl Pass for Clobber {
    fn select(&mut self, _: usize, unit: &Unit) -> Result<bool> {
        Ok(is_tested(unit))
    }

    fn before(&mut self, editor: &mut Editor) -> Result<()> {
        if self.random.u8(..3) != 0 || !editor.addressing().is_plain() {
            return Ok(());
        }
        if self.held.is_empty() && self.classes.contains(&Class::Sgpr) && self.random.bool() {
            return Self::borrow_operand(editor);
        }
        let class = self.classes[self.random.usize(..self.classes.len())];
        if self.held.iter().any(|held| held.0 == class)
            || class == Class::Agpr && !editor.target().has(Feature::AccVgprs)
        {
            return Ok(());
        }
        let is_numbered = matches!(class, Class::Sgpr | Class::Vgpr | Class::Agpr);
        let mut request = Request::new(class).count(if is_numbered { self.random.u8(1..=4) } else { 1 });
        let (graph, first) = (&editor.unit().graph, editor.index());
        let span = (first..graph.blocks[editor.block()].instructions.end).take(self.random.usize(..7));
        let last = span.take_while(|&index| graph.instructions[index].op.flow == Flow::Next).last();
        request = last.map_or(request, |last| request.through(last));
        // The lowest registers are the ones that the application is busiest with.
        let lowest = (0..8)
            .map(|index| if class == Class::Sgpr { Sgpr(index) } else { Vgpr(index.into()) })
            .filter_map(register_at)
            .collect();
        if matches!(class, Class::Sgpr | Class::Vgpr) && self.held.is_empty() && self.random.bool() {
            request = request.among(&lowest);
        }
        let in_all_lanes =
            class != Class::Vgpr || self.random.bool() || self.held.iter().any(|held| held.0 == Class::Exec);
        let reserved = editor.reserve(if in_all_lanes { request.in_all_lanes() } else { request })?;
        self.held.extend(last.map(|last| (class, reserved, last)));
        if in_all_lanes {
            return Self::overwrite(editor, class, reserved);
        }
        (0..reserved.count()).for_each(|dword| editor.copy(PATTERN, reserved.part(dword)));
        Ok(())
    }

    /// The pass's own values must outlive the application's use of their registers.
    fn after(&mut self, editor: &mut Editor) -> Result<()> {
        let index = editor.index();
        for (class, reserved, _) in self.held.extract_if(.., |held| held.2 == index) {
            if matches!(class, Class::Sgpr | Class::LaneMask | Class::M0 | Class::Vcc | Class::Exec) {
                trap_unless_equal(editor, PATTERN, reserved.part(reserved.count() - 1))?;
            }
        }
        Ok(())
    }
}

#[test]
fn clobbering_every_reserved_register_changes_nothing() {
    use Class::*;
    let seeds = std::env::var("BROKER_SEEDS").map_or(1, |count| count.parse().unwrap());
    let builds = Target::ALL.map(|target| (target, "-mllvm -amdgpu-kernarg-preload-count=2"));
    for (target, flags) in builds
        .into_iter()
        .filter(|build| ![Target::Gfx1150, Target::Gfx1200].contains(&build.0))
        .chain([(Target::Gfx1201, "-mwavefrontsize64")])
    {
        let elf = Folder::with_patched(target.name(), flags).read("k.co");
        let expected = ["plain", "calls"].map(|kernel| (kernel, run(target, &elf, kernel).unwrap()));
        let mut rewriter = Rewriter::default();
        for (seed, policy) in (0..seeds).flat_map(|seed| {
            [Policy::Cheapest, Policy::Spill, Policy::SpillToMemory].map(|policy| (seed, policy))
        }) {
            let clobber = |salt: u64, classes| Clobber {
                random: fastrand::Rng::with_seed(
                    seed << 16 | salt << 8 | (target as u64) << 2 | policy as u64,
                ),
                classes,
                held: Vec::new(),
            };
            let (mut first, mut second) =
                (clobber(1, &[Sgpr, Vgpr, Vgpr, LaneMask, Scc, Vcc, Exec, M0]), clobber(2, &[Agpr]));
            rewriter.policy = policy;
            let new = rewrite(&mut rewriter, &elf, &mut [&mut first, &mut second]);
            for (kernel, results) in &expected {
                assert_eq!(
                    run(target, &new, kernel).as_ref(),
                    Ok(results),
                    "{kernel} on {target}, {policy:?}, seed {seed}"
                );
            }
        }
    }
}

/// Puts this many NOPs before each load and store.
struct Bloat(usize);

impl Pass for Bloat {
    fn select(&mut self, _: usize, unit: &Unit) -> Result<bool> {
        Ok(is_tested(unit))
    }

    fn before(&mut self, editor: &mut Editor) -> Result<()> {
        if editor.routine() < editor.unit().kernels.len()
            && !editor.instruction().op.effects().memory.is_empty()
        {
            (0..self.0).for_each(|_| editor.control("s_nop", 0));
        }
        Ok(())
    }
}

#[test]
fn branches_reach_across_any_amount_of_added_code_and_lines_still_resolve() {
    let elf = Folder::with_patched("gfx1201", "").read("k.co");
    let new = rewrite(&mut Rewriter::default(), &elf, &mut [&mut Bloat(40_000)]);
    for kernel in ["plain", "calls"] {
        assert_eq!(run(Target::Gfx1201, &new, kernel), run(Target::Gfx1201, &elf, kernel));
    }
    let last_line = |elf: &[u8]| {
        let object = CodeObject::parse(elf).unwrap();
        let symbol = object.symbol("plain").unwrap();
        (object.locate(symbol.address + symbol.size - 4).frames, symbol.size)
    };
    let (old, new) = (last_line(&elf), last_line(&new));
    assert!(!old.0.is_empty() && old.0 == new.0 && new.1 > 256 << 10, "{old:?} {new:?}");
}

/// Replaces every instruction that it is offered by the same one, as a translator would by others.
struct Reencode;

impl Pass for Reencode {
    fn select(&mut self, _: usize, unit: &Unit) -> Result<bool> {
        Ok(is_tested(unit))
    }

    fn instead(&mut self, editor: &mut Editor) -> Result<bool> {
        let instruction = &editor.instruction().op.instruction;
        let is_single =
            instruction.dual().is_none() && instruction.operands().all(|(_, operand)| operand.half.is_none());
        if is_single && !["s_clause", "s_delay_alu"].contains(&instruction.name()) {
            let operands: Vec<_> =
                instruction.operands().map(|(role, operand)| (role, operand.location)).collect();
            editor.emit(instruction.name(), &operands, &instruction.fields().collect::<Vec<_>>());
            return Ok(true);
        }
        Ok(false)
    }
}

#[test]
fn code_can_be_written_for_another_target() {
    let elf = Folder::with_patched("gfx1100", "").read("k.co");
    let mut rewriter = Rewriter::default();
    rewriter.retarget = Some(Target::Gfx1151);
    let new = rewrite(&mut rewriter, &elf, &mut [&mut Reencode]);
    assert_eq!(CodeObject::parse(&new).unwrap().target_id, Target::Gfx1151.into());
    assert_eq!(run(Target::Gfx1151, &new, "plain"), run(Target::Gfx1100, &elf, "plain"));
}

/// Uses a load's result without waiting for it.
struct Careless;

impl Pass for Careless {
    fn select(&mut self, _: usize, unit: &Unit) -> Result<bool> {
        Ok(is_tested(unit))
    }

    fn enter(&mut self, editor: &mut Editor, _: usize) -> Result<()> {
        let register = editor.reserve(Request::new(Class::Vgpr))?.location();
        editor.emit("ds_read_b32", &[(rj_isa::Role::Dst, register), (rj_isa::Role::Address, Vgpr(0))], &[]);
        editor.copy(register, register);
        Ok(())
    }
}

#[test]
fn the_validator_refuses_a_missing_wait() {
    let elf = Folder::with_patched("gfx950", "").read("k.co");
    let rewritten =
        Rewriter::default().rewrite(&elf, &CodeObject::parse(&elf).unwrap(), &mut [&mut Careless]).unwrap();
    let Status::Refused(reason) = &rewritten.outcomes[0].status else { panic!("it was accepted") };
    assert!(rewritten.elf.is_none() && reason.to_string().contains("lgkmcnt(0)"), "{reason}");
}
