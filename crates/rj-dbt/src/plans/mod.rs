//! Remembers what each encoding becomes, since libraries repeat a small set of instructions.
//!
//! A [`Template`] is the virtual code of all instructions that differ only in their registers' numbers. A
//! [`Binding`] is that code made legal for operands in certain classes of places. A [`Plan`] joins one encoding to those.

mod binding;
mod outline;
mod seats;
mod template;

use std::rc::Rc;

pub use binding::{Binding, Chunks, Line};
use rj_analysis::Op;
use rj_analysis::flow::Placed;
use rj_isa::{Target, WaveSize};
use rustc_hash::FxHashMap;
pub use seats::Seats;
use smallvec::SmallVec;
pub use template::Template;
use template::{Key, MOST_OPERANDS, Operands};

use crate::bind::bind;
use crate::code::Result;
use crate::emit::Emission;
use crate::machine::Machine;
use crate::placement::{Placement, Spot, Usage};
use crate::rules::Rules;

/// All starts again when there are this many plans, or bindings. Either take some 100 MB.
const PLANS: usize = 1 << 19;
const BINDINGS: usize = 1 << 16;
/// The number of a placement that leaves every register where it is.
const IDENTITY: u32 = 0;

/// A number for each of the values that have been seen.
struct Numbering<T>(FxHashMap<T, u32>);

impl<T: std::hash::Hash + Eq + Clone> Numbering<T> {
    fn number(&mut self, value: &T) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(value.clone()).or_insert(next)
    }
}

/// What the instructions that share a binding agree in.
#[derive(PartialEq, Eq, Hash)]
enum Sharing {
    /// The classes of their operands' seats, and where the other scalars that it names have been moved.
    Template(u32, [u8; MOST_OPERANDS], SmallVec<[Spot; 2]>),
    /// And the placement's number.
    Plan(u32, u32),
}

pub struct Plans {
    pub host: Target,
    machines: [Option<Rc<Machine>>; 2],
    rules: Numbering<Rules>,
    placements: Numbering<Placement>,
    keys: FxHashMap<Key, u32>,
    templates: Vec<Template>,
    bindings: FxHashMap<Sharing, Result<Rc<Binding>>>,
    plans: Vec<Plan>,
    /// By an instruction's number and its context, where its plan may be.
    guesses: Vec<u32>,
    units: u32,
}

/// What the plans of one unit are made for.
pub struct Setting {
    pub machine: Rc<Machine>,
    pub rules: Rules,
    number: u32,
}

pub struct Plan {
    op: Rc<Op>,
    context: u32,
    /// The last unit that has it.
    unit: u32,
    /// For the placement with the number `placed_by`.
    emission: Option<Emission>,
    placed_by: u32,
    template: u32,
    operands: Operands,
    pub usage: Usage,
}

impl Plans {
    pub fn new(host: Target) -> Self {
        let mut placements = Numbering(FxHashMap::default());
        placements.number(&Placement::identity());
        Self {
            host,
            machines: [None, None],
            rules: Numbering(FxHashMap::default()),
            placements,
            keys: FxHashMap::default(),
            templates: Vec::new(),
            bindings: FxHashMap::default(),
            plans: Vec::new(),
            guesses: vec![0; 2 * PLANS],
            units: 0,
        }
    }

    pub fn setting(&mut self, rules: Rules, wave: WaveSize) -> Setting {
        if self.plans.len() >= PLANS || self.bindings.len() >= BINDINGS {
            self.plans.clear();
            self.bindings.clear();
            self.templates.clear();
            self.keys.clear();
            self.units = 0;
        }
        let machine = self.machines[wave as usize]
            .get_or_insert_with(|| Rc::new(Machine::new(self.host, wave)))
            .clone();
        Setting { machine, rules, number: self.rules.number(&rules) }
    }

    pub fn placement_number(&mut self, placement: &Placement) -> u32 {
        self.placements.number(placement)
    }

