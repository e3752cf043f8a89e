//! Brings each lane the bits that it wants from other lanes' registers.

use rj_isa::{Field, Generation, Role};
use rj_lane::matrix::Place;
use rj_lane::ops::PureOp;
use rustc_hash::FxHashMap;

use super::compute;
use crate::code::{Arg, Code};

/// For each lane, the register and the lane to read. The lanes beyond the last may get anything.
type Route = Vec<(u8, u8)>;

/// It makes no shuffle twice.
#[derive(Default)]
pub(super) struct Shuffler {
    registers: Vec<Arg>,
    /// The registers that have a copy with the wave's halves swapped, each with its copy's number.
    swapped: FxHashMap<u8, u8>,
    /// The addresses that name each lane's source.
    addresses: FxHashMap<Vec<u8>, Arg>,
    gathered: FxHashMap<Route, Arg>,
    /// The SGPRs that hold each constant.
    constants: FxHashMap<Arg, Arg>,
}

/// Some bits of a register. Those around them can be anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Bits {
    pub word: Arg,
    pub offset: u32,
    pub width: u32,
}

impl Bits {
    pub fn extract(self, code: &mut Code) -> Arg {
        match self.width {
            32 => self.word,
            width => compute(code, PureOp::ExtractU, &[self.word, self.offset.into(), width.into()]),
        }
    }

    /// Moves them to `offset`.
    pub fn at(self, code: &mut Code, offset: u32) -> Arg {
        match offset.checked_sub(self.offset) {
            Some(0) => self.word,
            Some(up) => compute(code, PureOp::Shl, &[self.word, up.into()]),
            None => compute(code, PureOp::Shr, &[self.word, (self.offset - offset).into()]),
        }
    }
}

impl Shuffler {
    pub fn new(registers: &[Arg]) -> Self {
        Self { registers: registers.to_vec(), ..Self::default() }
    }

    fn in_sgprs(&mut self, code: &mut Code, constant: Arg) -> Arg {
        *self.constants.entry(constant).or_insert_with(|| code.snapshot(constant))
    }

    /// A source for a long encoding, in which gfx9 has no room for a literal.
    pub fn constant(&mut self, code: &mut Code, bits: u32) -> Arg {
        let needs_register = bits > 64 && code.target().generation() == Generation::Gfx9;
        if needs_register { self.in_sgprs(code, bits.into()) } else { bits.into() }
    }

    /// `chosen` in the lanes of `mask`, and `others` elsewhere.
    pub fn choose(&mut self, code: &mut Code, mask: u64, chosen: Arg, others: Arg) -> Arg {
        let mask = self.in_sgprs(code, Arg::constant(mask, code.host.mask_dwords()));
        code.compute("v_cndmask_b32", 1, &[others, chosen, mask], &[])
    }

    /// Each lane gets `width` bits from its place, which counts from the register `first`.
    pub fn field(&mut self, code: &mut Code, first: usize, places: &[Place], width: usize) -> Bits {
        let route = |bit: usize| {
            places.iter().map(move |place| ((first + (place.bit + bit) / 32) as u8, place.lane as u8))
        };
        let offsets: Vec<u32> = places.iter().map(|place| (place.bit % 32) as u32).collect();
        let (low, high): (Route, Route) = (route(0).collect(), route(width - 1).collect());
        let (is_split, width) = (low != high, width as u32);
        let word = self.gather(code, low);
        let offset = match offsets.iter().all(|&offset| offset == offsets[0]) {
            true if !is_split => return Bits { word, offset: offsets[0], width },
            true => offsets[0].into(),
            false => code.lanes(|lane| offsets[lane as usize % offsets.len()]).low_half(),
        };
        let word = match is_split.then(|| self.gather(code, high)) {
            Some(high) => compute(code, PureOp::Funnel, &[high, word, offset]),
            None => compute(code, PureOp::Shr, &[word, offset]),
        };
        Bits { word, offset: 0, width }
    }

    fn gather(&mut self, code: &mut Code, mut route: Route) -> Arg {
        if code.permutes_by_halves() {
            for (_, (register, source)) in
                (0..).zip(&mut route).filter(|(lane, from)| (lane ^ from.1) & 32 != 0)
            {
                (*register, *source) = (self.with_halves_swapped(code, *register), *source ^ 32);
            }
        }
        if let Some(&known) = self.gathered.get(&route) {
            return known;
        }
        // By register: the lanes that read it, and the lanes that it is read from.
        let mut uses: Vec<(u8, u64, u64)> = Vec::new();
        for (lane, &(register, source)) in route.iter().enumerate() {
            if !uses.iter().any(|used| used.0 == register) {
                uses.push((register, 0, 0));
            }
            for used in uses.iter_mut().filter(|used| used.0 == register) {
                (used.1, used.2) = (used.1 | 1 << lane, used.2 | 1 << source);
            }
        }
        let sources: Vec<u8> = route.iter().map(|from| from.1).collect();
        let stays = |readers: u64| {
            (0..).zip(&sources).all(|(lane, &source)| readers >> lane & 1 == 0 || source == lane)
        };
        let all_sources = uses.iter().fold(0, |all, used| all | used.2);
        let are_apart = uses.iter().map(|used| used.2.count_ones()).sum::<u32>() == all_sources.count_ones();
        let (mut value, choose_first) = (None, are_apart && !stays(u64::MAX));
        for (register, readers, read) in uses {
            let own = self.registers[usize::from(register)];
            let own = if choose_first || stays(readers) { own } else { self.permute(code, own, &sources) };
            value = Some(value.map_or(own, |others| {
                self.choose(code, if choose_first { read } else { readers }, own, others)
            }));
        }
        let value = value.expect("a wave has lanes");
        let value = if choose_first { self.permute(code, value, &sources) } else { value };
        self.gathered.insert(route, value);
        value
    }

    fn with_halves_swapped(&mut self, code: &mut Code, register: u8) -> u8 {
        *self.swapped.entry(register).or_insert_with(|| {
            let whole = code.in_vgprs(self.registers[usize::from(register)]);
            self.registers.push(code.swap_halves(whole));
            self.registers.len() as u8 - 1
        })
    }

    /// Routes that differ by a constant share their addresses.
    fn permute(&mut self, code: &mut Code, value: Arg, sources: &[u8]) -> Arg {
        let stays_in_row = |(lane, &source): (usize, &u8)| {
            usize::from(source) == lane / 16 * 16 + usize::from(sources[lane % 16] % 16)
        };
        if code.host.has("v_permlane16_b32") && sources.iter().enumerate().all(stays_in_row) {
            let nibbles =
                |lanes: &[u8]| lanes.iter().rev().fold(0, |bits, &lane| bits << 4 | u32::from(lane));
            let [low, high] = [0, 8].map(|first| self.in_sgprs(code, nibbles(&sources[first..][..8]).into()));
            let value = code.in_vgprs(value);
            return code.compute("v_permlane16_b32", 1, &[value, low, high], &[]);
        }
        let least = sources.iter().copied().min().unwrap_or(0);
        let address = *self
            .addresses
            .entry(sources.iter().map(|source| source - least).collect())
            .or_insert_with_key(|rest| {
                let address = code.lanes(|lane| 4 * u32::from(rest[lane as usize % rest.len()]));
                code.in_vgprs(address.low_half())
            });
        let (value, result) = (code.in_vgprs(value), code.vgprs(1));
        let operands = [(Role::Dst, result), (Role::Address, address), (Role::Data0, value)];
        code.emit("ds_bpermute_b32", &operands, &[(Field::Offset, 4 * i32::from(least))]);
        result
    }
}
