//! Virtual code: the host's instructions, on the guest's registers and any number of temporaries.
//!
//! It need not be legal. [`crate::bind`] moves operands to where an instruction can have them, and the
//! rewriter adds the waits for results and the wait states.

mod arg;
mod coalesce;

pub use arg::{Arg, File, Place};
use rj_analysis::waits::Wait;
use rj_analysis::{Addressing, FIRST_AGPR};
use rj_isa::{Feature, Field, Instruction, Location, Operand, Role, Special, Target};
use rj_lane::ir::{Register, Scalar};
use smallvec::SmallVec;

use crate::machine::{Fields, Machine};
use crate::memory::Policy;
use crate::rules::Rules;

/// Why an instruction cannot be translated.
pub type Result<T> = std::result::Result<T, String>;

#[derive(Clone, Debug)]
pub struct Item {
    pub name: &'static str,
    pub operands: SmallVec<[(Role, Arg); 4]>,
    pub fields: Fields,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u16);

#[derive(Clone, Debug)]
pub enum Step {
    Do(Item),
    /// The halves of a dual-issue pair. They can also run one after the other.
    Both(Box<[Item; 2]>),
    /// In the active lanes, or from the first of them to a scalar register.
    Copy {
        to: Arg,
        from: Arg,
    },
    /// An instruction that needs nothing more.
    Encoded(Instruction),
    Label(Label),
    Branch(&'static str, Label),
    Wait(Wait),
}

pub fn is_result(role: Role) -> bool {
    matches!(role, Role::Dst | Role::CarryOut)
}

/// See [`Code::operand`].
#[inline]
pub fn place(instruction: &Instruction, addressing: Addressing, role: Role, operand: Operand) -> Place {
    let scalar = |scalar: Scalar| Place::Guest(scalar.into());
    match operand.location {
        Location::Vgpr(index) if addressing.banks != 0 && !matches!(role, Role::Scale0 | Role::Scale1) => {
            let bank = addressing.banks >> Addressing::bank_shift(instruction, role) & 3;
            Place::Guest(Register::Vector(index + 256 * u16::from(bank)))
        }
        Location::Vgpr(index) => Place::Guest(Register::Vector(index)),
        Location::Agpr(index) => Place::Guest(Register::Vector(FIRST_AGPR + index)),
        Location::Sgpr(index) => scalar(Scalar::sgpr(index)),
        Location::Ttmp(index) => scalar(Scalar::ttmp(index)),
        Location::Special(Special::Null) if !is_result(role) => Place::Constant(0),
        Location::Special(special) => {
            crate::placement::stored(special).map_or(Place::Host(operand.location), scalar)
        }
        Location::Literal(bits) if operand.dwords > 1 => {
            Place::Constant(crate::machine::widen_literal(instruction.name(), bits))
        }
        Location::Literal64(bits) => Arg::constant(bits, operand.dwords).place,
        location => Place::Host(location),
    }
}

impl Step {
    /// Shows each operand, and whether it is a result.
    #[inline]
    pub fn visit(&self, mut visit: impl FnMut(Arg, bool)) {
        let items = match self {
            Self::Do(item) => std::slice::from_ref(item),
            Self::Both(items) => &items[..],
            Self::Copy { to, from } => {
                return [(*to, true), (*from, false)].into_iter().for_each(|(arg, is)| visit(arg, is));
            }
            _ => &[],
        };
        items.iter().flat_map(|item| &item.operands).for_each(|&(role, arg)| visit(arg, is_result(role)));
    }

