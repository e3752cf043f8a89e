//! Gives every part of a plan its slot.

use rj_lane::Environment;
use rj_lane::ir::{Lanes, Register};
use rustc_hash::FxHashMap;

use super::plan::{Action, Part, Plan};
use crate::frame::{Extent, Layout, Output, Slot};

pub struct Allocation {
    environment: Environment,
    layout: Layout,
    tables: Vec<Box<[u32]>>,
    constants: FxHashMap<Part, Slot>,
    /// For each result: its slot, and whether inactive lanes there must be kept.
    results: Vec<(Slot, bool)>,
    homes: Vec<Option<(Register, Lanes)>>,
    /// For each result that is not a final copy: whether something looks at it in inactive lanes.
    wanted: Vec<bool>,
    /// For each result, whether a task or the exit reads it.
    is_read: Vec<bool>,
    spare_planes: Vec<Slot>,
}

impl Allocation {
    /// Adds to `plan` the copies that its register writes turn out to need.
    pub fn new(plan: &mut Plan, environment: &Environment) -> Self {
        protect_overwritten_sources(plan);
        let wanted = wanted_in_all_lanes(plan);
        let homes = choose_homes(plan, &wanted);
        let mut allocation = Self {
            environment: *environment,
            layout: Layout::new(environment),
            tables: std::mem::take(&mut plan.tables),
            constants: FxHashMap::default(),
            results: vec![Default::default(); homes.len()],
            is_read: vec![false; homes.len()],
            homes,
            wanted,
            spare_planes: Vec::new(),
        };
        allocation.place_results(plan);
        allocation
    }

    pub fn input(&mut self, part: Part) -> Slot {
        match part {
            Part::Register(register) => Slot::of(register, &self.environment),
            Part::Result(result) => self.results[result].0,
            _ => *self.constants.entry(part).or_insert_with(|| match part {
                Part::ConstantWord(value) => self.layout.constant_word(value),
                Part::ConstantPlane(value) => self.layout.constant_plane(|_| value),
                Part::Table(table) => self.layout.constant_plane(|lane| self.tables[table][lane]),
                _ => unreachable!("handled above"),
            }),
        }
    }

    pub fn output(&self, result: usize) -> Output {
        Output::new(self.results[result].0, self.results[result].1)
    }

    pub fn is_in_register(&self, result: usize) -> bool {
        self.homes[result].is_some()
    }

    pub fn is_used(&self, result: usize) -> bool {
        self.is_read[result] || self.is_in_register(result)
    }

    pub fn is_wanted_in_all_lanes(&self, result: usize) -> bool {
        self.wanted.get(result).copied().unwrap_or(matches!(self.homes[result], Some((_, Lanes::All))))
    }

    /// Planes that any step may use while it runs.
    pub fn spare_planes(&mut self, count: usize) -> &[Slot] {
        while self.spare_planes.len() < count {
            self.spare_planes.push(self.layout.temporary_plane());
        }
        &self.spare_planes[..count]
    }

    pub fn finish(self) -> Extent {
        self.layout.finish()
    }

