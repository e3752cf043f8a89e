//! Turns virtual code into legal code for one placement of the guest's registers.

mod constants;
mod copies;
mod indexing;
mod pairs;
mod temporaries;

use std::rc::Rc;

pub use indexing::{READ_INDEXED, WRITE_INDEXED};
use rj_analysis::waits::Wait;
use rj_isa::{Feature, Location, Role, Special};
use rj_rewrite::next_location;
use smallvec::SmallVec;
pub use temporaries::{Chunk, Layout};

use crate::code::{Arg, File, Item, Label, Place, Program, Result, Step, is_result};
use crate::machine::{Form, Kind, Machine};
use crate::placement::{Placement, Spot};

/// Code whose operands are the host's registers, constants that it can encode, and temporaries.
pub struct Bound {
    pub program: Program,
    /// One for each [`Step::Do`].
    pub forms: Vec<Rc<Form>>,
    pub layout: Layout,
    /// The steps whose offsets are those of the guest's registers in scratch memory.
    pub exiles: Vec<usize>,
    pub writes_scc: bool,
    /// How many of its instructions have a scalar result.
    pub scalar_results: u32,
    /// It may write its temporaries in lanes that are not active.
    pub in_all_lanes: bool,
}

struct Binder<'a> {
    host: &'a Machine,
    placement: &'a Placement,
    bound: Bound,
    /// The program has made every lane active.
    has_all_lanes: bool,
}

pub fn bind(program: &Program, host: &Machine, placement: &Placement) -> Result<Bound> {
    let steps = Vec::with_capacity(program.steps.len());
    let empty = Program { steps, temporaries: program.temporaries.clone(), labels: program.labels };
    let bound = Bound {
        program: empty,
        forms: Vec::new(),
        layout: Layout::default(),
        exiles: Vec::new(),
        writes_scc: false,
        scalar_results: 0,
        in_all_lanes: false,
    };
    let mut binder = Binder { host, placement, bound, has_all_lanes: false };
    for step in &program.steps {
        step.visit(|arg, is_result| binder.has_all_lanes &= !(is_result && arg.is_exec()));
        binder.has_all_lanes &= !matches!(step, Step::Label(_));
        binder.has_all_lanes |= matches!(*step, Step::Copy { to, from } if to == host.exec() && from == Arg::constant(u64::MAX, to.dwords));
        match step {
            Step::Do(item) if item.name == READ_INDEXED || item.name == WRITE_INDEXED => {
                binder.indexed(item)?
            }
            Step::Do(item) => binder.item(item)?,
            Step::Both(halves) => binder.pair(halves)?,
            &Step::Copy { to, from } => binder.copy(to, from)?,
            other => binder.bound.program.steps.push(other.clone()),
        }
    }
    let mut bound = binder.bound;
    bound.layout = Layout::of(&bound.program);
    Ok(bound)
}

/// An operand on its way through a temporary.
struct Staged {
    position: usize,
    own: Arg,
    temporary: Arg,
}