    fn rename(&mut self, rename: impl Fn(&mut Arg)) {
        match self {
            Self::Do(item) => item.operands.iter_mut().for_each(|operand| rename(&mut operand.1)),
            Self::Copy { to, from } => [to, from].into_iter().for_each(rename),
            _ => {}
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub steps: Vec<Step>,
    /// The file and the size of each.
    pub temporaries: Vec<(File, u8)>,
    pub labels: u16,
}

impl Program {
    pub fn temporary(&mut self, file: File, dwords: u8) -> Arg {
        self.temporaries.push((file, dwords));
        Arg { place: Place::Temporary { id: self.temporaries.len() as u16 - 1, dword: 0, file }, dwords }
    }

    pub fn rename(&mut self, rename: impl Fn(&mut Arg)) {
        self.steps.iter_mut().for_each(|step| step.rename(&rename));
    }

    /// For each temporary, the first and the last step that name it. An unused one's first is after its last.
    pub fn lifetimes(&self) -> Vec<(usize, usize)> {
        let mut lifetimes = vec![(usize::MAX, 0); self.temporaries.len()];
        for (index, step) in self.steps.iter().enumerate() {
            step.visit(|arg, _| {
                if let Place::Temporary { id, .. } = arg.place {
                    let lifetime = &mut lifetimes[usize::from(id)];
                    *lifetime = (lifetime.0.min(index), index);
                }
            });
        }
        for (end, step) in self.steps.iter().enumerate() {
            let Step::Branch(_, label) = step else { continue };
            let Some(start) =
                self.steps[..end].iter().position(|step| matches!(step, Step::Label(at) if at == label))
            else {
                continue;
            };
            // What a loop finds when it starts must last through every turn.
            for lifetime in lifetimes.iter_mut().filter(|lifetime| lifetime.0 < start && lifetime.1 > start) {
                lifetime.1 = lifetime.1.max(end);
            }
        }
        lifetimes
    }
}

/// Builds the code for one of the guest's instructions.
pub struct Code<'a> {
    pub host: &'a Machine,
    pub rules: &'a Rules,
    /// The guest's register banks and indexing at the instruction.
    pub addressing: Addressing,
    /// How the instruction's accesses treat the caches.
    pub policy: Policy,
    /// The instruction's buffer descriptor is that of the wave's scratch memory.
    pub has_scratch_descriptor: bool,
    /// Whether something has taken a uniform value from a vector register, for which a lane must be active.
    pub reads_first_lane: bool,
    /// The value of which SCC says whether it is other than zero.
    pub(crate) scc: Option<Arg>,
    program: Program,
    failure: Option<String>,
}

impl<'a> Code<'a> {
    pub fn new(host: &'a Machine, rules: &'a Rules) -> Self {
        Self {
            host,
            rules,
            addressing: Addressing::default(),
            policy: Policy::default(),
            has_scratch_descriptor: false,
            reads_first_lane: false,
            scc: None,
            program: Program::default(),
            failure: None,
        }
    }

    pub fn finish(mut self) -> Result<Program> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        if !self.program.temporaries.is_empty() {
            coalesce::run(&mut self.program);
        }
        Ok(self.program)
    }

    /// Forgets all that was added.
    pub fn restart(&mut self) {
        (self.program, self.failure, self.scc, self.reads_first_lane) =
            (Program::default(), None, None, false);
    }

    pub fn target(&self) -> Target {
        self.host.target
    }

    /// Whether only one of the guest and the host has a feature.
    pub fn differs(&self, feature: Feature) -> bool {
        self.rules.guest.has(feature) != self.target().has(feature)
    }

    /// Whether the guest's wave32 is the lower half of a wave64, whose upper half stays inactive.
    pub fn is_narrow(&self) -> bool {
        self.rules.wave != self.host.wave
    }

    /// Refuses the instruction. Building goes on with the value returned, and its work is thrown away.
    pub fn refuse(&mut self, reason: String) -> Arg {
        self.failure.get_or_insert(reason);
        0.into()
    }

    pub fn vgprs(&mut self, dwords: u8) -> Arg {
        self.program.temporary(File::Vector, dwords)
    }

    pub fn sgprs(&mut self, dwords: u8) -> Arg {
        self.program.temporary(File::Scalar, dwords)
    }

    /// A temporary with a bit for each of the host's lanes.
    pub fn mask(&mut self) -> Arg {
        self.sgprs(self.host.mask_dwords())
    }

    /// The host's EXEC.
    pub fn exec(&self) -> Arg {
        self.host.exec()
    }

    /// An operand of a guest's instruction. A literal is extended as its type asks.
    pub fn operand(&self, instruction: &Instruction, role: Role) -> Option<Arg> {
        let operand = instruction.operand(role)?;
        Some(Arg { place: place(instruction, self.addressing, role, operand), dwords: operand.dwords })
    }

    pub fn push(&mut self, step: Step) {
        let keeps_scc = |name: &str| {
            !name.starts_with("s_") || name.starts_with("s_cselect") || name.starts_with("s_mov")
        };
        if matches!(&step, Step::Do(item) if !keeps_scc(item.name)) || matches!(step, Step::Label(_)) {
            self.scc = None;
        }
        // Most programs have one step, and are kept for long.
        if self.program.steps.is_empty() {
            self.program.steps.reserve_exact(1);
        }
        self.program.steps.push(step);
    }

    /// Adds an instruction. `names` may list mnemonics between bars, of which the first that the host has is
    /// taken, and `*` stands for its wave size. `OpSel` also names the halves of true16 operands.
    pub fn emit(&mut self, names: &'static str, operands: &[(Role, Arg)], fields: &[(Field, i32)]) {
        match self.host.name(names) {
            Some(name) => {
                self.push(Step::Do(Item { name, operands: operands.into(), fields: fields.into() }))
            }
            None => _ = self.refuse(format!("{} has no {}", self.target(), names.replace('|', " or "))),
        }
    }

    /// Adds an instruction with a result, and then up to three sources.
    pub fn alu<const N: usize>(&mut self, names: &'static str, operands: [Arg; N]) {
        const ROLES: [Role; 4] = [Role::Dst, Role::Src0, Role::Src1, Role::Src2];
        self.emit(names, &std::array::from_fn::<_, N, _>(|index| (ROLES[index], operands[index])), &[]);
    }

