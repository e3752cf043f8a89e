//! The IR's integer operations in host instructions.

use rj_lane::ops::PureOp;

use super::graph::Val;
use super::instruction::Vector;
use super::{Pair, Rule, pairs, rule};

const SIGN: u32 = 1 << 31;
/// The first byte of each lane, as a byte shuffle counts.
const LANE_STARTS: [u32; 4] = [0, 0x0404_0404, 0x0808_0808, 0x0c0c_0c0c];
/// Makes a byte shuffle give zero.
const NONE: u8 = 0x80;

pub fn rule(op: PureOp) -> Option<Rule> {
    use PureOp::*;
    Some(match op {
        Copy => rule!(|a| a),
        Select => rule!(|condition, a, b| condition.select(a, b)),
        Add => rule!(|a, b| a + b),
        Sub => rule!(|a, b| a - b),
        AddCarry => rule!(|a, b, carry| a + b - carry),
        SubBorrow => rule!(|a, b, borrow| a - b + borrow),
        Carry => rule!(|a, b, carry| carries(a, b) | carry & equal(a + b, a.lift(u32::MAX))),
        AddHigh => rule!(|a, b, a_low, b_low| a + b - carries(a_low, b_low)),
        Borrow => rule!(|a, b, borrow| below(a, b) | borrow & equal(a, b)),
        AddSaturateU => rule!(|a, b| a.binary(Vector::MinU, !b) + b),
        SubSaturateU => rule!(|a, b| a.binary(Vector::MaxU, b) - b),
        AddSaturateS => rule!(|a, b| saturate(a, a + b, ((a + b) ^ a) & ((a + b) ^ b))),
        SubSaturateS => rule!(|a, b| saturate(a, a - b, ((a - b) ^ a) & (a ^ b))),
        Mul => rule!(|a, b| a.binary(Vector::Mul, b)),
        MulHighU => rule!(|a, b| unzip(multiply(Vector::MulEvenU, a, b))[1]),
        MulHighS => rule!(|a, b| unzip(multiply(Vector::MulEvenS, a, b))[1]),
        And => rule!(|a, b| a & b),
        AndNot => rule!(|a, b| a & !b),
        Or => rule!(|a, b| a | b),
        Xor => rule!(|a, b| a ^ b),
        Shl => rule!(|a, count| shl(a, count)),
        Shr => rule!(|a, count| shr(a, count)),
        Sar => rule!(|a, count| sar(a, count)),
        Funnel => rule!(|high, low, count| match count.as_constant() {
            Some(count) => low >> (count & 31) | high << (32 - (count & 31)),
            None => shr(low, count) | shl(high << 1, !count),
        }),
        ExtractU => rule!(|a, offset, width| match width.as_constant() {
            Some(width) => shr(a, offset) & !u32::MAX.wrapping_shl(width),
            None => shr(a, offset) & !shl(a.lift(u32::MAX), width),
        }),
        ExtractS => rule!(|a, offset, width| match width.as_constant().map(|width| width & 31) {
            Some(0) => a.lift(0),
            Some(width) => (sar(a, offset) << (32 - width)).sar(32 - width),
            None => {
                let spare = a.lift(32) - (width & 31);
                sar(a, offset).binary(Vector::Shl, spare).binary(Vector::Sar, spare)
            }
        }),
        PackHalves => rule!(|low, high| low & 0xffff | high << 16),
        PermuteBytes => rule!(|high, low, selectors| permute_bytes(high, low, selectors)),
        MinU => rule!(|a, b| a.binary(Vector::MinU, b)),
        MinS => rule!(|a, b| a.binary(Vector::MinS, b)),
        MaxU => rule!(|a, b| a.binary(Vector::MaxU, b)),
        MaxS => rule!(|a, b| a.binary(Vector::MaxS, b)),
        CountOnes => rule!(|a| count_ones(a)),
        Eq => rule!(|a, b| equal(a, b)),
        Ne => rule!(|a, b| !equal(a, b)),
        LtU => rule!(|a, b| below(a, b)),
        LeU => rule!(|a, b| !below(b, a)),
        LtS => rule!(|a, b| less(a, b)),
        LeS => rule!(|a, b| !less(b, a)),

        Add64 => pairs!(|a, b| [a[0] + b[0], a[1] + b[1] - carries(a[0], b[0])]),
        Sub64 => pairs!(|a, b| [a[0] - b[0], a[1] - b[1] + below(a[0], b[0])]),
        Mul64 => pairs!(|a, b| {
            let [low, high] = unzip(multiply(Vector::MulEvenU, a[0], b[0]));
            [low, high + a[0].binary(Vector::Mul, b[1]) + a[1].binary(Vector::Mul, b[0])]
        }),
        MulAddWideU => pairs!(|a, b, c| multiply_add(Vector::MulEvenU, a[0], b[0], c)),
        MulAddWideS => pairs!(|a, b, c| multiply_add(Vector::MulEvenS, a[0], b[0], c)),
        And64 => pairs!(|a, b| [a[0] & b[0], a[1] & b[1]]),
        AndNot64 => pairs!(|a, b| [a[0] & !b[0], a[1] & !b[1]]),
        Or64 => pairs!(|a, b| [a[0] | b[0], a[1] | b[1]]),
        Xor64 => pairs!(|a, b| [a[0] ^ b[0], a[1] ^ b[1]]),
        Shl64 => pairs!(|a, count| {
            let [high, low] = shift_pair([a[1], a[0]], count[0], Vector::Shl, Vector::Shr);
            [low, high]
        }),
        Shr64 => pairs!(|a, count| shift_pair(a, count[0], Vector::Shr, Vector::Shl)),
        Sar64 => pairs!(|a, count| {
            let sign = a[1].sar(31);
            shift_pair(a.map(|half| half ^ sign), count[0], Vector::Shr, Vector::Shl).map(|half| half ^ sign)
        }),
        Eq64 => pairs!(|a, b| [equal(a[0], b[0]) & equal(a[1], b[1]); 2]),
        Ne64 => pairs!(|a, b| [!(equal(a[0], b[0]) & equal(a[1], b[1])); 2]),
        LtU64 => pairs!(|a, b| [below(a[1], b[1]) | equal(a[1], b[1]) & below(a[0], b[0]); 2]),
        LtS64 => pairs!(|a, b| [less(a[1], b[1]) | equal(a[1], b[1]) & below(a[0], b[0]); 2]),
        _ => return None,
    })
}

