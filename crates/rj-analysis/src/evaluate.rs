//! Computes the values of a traced instruction from those of its operands, slowly and lane by lane.

use rj_isa::WaveSize;
use rj_lane::ir::{Helper, Node, Op, Register, Value};

/// A value in every lane. A uniform one is the same in all.
pub type Plane = [u64; 64];

pub struct Evaluation {
    lanes: usize,
    values: Vec<Plane>,
}

impl Evaluation {
    /// `effect` is given each node that reaches beyond the registers, with the values so far, and gives its
    /// results. Those that it leaves out are zero.
    pub fn of(
        nodes: &[Node],
        wave: WaveSize,
        mut read: impl FnMut(Register) -> Plane,
        mut effect: impl FnMut(&Node, &Self) -> Vec<Plane>,
    ) -> Self {
        let mut known = Self { lanes: wave.lanes(), values: Vec::with_capacity(nodes.len()) };
        // Results follow their tuple.
        let mut tuple = Vec::new();
        for node in nodes {
            let value = match &node.op {
                Op::Read(register) => read(*register),
                Op::Result(index) => tuple.get(usize::from(*index)).copied().unwrap_or([0; 64]),
                Op::Memory(_) | Op::Helper(_) => {
                    tuple = known.matrix(node).unwrap_or_else(|| effect(node, &known));
                    [0; 64]
                }
                _ if node.uniform => [known.lane(node, 0); 64],
                _ => std::array::from_fn(|lane| if lane < known.lanes { known.lane(node, lane) } else { 0 }),
            };
            known.values.push(value);
        }
        known
    }

    pub fn lanes(&self) -> usize {
        self.lanes
    }

    pub fn value(&self, value: Value) -> &Plane {
        &self.values[value.index()]
    }

    #[inline]
    fn lane(&self, node: &Node, lane: usize) -> u64 {
        let plane = |index: usize| self.value(node.args[index]);
        let arg = |index: usize| plane(index)[lane];
        match &node.op {
            Op::Constant(bits) => *bits,
            Op::Lanes(table) => table[lane].into(),
            Op::Pure(op) => {
                op.evaluate(std::array::from_fn(|index| if index < node.args.len() { arg(index) } else { 0 }))
            }
            Op::Pack => arg(0) | arg(1) << 32,
            Op::Low => arg(0) & 0xffff_ffff,
            Op::High => arg(0) >> 32,
            Op::Ballot => plane(0)[..self.lanes].iter().rfold(0, |mask, holds| mask << 1 | holds),
            Op::FromMask => arg(0) >> lane & 1,
            Op::ReadLane | Op::Permute => plane(0)[arg(1) as usize % self.lanes],
            Op::Read(_) | Op::Result(_) | Op::Memory(_) | Op::Helper(_) => {
                unreachable!("they are not computed by lane")
            }
        }
    }

    fn matrix(&self, node: &Node) -> Option<Vec<Plane>> {
        let arguments =
            || node.args.iter().map(|&arg| self.value(arg).map(|bits| bits as u32)).collect::<Vec<_>>();
        let results = match &node.op {
            Op::Helper(Helper::Matrix(product)) => product.evaluate(&arguments()),
            Op::Helper(Helper::Transpose(transpose)) => transpose.evaluate(&arguments()),
            _ => return None,
        };
        Some(results.iter().map(|plane| plane.map(u64::from)).collect())
    }
}