    /// As [`Self::alu`], into a new temporary of the file that the mnemonic implies.
    pub fn compute(
        &mut self,
        names: &'static str,
        dwords: u8,
        sources: &[Arg],
        fields: &[(Field, i32)],
    ) -> Arg {
        let is_scalar = names.starts_with("s_") || names.starts_with("v_cmp") || names.starts_with("v_read");
        let result = self.program.temporary(if is_scalar { File::Scalar } else { File::Vector }, dwords);
        let sources = [Role::Src0, Role::Src1, Role::Src2].into_iter().zip(sources.iter().copied());
        self.emit(
            names,
            &[(Role::Dst, result)].into_iter().chain(sources).collect::<SmallVec<[_; 4]>>(),
            fields,
        );
        result
    }

    /// Adds an instruction that has only an immediate.
    pub fn control(&mut self, names: &'static str, immediate: u16) {
        self.emit(names, &[], &[(Field::Simm16, immediate.into())]);
    }

    pub fn copy(&mut self, to: Arg, from: Arg) {
        if to != from {
            self.reads_first_lane |= from.is_vector() && !to.is_vector();
            self.push(Step::Copy { to, from });
        }
    }

    /// A temporary with the value that `from` has now.
    pub fn snapshot(&mut self, from: Arg) -> Arg {
        let copy = if from.is_vector() { self.vgprs(from.dwords) } else { self.sgprs(from.dwords) };
        self.copy(copy, from);
        copy
    }

    /// The parts side by side, where they are if they can stay.
    pub fn tuple(&mut self, parts: &[Arg]) -> Arg {
        if let Some(whole) = parts[1..].iter().try_fold(parts[0], |whole, &part| whole.joined(part)) {
            return whole;
        }
        let dwords = parts.iter().map(|part| part.dwords).sum();
        let whole =
            if parts.iter().any(|part| part.is_vector()) { self.vgprs(dwords) } else { self.sgprs(dwords) };
        let targets = whole.each().zip(parts.iter().flat_map(|part| part.each()));
        self.assign(targets.collect());
        whole
    }

    /// Makes copies of single dwords, as if all at once. EXEC changes last.
    pub fn assign(&mut self, mut copies: Vec<(Arg, Arg)>) {
        copies.retain(|(to, from)| to != from);
        copies.sort_by_key(|(to, from)| (to.is_exec(), !matches!(from.place, Place::Guest(_))));
        let mut pending: Option<(Arg, Arg)> = None;
        while !copies.is_empty() {
            let is_early = |to: Arg| to.is_exec() && copies.iter().any(|copy| copy.0.is_vector());
            let free =
                copies.iter().position(|&(to, _)| !is_early(to) && copies.iter().all(|copy| copy.1 != to));
            let Some((to, from)) = free.map(|index| copies.remove(index)) else {
                pending.take().into_iter().for_each(|(to, from)| self.copy(to, from));
                let blocked = copies[0].0;
                let saved = self.snapshot(blocked);
                copies.iter_mut().filter(|copy| copy.1 == blocked).for_each(|copy| copy.1 = saved);
                continue;
            };
            let longer = pending.and_then(|(tos, froms)| tos.joined(to).zip(froms.joined(from)));
            pending = longer.filter(|(to, from)| !to.overlaps(*from)).or_else(|| {
                pending.into_iter().for_each(|(to, from)| self.copy(to, from));
                Some((to, from))
            });
        }
        pending.into_iter().for_each(|(to, from)| self.copy(to, from));
    }

    pub fn wait(&mut self, wait: Wait) {
        self.push(Step::Wait(wait));
    }

    pub fn label(&mut self) -> Label {
        self.program.labels += 1;
        Label(self.program.labels - 1)
    }

    pub fn place(&mut self, label: Label) {
        self.push(Step::Label(label));
    }

    /// Adds `s_branch`, or one of the `s_cbranch` family.
    pub fn branch(&mut self, name: &'static str, label: Label) {
        self.push(Step::Branch(name, label));
    }

    /// Puts a branch around all that has been added, which is taken unless `flag` is zero.
    pub fn skip_all_if(&mut self, flag: Arg) {
        let (body, end) = (std::mem::take(&mut self.program.steps), self.label());
        self.emit("s_cmp_lg_u32", &[(Role::Src0, flag), (Role::Src1, 0.into())], &[]);
        self.branch("s_cbranch_scc1", end);
        self.program.steps.extend(body);
        self.place(end);
    }

    /// Runs `body` in the lanes of `mask`, which may be as wide as the guest's wave or the host's.
    pub fn in_lanes<T>(&mut self, mask: Arg, body: impl FnOnce(&mut Self) -> T) -> T {
        let exec = self.exec();
        let mask = if mask.dwords < exec.dwords { self.tuple(&[mask, 0.into()]) } else { mask };
        let saved = self.snapshot(exec);
        self.copy(exec, mask);
        let result = body(self);
        self.copy(exec, saved);
        result
    }
}