    /// The number of each instruction's plan, and each of those numbers once. `is_scratch` may be empty.
    pub fn of_code(&mut self, setting: &Setting, code: &[Placed], is_scratch: &[bool]) -> [Vec<u32>; 2] {
        self.units += 1;
        let (mut numbers, mut distinct) = (Vec::with_capacity(code.len()), Vec::with_capacity(code.len()));
        for (index, Placed { op, .. }) in code.iter().enumerate() {
            let context = setting.number << 1 | u32::from(is_scratch.get(index) == Some(&true));
            let place =
                op.number.wrapping_add(context.wrapping_mul(0x9e37_79b9) >> 12) as usize % (2 * PLANS);
            let is_right = |plan: &Plan| Rc::ptr_eq(&plan.op, op) && plan.context == context;
            if !self.plans.get(self.guesses[place] as usize).is_some_and(is_right) {
                self.guesses[place] = self.add_plan(setting, op, context);
            }
            let number = self.guesses[place];
            if std::mem::replace(&mut self.plans[number as usize].unit, self.units) != self.units {
                distinct.push(number);
            }
            numbers.push(number);
        }
        [numbers, distinct]
    }

    #[inline(never)]
    fn add_plan(&mut self, setting: &Setting, op: &Rc<Op>, context: u32) -> u32 {
        let (key, operands) = Key::of(op, context);
        let template = *self.keys.entry(key).or_insert_with(|| {
            self.templates.push(Template::new(setting, op, operands, context & 1 != 0));
            self.templates.len() as u32 - 1
        });
        let mut usage = self.templates[template as usize].usage;
        operands.iter().for_each(|operand| usage.add(operand, setting.rules.guest));
        let (op, placed_by) = (op.clone(), IDENTITY);
        if self.plans.len() == PLANS / 64 {
            // This is a library. Pages cost nothing until they are used, and moving the plans would use each twice.
            self.plans.reserve(PLANS);
        }
        self.plans.push(Plan { op, context, unit: 0, emission: None, placed_by, template, operands, usage });
        self.plans.len() as u32 - 1
    }

    #[inline]
    pub fn get(&self, number: u32) -> (&Plan, &Template) {
        let plan = &self.plans[number as usize];
        (plan, &self.templates[plan.template as usize])
    }

    /// What [`Self::bind`] gave last, if it succeeded.
    #[inline]
    pub fn emission(&mut self, number: u32) -> Option<&mut Emission> {
        self.plans[number as usize].emission.as_mut()
    }

    /// Makes a plan's code suit a placement, which comes with its number.
    #[inline]
    pub fn bind(
        &mut self,
        number: u32,
        setting: &Setting,
        placement: (&Placement, u32),
    ) -> Result<&Emission> {
        let (plan, template) = self.get(number);
        let placed_by =
            if placement.0.leaves(&plan.usage) && !template.indexes_vectors { IDENTITY } else { placement.1 };
        if plan.emission.is_none() || plan.placed_by != placed_by {
            self.bind_anew(number, setting, placement.0, placed_by)?;
        }
        Ok(self.emission(number).expect("it is bound"))
    }

    #[inline(never)]
    fn bind_anew(
        &mut self,
        number: u32,
        setting: &Setting,
        placement: &Placement,
        placed_by: u32,
    ) -> Result<()> {
        let plan = &mut self.plans[number as usize];
        let template = &self.templates[plan.template as usize];
        let names_no_others =
            !template.indexes_vectors && template.usage.vgprs == 0 && template.usage.agprs == 0;
        let seats = Seats::of(&plan.operands, placement).filter(|_| names_no_others || placed_by == IDENTITY);
        let key = match &seats {
            Some(seats) => Sharing::Template(
                plan.template,
                seats.classes(),
                placement.spots_of_scalars(&template.usage).collect(),
            ),
            None => Sharing::Plan(number, placed_by),
        };
        let seats = seats.unwrap_or_default();
        let binding = self.bindings.entry(key).or_insert_with(|| {
            let bound =
                bind(&template.program_for(&plan.operands)?, &setting.machine, placement).or_else(|reason| {
                    bind(
                        &template.lowered(setting, &plan.op).map_err(|_| reason)?,
                        &setting.machine,
                        placement,
                    )
                });
            Ok(Rc::new(Binding::new(bound?, seats)))
        });
        let (old, binding) = (plan.emission.take(), binding.as_ref().map_err(Clone::clone)?);
        let old = old.filter(|old| old.is_of(binding, &seats));
        plan.emission = old.or_else(|| Some(Emission::new(binding.clone(), seats, &plan.op)));
        plan.placed_by = placed_by;
        Ok(())
    }
}