    /// Results without a home share temporaries, most recently freed first, to stay in the cache.
    fn place_results(&mut self, plan: &Plan) {
        let (mut last_uses, homes) = (last_uses(plan), &self.homes);
        for part in last_uses.keys() {
            if let &Part::Result(result) = part {
                self.is_read[result] = true;
            }
        }
        let mut free: [Vec<Slot>; 2] = Default::default();
        for (index, task) in plan.tasks.iter().enumerate() {
            // Words are freed after the step has its outputs, since its second strip may still read them.
            let mut release =
                |free: &mut [Vec<Slot>; 2], results: &[(Slot, bool)], part: Part, planes: bool| {
                    let Part::Result(result) = part else { return };
                    let is_over = last_uses.get(&part).is_none_or(|&last| last == index);
                    if is_over && homes[result].is_none() && plan.results[result].is_plane == planes {
                        free[usize::from(planes)].push(results[result].0);
                        last_uses.insert(part, usize::MAX);
                    }
                };
            // Last first, so that a matrix product's results take the slots of its addends, in order.
            task.inputs.iter().rev().for_each(|&part| release(&mut free, &self.results, part, true));
            for &result in &task.outputs {
                let is_plane = plan.results[result].is_plane;
                self.results[result] = match homes[result] {
                    Some((register, lanes)) => {
                        (Slot::of(register, &self.environment), lanes == Lanes::Active)
                    }
                    None => {
                        let reused = free[usize::from(is_plane)].pop();
                        let fresh = || {
                            if is_plane {
                                self.layout.temporary_plane()
                            } else {
                                self.layout.temporary_word()
                            }
                        };
                        (reused.unwrap_or_else(fresh), false)
                    }
                };
            }
            for part in
                task.inputs.iter().copied().chain(task.outputs.iter().map(|&result| Part::Result(result)))
            {
                release(&mut free, &self.results, part, true);
                release(&mut free, &self.results, part, false);
            }
        }
    }
}

/// The last task that reads each part. The exit comes after them all.
fn last_uses(plan: &Plan) -> FxHashMap<Part, usize> {
    let by_tasks = plan
        .tasks
        .iter()
        .enumerate()
        .flat_map(|(index, task)| task.inputs.iter().map(move |&part| (part, index)));
    by_tasks.chain(plan.exit.map(|part| (part, usize::MAX))).collect()
}

/// Writes happen at once, so a register that is both written and wanted at the end is copied first.
fn protect_overwritten_sources(plan: &mut Plan) {
    let written: Vec<Part> = plan.writes.iter().map(|&(register, ..)| Part::Register(register)).collect();
    let protect =
        |plan: &mut Plan, part| if written.contains(&part) { Part::Result(plan.copy(part)) } else { part };
    for index in 0..plan.writes.len() {
        plan.writes[index].1 = protect(plan, plan.writes[index].1);
    }
    plan.exit = plan.exit.map(|part| protect(plan, part));
}

/// The results that something looks at in inactive lanes, which rules out keeping old values there.
fn wanted_in_all_lanes(plan: &Plan) -> Vec<bool> {
    let mut wanted = vec![false; plan.results.len()];
    let want = |wanted: &mut [bool], part: &Part| {
        if let &Part::Result(result) = part {
            wanted[result] = true;
        }
    };
    for (register, part, lanes) in &plan.writes {
        if matches!(register, Register::Vector(_)) && *lanes == Lanes::All {
            want(&mut wanted, part);
        }
    }
    for task in plan.tasks.iter().rev() {
        let passes_on = !matches!(task.action, Action::Memory { .. })
            && task.outputs.iter().any(|&result| wanted[result]);
        if passes_on || task.action.reads_inactive_lanes() {
            task.inputs.iter().for_each(|part| want(&mut wanted, part));
        }
    }
    wanted
}

/// For each result, the register that it is computed into. Other writes become copies at the end.
fn choose_homes(plan: &mut Plan, wanted: &[bool]) -> Vec<Option<(Register, Lanes)>> {
    let last_uses = last_uses(plan);
    let mut homes = vec![None; plan.results.len()];
    for (register, part, lanes) in std::mem::take(&mut plan.writes) {
        let fits = |result: usize| {
            let task = plan.results[result].task;
            let old_value_is_dead = last_uses.get(&Part::Register(register)).is_none_or(|&last| {
                last < task
                    || last == task && (plan.results[result].is_plane || plan.tasks[task].action.is_uniform())
            });
            homes[result].is_none() && old_value_is_dead && (lanes == Lanes::All || !wanted[result])
        };
        match part {
            Part::Result(result) if fits(result) => homes[result] = Some((register, lanes)),
            _ => {
                plan.copy(part);
                homes.push(Some((register, lanes)));
            }
        }
    }
    homes
}