pub fn equal<'g>(a: Val<'g>, b: Val<'g>) -> Val<'g> {
    a.binary(Vector::Equal, b)
}

pub fn less<'g>(a: Val<'g>, b: Val<'g>) -> Val<'g> {
    b.binary(Vector::Greater, a)
}

fn below<'g>(a: Val<'g>, b: Val<'g>) -> Val<'g> {
    !equal(a.binary(Vector::MaxU, b), a)
}

fn carries<'g>(a: Val<'g>, b: Val<'g>) -> Val<'g> {
    if a.as_constant() == Some(0) || b.as_constant() == Some(0) { a.lift(0) } else { below(a + b, a) }
}

/// `result`, or the limit on the side of `a` where the top bit of `overflow` is set.
fn saturate<'g>(a: Val<'g>, result: Val<'g>, overflow: Val<'g>) -> Val<'g> {
    overflow.sar(31).select(a.sar(31) ^ !SIGN, result)
}

fn shift<'g>(a: Val<'g>, count: Val<'g>, by_lane: Vector, by_constant: Vector) -> Val<'g> {
    count
        .as_constant()
        .map_or_else(|| a.binary(by_lane, count & 31), |count| a.shift_by(by_constant, count & 31))
}

fn shl<'g>(a: Val<'g>, count: Val<'g>) -> Val<'g> {
    shift(a, count, Vector::Shl, Vector::ShlBy)
}

fn shr<'g>(a: Val<'g>, count: Val<'g>) -> Val<'g> {
    shift(a, count, Vector::Shr, Vector::ShrBy)
}

fn sar<'g>(a: Val<'g>, count: Val<'g>) -> Val<'g> {
    shift(a, count, Vector::Sar, Vector::SarBy)
}