impl Binder<'_> {
    fn temporary(&mut self, file: File, dwords: u8) -> Arg {
        self.bound.program.temporary(file, dwords)
    }

    fn label(&mut self) -> Label {
        self.bound.program.labels += 1;
        Label(self.bound.program.labels - 1)
    }

    fn wait(&mut self, wait: Wait) {
        self.bound.program.steps.push(Step::Wait(wait));
    }

    /// An operand in the host's terms, if its dwords are in registers side by side.
    #[inline]
    fn resolve(&self, arg: Arg) -> Option<Arg> {
        let Place::Guest(register) = arg.place else { return Some(arg) };
        let Spot::Register(first) = self.placement.spot(register) else { return None };
        let follows = |dword: u8| match arg.dword(dword).place {
            Place::Guest(register) => {
                let next = match first {
                    Location::Special(Special::FlatScratchLo) => Location::Special(Special::FlatScratchHi),
                    Location::Special(Special::XnackMaskLo) => Location::Special(Special::XnackMaskHi),
                    _ => next_location(first, dword),
                };
                self.placement.spot(register) == Spot::Register(next)
            }
            _ => false,
        };
        (1..arg.dwords).all(follows).then_some(Arg::host(first, arg.dwords))
    }

    /// Whether a tuple of this many dwords can start where a resolved operand does.
    fn is_aligned(&self, arg: Arg, dwords: u8) -> bool {
        let (index, is_scalar) = match arg.place {
            Place::Host(Location::Sgpr(index) | Location::Ttmp(index)) => (index.into(), true),
            Place::Host(Location::Vgpr(index) | Location::Agpr(index)) => (index, false),
            Place::Host(Location::Special(Special::VccHi | Special::ExecHi | Special::M0)) => (1, true),
            Place::Temporary { dword, file, .. } => (dword.into(), file == File::Scalar),
            _ => return true,
        };
        let target = self.host.target;
        match dwords {
            1 => true,
            _ if is_scalar => index % u16::from(dwords.next_power_of_two().min(4)) == 0,
            _ => index % 2 == 0 || !target.has(Feature::UnifiedVgprs) && !target.has(Feature::VgprBanks),
        }
    }

    fn emit(
        &mut self,
        names: &'static str,
        operands: &[(Role, Arg)],
        fields: &[(rj_isa::Field, i32)],
    ) -> Result<()> {
        let name = self.host.name(names).ok_or_else(|| format!("{} has no {names}", self.host.target))?;
        self.item(&Item { name, operands: operands.into(), fields: fields.into() })
    }

    fn alu<const N: usize>(&mut self, names: &'static str, operands: [Arg; N]) -> Result<()> {
        const ROLES: [Role; 4] = [Role::Dst, Role::Src0, Role::Src1, Role::Src2];
        self.emit(names, &std::array::from_fn::<_, N, _>(|index| (ROLES[index], operands[index])), &[])
    }

    /// Each operand as the instruction would have it, unless it must go through a temporary.
    fn placed(&self, item: &Item) -> SmallVec<[Option<Arg>; 4]> {
        let place = |&(_, arg): &(Role, Arg)| match arg.place {
            Place::Constant(bits) => constants::encode(self.host, item.name, bits, arg.dwords)
                .map(|location| Arg::host(location, arg.dwords)),
            _ => self.resolve(arg).filter(|&resolved| self.is_aligned(resolved, arg.dwords)),
        };
        item.operands.iter().map(place).collect()
    }

    fn form(&self, item: &Item, placed: &[Option<Arg>]) -> Result<(Rc<Form>, SmallVec<[Kind; 4]>)> {
        let kind = |(position, &(role, own)): (usize, &(Role, Arg))| {
            let is_same = |other: &(Role, Arg)| other.1 == own && is_result(other.0) == is_result(role);
            let number = item.operands.iter().position(is_same).unwrap_or(position) as u8;
            match placed[position].map(|arg| arg.place) {
                None if own.is_vector() => match self.resolve(own.dword(0)).map(|first| first.place) {
                    Some(Place::Host(Location::Agpr(_))) => Kind::Agpr,
                    _ => Kind::Vgpr,
                },
                None => Kind::Sgpr(position as u8),
                Some(Place::Host(Location::Vgpr(_)) | Place::Temporary { file: File::Vector, .. }) => {
                    Kind::Vgpr
                }
                Some(Place::Host(Location::Agpr(_)) | Place::Temporary { file: File::Accumulation, .. }) => {
                    Kind::Agpr
                }
                Some(Place::Host(Location::Special(special))) => Kind::Special(special),
                Some(Place::Host(Location::Integer(0))) => Kind::Zero,
                Some(Place::Host(Location::Integer(_) | Location::Float(_))) => Kind::Inline,
                Some(Place::Host(Location::Literal(_))) => Kind::Literal(number),
                Some(Place::Host(Location::Literal64(_))) => Kind::Literal64(number),
                Some(_) => Kind::Sgpr(number),
            }
        };
        let kinds: SmallVec<[Kind; 4]> = item.operands.iter().enumerate().map(kind).collect();
        let operands = item.operands.iter().map(|operand| operand.0).zip(kinds.iter().copied()).collect();
        match self.host.form(item.name, operands, &item.fields) {
            Some(form) => Ok((form, kinds)),
            None => Err(format!("{} has no form of {} for these operands", self.host.target, item.name)),
        }
    }

    fn item(&mut self, item: &Item) -> Result<()> {
        let placed = self.placed(item);
        let (form, kinds) = self.form(item, &placed)?;
        let (mut legal, mut staged) = (item.clone(), SmallVec::<[Staged; 2]>::new());
        for (position, (role, operand)) in legal.operands.iter_mut().enumerate() {
            let (own, kind, dwords) = (*operand, form.kinds[position], form.dwords[position]);
            // A wave32's lane mask can be the lower half of a wave64's, but only VCC has no neighbour to spoil.
            let can_widen = |arg: Arg| match arg.place {
                Place::Host(Location::Special(Special::VccLo | Special::ExecLo | Special::Null)) => true,
                Place::Temporary { .. } => false,
                _ => !is_result(*role) && self.is_aligned(arg, dwords),
            };
            let stays = placed[position]
                .filter(|&arg| kind == kinds[position] && (dwords <= own.dwords || can_widen(arg)));
            *operand = match (stays, kind) {
                (Some(arg), _) => arg,
                (_, Kind::Special(special)) => Arg::host(Location::Special(special), dwords),
                (_, Kind::Literal(_)) => Arg::host(constants::literal(item.name, own)?, dwords),
                _ => {
                    let file = match kind {
                        Kind::Vgpr => File::Vector,
                        Kind::Agpr => File::Accumulation,
                        _ => File::Scalar,
                    };
                    let temporary = self.temporary(file, dwords);
                    staged.extend((own.place != Arg::NULL.place).then_some(Staged {
                        position,
                        own,
                        temporary,
                    }));
                    temporary
                }
            };
            self.bound.in_all_lanes |= is_result(*role) && own.is_exec();
            self.bound.scalar_results += u32::from(is_result(*role) && !own.is_vector());
        }
        let is_matrix = item.name.len() > 14
            && ["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"].iter().any(|start| item.name.starts_with(start));
        self.bound.in_all_lanes |= is_matrix || item.name == "v_writelane_b32";
        self.bound.writes_scc |= form.writes_scc;
        if !staged.is_empty() {
            self.stage(&form, &staged, true)?;
        }
        self.bound.program.steps.push(Step::Do(legal));
        self.bound.forms.push(form.clone());
        if staged.is_empty() { Ok(()) } else { self.stage(&form, &staged, false) }
    }

    /// Copies operands into their temporaries, or results out of them.
    fn stage(&mut self, form: &Form, staged: &[Staged], is_before: bool) -> Result<()> {
        let wanted = |staged: &&Staged| {
            let used = form.use_of(staged.position);
            if is_before { used.is_read } else { used.is_written }
        };
        let lacks_lanes = !self.has_all_lanes;
        let needs_all_lanes = |staged: &&Staged| {
            lacks_lanes && staged.temporary.is_vector() && form.use_of(staged.position).in_all_lanes
        };
        let copy =
            |binder: &mut Self, &Staged { own, temporary, .. }: &Staged| match (is_before, own.as_constant())
            {
                // A matrix instruction gives a constant to every element.
                (true, Some(bits)) if temporary.dwords > 2 => {
                    temporary.each().try_for_each(|dword| binder.copy(dword, (bits as u32).into()))
                }
                (true, _) => binder.copy(temporary.part(0, own.dwords.min(temporary.dwords)), own),
                (false, _) => binder.copy(own, temporary.part(0, own.dwords)),
            };
        if staged.iter().filter(wanted).any(|staged| needs_all_lanes(&staged)) {
            let (exec, saved) = (self.host.exec(), self.temporary(File::Scalar, self.host.mask_dwords()));
            self.copy(saved, exec)?;
            self.copy(exec, Arg::constant(u64::MAX, exec.dwords))?;
            staged.iter().filter(wanted).filter(needs_all_lanes).try_for_each(|staged| copy(self, staged))?;
            self.copy(exec, saved)?;
        }
        staged
            .iter()
            .filter(wanted)
            .filter(|staged| !needs_all_lanes(staged))
            .try_for_each(|staged| copy(self, staged))
    }
}
