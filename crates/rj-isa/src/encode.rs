//! Builds instructions from a mnemonic, operands and fields.

use smallvec::{SmallVec, smallvec};

use crate::decode::decode_words;
use crate::schema::{OperandUse, Words};
use crate::table::Row;
use crate::{DecodeError, Field, Half, Instruction, Location, Opcode, Operand, Role, Target, WaveSize, code};

/// Why no instruction was built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    #[error("{target} has no instruction {name}")]
    UnknownName { target: Target, name: String },
    #[error("{name} needs a {role:?} operand")]
    MissingOperand { name: &'static str, role: Role },
    #[error("{name} cannot have {location:?} as its {role:?} operand")]
    Operand { name: &'static str, role: Role, location: Location },
    #[error("{name} cannot have {value} in its {field:?} field")]
    Field { name: &'static str, field: Field, value: i32 },
    #[error("these operands and fields make {name} another instruction")]
    OtherOpcode { name: &'static str },
    #[error("{first} and {second} cannot be issued as a pair")]
    NotAPair { first: &'static str, second: &'static str },
    #[error(transparent)]
    Illegal(#[from] DecodeError),
}

/// An instruction in the making.
///
/// [`build`](Self::build) succeeds only if everything that was asked for reads back from the bits. Fields that
/// are not set have the value that the assembler gives them. Rules that span operands, such as the limit on
/// scalar sources and the banks of a dual-issue pair, are not checked.
///
/// ```
/// use rj_isa::{Builder, Field, Location, Role, Target, WaveSize};
///
/// let add = Builder::new(Target::Gfx950, WaveSize::Wave64, "v_add_f32")
///     .operand(Role::Dst, Location::Vgpr(0))
///     .operand(Role::Src0, Location::Sgpr(4))
///     .operand(Role::Src1, Location::Vgpr(1))
///     .build()?;
/// assert_eq!(add.to_bytes(), [0x04, 0x02, 0x00, 0x02]);
///
/// let clamped = add.edit().field(Field::Clamp, 1).build()?;
/// assert_eq!(clamped.to_string(), "v_add_f32_e64 v0, s4, v1 clamp");
/// # Ok::<(), rj_isa::EncodeError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    /// In the order in which to try them.
    candidates: Result<SmallVec<[Opcode; 6]>, EncodeError>,
    wave: WaveSize,
    operands: SmallVec<[(Role, Location, Option<Half>); 4]>,
    fields: SmallVec<[(Field, i32); 4]>,
}

impl Builder {
    /// Starts an instruction that will take the first of [`Opcode::named`] that can hold it.
    pub fn new(target: Target, wave: WaveSize, name: &str) -> Self {
        let candidates =
            Some(Opcode::named(target, name).collect::<SmallVec<_>>()).filter(|list| !list.is_empty());
        let candidates = candidates.ok_or_else(|| EncodeError::UnknownName { target, name: name.to_owned() });
        Self { candidates, wave, operands: SmallVec::new(), fields: SmallVec::new() }
    }

    /// Starts an instruction in exactly this encoding.
    pub fn for_opcode(opcode: Opcode, wave: WaveSize) -> Self {
        Self { candidates: Ok(smallvec![opcode]), wave, operands: SmallVec::new(), fields: SmallVec::new() }
    }

    /// Sets an operand. A VGPR in a true16 operand stands for its low half.
    pub fn operand(self, role: Role, location: Location) -> Self {
        self.with_operand(role, location, None)
    }

    /// Sets a true16 operand.
    pub fn half_operand(self, role: Role, vgpr: u16, half: Half) -> Self {
        self.with_operand(role, Location::Vgpr(vgpr), Some(half))
    }

    pub fn without_operand(mut self, role: Role) -> Self {
        self.operands.retain(|operand| operand.0 != role);
        self
    }

    pub fn field(self, field: Field, value: i32) -> Self {
        let mut this = self.without_field(field);
        this.fields.push((field, value));
        this
    }

    pub fn without_field(mut self, field: Field) -> Self {
        self.fields.retain(|entry| entry.0 != field);
        self
    }

    /// Encodes the instruction. A `v_dual_*` mnemonic gives a half, for [`Instruction::pair`].
    pub fn build(&self) -> Result<Instruction, EncodeError> {
        let candidates = self.candidates.as_ref().map_err(Clone::clone)?;
        let mut errors = Vec::new();
        for opcode in candidates {
            match self.build_row(opcode.0) {
                Ok(instruction) => return Ok(instruction),
                Err(error) => errors.push((self.misfits(opcode.0), error)),
            }
        }
        // The encoding that has a place for the most says best what is wrong.
        Err(errors.into_iter().min_by_key(|error| error.0).expect("there is a candidate").1)
    }

    fn with_operand(self, role: Role, location: Location, half: Option<Half>) -> Self {
        let mut this = self.without_operand(role);
        this.operands.push((role, location, half));
        this
    }

    fn misfits(&self, row: &Row) -> usize {
        let form = row.form;
        let operands =
            self.operands.iter().filter(|given| form.operands.iter().all(|has| has.role != given.0));
        let fields =
            self.fields.iter().filter(|given| form.fields.iter().all(|has| has.layout.field != given.0));
        operands.count() + fields.count()
    }

    fn build_row(&self, row: &'static Row) -> Result<Instruction, EncodeError> {
        let (name, form) = (row.name, row.form);
        let mut words = form.blank(row.opcode);
        for &(field, value) in &self.fields {
            let used = form.fields.iter().map(|usage| usage.layout);
            let raw = form.layout.fields.iter().filter(|layout| layout.raw);
            let layout = raw.chain(used).find(|layout| layout.field == field);
            layout.ok_or(EncodeError::Field { name, field, value })?.bits.set(&mut words, value as u32);
        }
        for &(role, location, half) in &self.operands {
            let refusal = EncodeError::Operand { name, role, location };
            match form.operands.iter().find(|usage| usage.role == role) {
                Some(usage) => place(row, usage, location, half, &mut words).ok_or(refusal)?,
                None if role == Role::Dst && form.returns.is_some() => {}
                None => return Err(refusal),
            }
        }
        let instruction = finish(row, self.wave, words).map_err(|error| self.explain(error))?;
        self.verify(&instruction)?;
        Ok(instruction)
    }

    fn explain(&self, error: EncodeError) -> EncodeError {
        let EncodeError::Illegal(DecodeError::IllegalOperand { name, role }) = error else { return error };
        match self.operands.iter().find(|operand| operand.0 == role) {
            Some(&(_, location, _)) => EncodeError::Operand { name, role, location },
            None => EncodeError::MissingOperand { name, role },
        }
    }

    fn verify(&self, instruction: &Instruction) -> Result<(), EncodeError> {
        let (name, form) = (instruction.name(), instruction.row.form);
        for &(role, location, half) in &self.operands {
            let low_if_none = |half: Option<Half>| half.unwrap_or(Half::Low);
            let read = instruction.operand(role).map(|read| (read.location, low_if_none(read.half)));
            if read != Some((location, low_if_none(half))) {
                return Err(EncodeError::Operand { name, role, location });
            }
        }
        if let Some(&(field, value)) =
            self.fields.iter().find(|given| instruction.field(given.0) != Some(given.1))
        {
            return Err(EncodeError::Field { name, field, value });
        }
        let missing = form.operands.iter().map(|usage| usage.role).find(|&role| {
            instruction.operand(role).is_some() && self.operands.iter().all(|given| given.0 != role)
        });
        missing.map_or(Ok(()), |role| Err(EncodeError::MissingOperand { name, role }))
    }
}

/// Writes an operand into `words`, and any literal after them.
pub(crate) fn place(
    row: &Row,
    usage: &OperandUse,
    location: Location,
    half: Option<Half>,
    words: &mut Words,
) -> Option<()> {
    let layout = row.form.layout;
    let mut code = code::of(layout.target, location)?;
    if !(usage.classes.vgpr && usage.classes.agpr) {
        // Other operands may share the accumulation bit, and this one does not depend on it.
        code = code & !code::ACCUMULATION | usage.slot.bits.get(words) & code::ACCUMULATION;
    } else if code & code::VECTOR == 0 {
        code |= usage.slot.bits.get(words) & code::ACCUMULATION;
    }
    match location {
        Location::Vgpr(_) if usage.classes.half => {
            let high = u32::from(half == Some(Half::High));
            match &usage.slot.half {
                Some(bit) => bit.set(words, high),
                None => code |= high << 7,
            }
        }
        Location::Literal(value) => *words.get_mut(layout.words)? = value,
        Location::Literal64(value) => {
            words
                .get_mut(layout.words..layout.words + 2)?
                .copy_from_slice(&[value as u32, (value >> 32) as u32]);
        }
        _ => {}
    }
    usage.slot.bits.set(words, code);
    Some(())
}

/// Decodes `words` and checks that they are still an instance of `row`.
pub(crate) fn finish(row: &'static Row, wave: WaveSize, words: Words) -> Result<Instruction, EncodeError> {
    let layout = row.form.layout;
    let decoded = decode_words(layout.target, wave, layout.settle(words), words.len())?;
    let instruction = decoded.dual().map_or(decoded, |halves| halves[usize::from(layout.is_second)]);
    (instruction.opcode() == Opcode(row))
        .then_some(instruction)
        .ok_or(EncodeError::OtherOpcode { name: row.name })
}

impl Instruction {
    /// Starts a changed copy, which keeps its encoding if that can hold the change.
    ///
    /// For a dual-issue pair, edit the halves and [`pair`](Self::pair) them again.
    pub fn edit(&self) -> Builder {
        let (opcode, form) = (self.opcode(), self.row.form);
        let alike = |other: &Opcode| *other != opcode && other.variant() == opcode.variant();
        let others = Opcode::named(self.target(), self.name()).filter(alike);
        let mut builder = Builder::for_opcode(opcode, self.wave);
        builder.candidates = Ok(std::iter::once(opcode).chain(others).collect());

        // Whatever only repeats something else is left out, so that the other can change.
        let mut repeated = Words::default();
        for usage in &form.operands {
            let Some(operand) = self.operand(usage.role) else { continue };
            builder.operands.push((usage.role, operand.location, operand.half));
            if let (Some(bit), Some(_)) = (&usage.slot.half, operand.half) {
                repeated = bit.with(&repeated, 1);
            }
        }
        let own = Self { words: std::array::from_fn(|word| self.words[word] & !repeated[word]), ..*self };
        let blank = Self { words: form.blank(self.row.opcode), ..*self };
        let changed = own
            .fields()
            .filter(|&(field, value)| field != Field::Return && blank.field(field) != Some(value));
        builder.fields.extend(changed.filter_map(|(field, _)| Some((field, self.field(field)?))));
        builder
    }

    /// A copy with another numbered register of the same file as an operand, unless this encoding cannot hold it.
    /// It costs far less than [`Self::edit`].
    pub fn renumbered(&self, role: Role, location: Location) -> Option<Self> {
        let usage = self.row.form.operands.iter().find(|usage| usage.role == role)?;
        let (old, mut new) = (self.read(usage)??, *self);
        place(self.row, usage, location, old.half, &mut new.words)?;
        let is_alike = std::mem::discriminant(&old.location) == std::mem::discriminant(&location);
        (is_alike && new.read(usage)?? == Operand { location, ..old }).then_some(new)
    }

    /// Likewise, with another value in the field `Offset`.
    pub fn with_offset(&self, offset: i32) -> Option<Self> {
        let usage = self.row.form.fields.iter().find(|usage| usage.layout.field == Field::Offset)?;
        let new = Self { words: usage.layout.bits.with(&self.words, offset as u32), ..*self };
        (new.field(Field::Offset) == Some(offset)).then_some(new)
    }

    /// Joins two `v_dual_*` halves, in the shortest encoding that holds both.
    pub fn pair(first: &Self, second: &Self) -> Result<Self, EncodeError> {
        let builders = [first.edit(), second.edit()];
        let halves = |half: &Self| Opcode::named(half.target(), half.name());
        let join = |(x, y): (Opcode, Opcode)| {
            let (x, y) = (builders[0].build_row(x.0).ok()?, builders[1].build_row(y.0).ok()?);
            let pair = decode_words(x.target(), x.wave, x.merged_with(&y), x.words.len()).ok()?;
            let [x, y] = pair.dual()?;
            builders[0].verify(&x).and(builders[1].verify(&y)).ok().map(|()| pair)
        };
        halves(first)
            .flat_map(|x| halves(second).map(move |y| (x, y)))
            .filter(|(x, y)| x.target() == y.target() && x.0.form.layout.partner == Some(y.encoding()))
            .find_map(join)
            .ok_or(EncodeError::NotAPair { first: first.name(), second: second.name() })
    }

    /// The bits of this first half, with the opcode, operands and fields of a second.
    fn merged_with(&self, second: &Self) -> Words {
        let (form, mut words) = (second.row.form, self.words);
        let operands = form.operands.iter().map(|usage| &usage.slot.bits);
        let fields = form.fields.iter().map(|usage| &usage.layout.bits);
        for bits in operands.chain(fields).chain([&form.layout.opcode]) {
            bits.set(&mut words, bits.get(&second.words));
        }
        if second.size() > self.size() {
            words[form.layout.words] = second.words[form.layout.words];
        }
        words
    }
}