/// Shifts bits from the second half into the first. The host gives zero for a count outside 0 to 31.
fn shift_pair<'g>([to, from]: Pair<'g>, count: Val<'g>, along: Vector, back: Vector) -> Pair<'g> {
    let count = count & 63;
    let crossing = from.binary(back, count.lift(32) - count) | from.binary(along, count - 32);
    [to.binary(along, count) | crossing, from.binary(along, count)]
}

/// The halves of some lanes side by side, as 64-bit elements, in two registers.
pub fn zip([low, high]: Pair) -> Pair {
    match (low.operands_of(Vector::PickFromTwo, 0x88), high.operands_of(Vector::PickFromTwo, 0xdd)) {
        (Some(zipped), Some(same)) if zipped.map(|it| it.id) == same.map(|it| it.id) => zipped,
        _ => [low.binary(Vector::ZipLow, high), low.binary(Vector::ZipHigh, high)],
    }
}

pub fn unzip([first, second]: Pair) -> Pair {
    [0x88, 0xdd].map(|halves| first.apply(Vector::PickFromTwo, &[second], halves))
}

/// The zipped 64-bit products.
fn multiply<'g>(instruction: Vector, a: Val<'g>, b: Val<'g>) -> Pair<'g> {
    let spread = |value: Val<'g>, lanes| match value.as_constant() {
        Some(_) => value,
        None => value.unary(Vector::Pick, lanes),
    };
    [0x50, 0xfa].map(|lanes| spread(a, lanes).binary(instruction, spread(b, lanes)))
}

fn multiply_add<'g>(instruction: Vector, a: Val<'g>, b: Val<'g>, c: Pair<'g>) -> Pair<'g> {
    let products = multiply(instruction, a, b);
    let addends = match c.map(Val::as_constant) {
        [Some(0), Some(0)] => return unzip(products),
        [Some(low), Some(high)] => [a.lift([low, high, low, high]); 2],
        _ => zip(c),
    };
    unzip([0, 1].map(|half| products[half].binary(Vector::Add64, addends[half])))
}

fn look_up<'g>(table: [u8; 16], indices: Val<'g>) -> Val<'g> {
    indices.lift(table).binary(Vector::PickBytes, indices)
}

fn count_ones(a: Val) -> Val {
    let nibbles = std::array::from_fn(|nibble| nibble.count_ones() as u8);
    let bytes = look_up(nibbles, a & 0x0f0f_0f0f) + look_up(nibbles, a >> 4 & 0x0f0f_0f0f);
    bytes.binary(Vector::Mul, 0x0101_0101) >> 24
}

fn permute_bytes<'g>(high: Val<'g>, low: Val<'g>, selectors: Val<'g>) -> Val<'g> {
    // For each selector: the byte of `low` or of `high` that it takes, or whose sign it takes.
    const N: u8 = NONE;
    const OF_LOW: [u8; 16] = [0, 1, 2, 3, N, N, N, N, 1, 3, N, N, N, N, N, N];
    const OF_HIGH: [u8; 16] = [N, N, N, N, 0, 1, 2, 3, N, N, 1, 3, N, N, N, N];
    let takes_sign = std::array::from_fn(|selector| if (8..12).contains(&selector) { 0xff } else { 0 });
    let gives_ones = std::array::from_fn(|selector| if selector > 12 { 0xff } else { 0 });
    let by_selector = |table: [u8; 16], added: [u32; 4]| match selectors.as_constant() {
        Some(known) => {
            let entries =
                u32::from_le_bytes(known.to_le_bytes().map(|byte| table[usize::from(byte.min(13))]));
            low.lift(added.map(|added| entries | added))
        }
        None => look_up(table, selectors.binary(Vector::MinBytes, 0x0d0d_0d0d)) | added,
    };
    let picked = low.binary(Vector::PickBytes, by_selector(OF_LOW, LANE_STARTS))
        | high.binary(Vector::PickBytes, by_selector(OF_HIGH, LANE_STARTS));
    let (takes_sign, is_positive) = (by_selector(takes_sign, [0; 4]), look_up([0xff; 16], picked));
    picked ^ takes_sign & (picked ^ !is_positive) | by_selector(gives_ones, [0; 4])
}
