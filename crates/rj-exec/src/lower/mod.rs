//! Turns a block of lane IR into a program of steps.
//!
//! [`plan`] splits values into 32-bit parts and lists the work. [`allocate`] gives each part a slot, and
//! computes a register's new value straight into the register wherever that is safe.

mod allocate;
pub mod compiled;
mod fuse;
mod plan;
mod products;

use std::sync::atomic::{AtomicU32, Ordering};

use rj_lane::Environment;
use rj_lane::ir::{Block, Helper, Space};

use crate::VectorUnit;
use crate::program::Program;
use crate::step::{Detail, Operands, Step, arithmetic, cross_lane, helper, matrix, transfer};
use allocate::Allocation;
use plan::{Action, Plan, Task};

pub fn lower(block: &Block, environment: &Environment, unit: VectorUnit) -> Program {
    let mut plan = Plan::new(block, environment.wave);
    let allocation = Allocation::new(&mut plan, environment);
    program(block, &plan, allocation, unit, |_| true)
}

fn program(
    block: &Block,
    plan: &Plan,
    mut allocation: Allocation,
    unit: VectorUnit,
    needs_step: fn(&Task) -> bool,
) -> Program {
    let tasks = || plan.tasks.iter().filter(|task| needs_step(task));
    Program {
        steps: tasks().map(|task| step(task, plan, &mut allocation, unit)).collect(),
        step_addresses: tasks().map(|task| block.instructions[task.instruction as usize]).collect(),
        cost: plan.cost(),
        exit_value: plan.exit.map(|part| allocation.input(part)),
        extent: allocation.finish(),
        last_address: *block.instructions.last().expect("a block has an instruction"),
        exit: block.exit.clone(),
    }
}

fn step(task: &Task, plan: &Plan, allocation: &mut Allocation, unit: VectorUnit) -> Step {
    let operands = Operands {
        inputs: task.inputs.iter().map(|&part| allocation.input(part)).collect(),
        outputs: task.outputs.iter().map(|&result| allocation.output(result)).collect(),
    };
    let routine = match &task.action {
        Action::Pure { op, uniform } => arithmetic::routine(*op, *uniform, unit),
        Action::Broadcast => unit.routine::<cross_lane::Broadcast>(),
        Action::Logic(_) => unreachable!("it is always compiled"),
        Action::ReadLane => unit.scalar_routine::<cross_lane::ReadLane>(),
        Action::Permute => unit.routine::<cross_lane::Permute>(),
        Action::Memory { access, uniform } => transfer::routine(access, *uniform, unit),
        Action::Helper(Helper::Matrix(product)) => matrix::routine(product, unit),
        Action::Multiply(chain) => matrix::routine(&chain.matrix, unit),
        Action::Unpack(_) => unit.routine::<matrix::Unpack>(),
        Action::Helper(Helper::Transpose(transpose)) => matrix::transpose_routine(transpose, unit),
        Action::Helper(Helper::Probe(probe)) => crate::observe::routine(probe, unit),
        Action::Helper(Helper::BarrierSignal) => unit.scalar_routine::<helper::SignalBarrier>(),
        Action::Helper(_) => unit.routine::<helper::RunHelper>(),
    };
    let mut step =
        Step { routine, inputs: Default::default(), outputs: Default::default(), detail: None, site: 0 };
    match &task.action {
        Action::Memory { access, .. } => {
            let mut transfer = transfer::Transfer::new(*access, &operands);
            transfer.prefetch = plan.prefetch;
            transfer.returns =
                access.coherent || task.outputs.iter().any(|&result| allocation.is_used(result));
            step.detail = Some(Box::new(Detail::Memory(transfer)));
        }
        Action::Helper(Helper::Matrix(matrix)) => {
            step.detail =
                product(&matrix::Chain { matrix: **matrix, links: Vec::new() }, &operands, allocation);
        }
        Action::Multiply(chain) => step.detail = product(chain, &operands, allocation),
        Action::Unpack(operand) => {
            step.detail = Some(Box::new(Detail::Panels(matrix::Panels::new(operand, &operands.inputs))));
        }
        Action::Helper(Helper::Probe(probe)) => {
            step.detail = Some(Box::new(Detail::Probe(crate::observe::Probed::new(probe, &operands))));
        }
        Action::Helper(helper) if *helper != Helper::BarrierSignal => {
            step.detail = Some(Box::new(Detail::Helper(helper.clone(), operands)))
        }
        _ => {
            step.inputs[..operands.inputs.len()].copy_from_slice(&operands.inputs);
            step.outputs[..operands.outputs.len()].copy_from_slice(&operands.outputs);
        }
    }
    if matches!(task.action, Action::Memory { access, .. } if access.space != Space::Lds || access.coherent) {
        static SITES: AtomicU32 = AtomicU32::new(0);
        step.site = SITES.fetch_add(1, Ordering::Relaxed);
    }
    step
}

fn product(chain: &matrix::Chain, operands: &Operands, allocation: &mut Allocation) -> Option<Box<Detail>> {
    let spare = |count| allocation.spare_planes(count).to_vec();
    Some(Box::new(Detail::Matrix(matrix::Product::new(chain, operands, spare))))
}
