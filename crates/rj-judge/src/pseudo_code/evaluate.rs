//! Runs pseudo-code.

use rustc_hash::FxHashMap;

use super::functions;
use super::syntax::{Expression, Name, Statement};
use super::value::{FloatMode, Type, Value};
use super::wave::{Cells, Wave};

/// What a name can stand for.
#[derive(Clone, Copy)]
pub enum Base {
    Constant(Value),
    Cells(Cells),
    /// Is read as these cells were before the instruction, and written as the lane's bit of the carry.
    Carry(Cells),
    Discarded,
    /// These must be indexed first.
    Memory,
    Sgprs,
    Vgprs(Option<usize>),
    Sources,
    Local(Name, Option<usize>),
}

/// Some or all of the bits of a base.
#[derive(Clone, Copy)]
struct Place {
    base: Base,
    part: Option<(u32, Type)>,
}

enum Flow {
    Next,
    Break,
    Return(Value),
}

enum Local {
    Value(Value),
    Array(Vec<Value>),
    Lambda(&'static [Name], &'static [Statement]),
}

/// An error names what the pseudo-code uses and we do not model.
type Outcome<T> = Result<T, String>;

pub struct Evaluator<'a, 'b> {
    wave: &'a mut Wave<'b>,
    locals: FxHashMap<Name, Local>,
}

impl<'a, 'b> Evaluator<'a, 'b> {
    pub fn run(wave: &'a mut Wave<'b>, programs: &[&'static [Statement]]) -> Outcome<()> {
        let mut evaluator = Self { wave, locals: FxHashMap::default() };
        // No rounding mode has this number, so it leaves the choice to MODE.
        evaluator.locals.insert("ROUND_MODE", Local::Value(Value::new(-1, Type::I32)));
        programs.iter().try_for_each(|program| evaluator.block(program).map(drop))
    }

    fn block(&mut self, statements: &'static [Statement]) -> Outcome<Flow> {
        for statement in statements {
            match self.statement(statement)? {
                Flow::Next => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&mut self, statement: &'static Statement) -> Outcome<Flow> {
        match statement {
            Statement::Evaluate(expression) => _ = self.value(expression)?,
            Statement::Declare { name, .. } if self.wave.resolve(name).is_some() => {}
            &Statement::Declare { name, ty, length } => {
                let zero = Value::new(0, ty);
                self.locals.insert(name, length.map_or(Local::Value(zero), |n| Local::Array(vec![zero; n])));
            }
            Statement::Lambda { name, parameters, body } => {
                self.locals.insert(name, Local::Lambda(parameters, body));
            }
            Statement::If(arms) => {
                for (condition, body) in arms {
                    if condition.as_ref().map_or(Ok(1), |condition| self.number(condition))? != 0 {
                        return self.block(body);
                    }
                }
            }
            Statement::For { counter, bounds: [first, last], body } => {
                for index in self.number(first)?..=self.number(last)? {
                    self.locals.insert(counter, Local::Value(Value::new(index as i128, Type::I32)));
                    if matches!(self.block(body)?, Flow::Break) {
                        break;
                    }
                }
            }
            Statement::Break => return Ok(Flow::Break),
            Statement::Return(result) => return Ok(Flow::Return(self.value(result)?)),
        }
        Ok(Flow::Next)
    }

    fn mode(&self) -> FloatMode {
        match self.locals.get("ROUND_MODE") {
            Some(&Local::Value(Value { bits: rounding @ 0..4, .. })) => {
                FloatMode { rounding: [rounding as u32; 2], ..self.wave.mode }
            }
            _ => self.wave.mode,
        }
    }

    fn number(&mut self, expression: &'static Expression) -> Outcome<usize> {
        Ok(self.value(expression)?.bits as usize)
    }

    fn value(&mut self, expression: &'static Expression) -> Outcome<Value> {
        Ok(match expression {
            Expression::Literal(value) => *value,
            Expression::Cast(inner, ty) => match self.value(inner)? {
                value if value.ty.is_float() && ty.is_float() => value.converted(*ty),
                value => value.retyped(*ty),
            },
            Expression::Unary(operator, inner) => functions::unary(operator, self.value(inner)?),
            Expression::Binary(operator, sides) => {
                let left = self.value(&sides[0])?;
                match (*operator, &sides[1]) {
                    ("&&", right) => Value::truth(left.bits != 0 && self.value(right)?.bits != 0),
                    ("||", right) => Value::truth(left.bits != 0 || self.value(right)?.bits != 0),
                    ("==", Expression::Typed(name, _)) if matches!(**name, Expression::Name("DENORM")) => {
                        Value::truth(left.exponent() == 0 && left.to_f64() != 0.0)
                    }
                    (_, right) => functions::binary(operator, left, self.value(right)?, self.mode()),
                }
            }
            Expression::Choice(parts) => {
                let holds = self.value(&parts[0])?.bits != 0;
                self.value(&parts[if holds { 1 } else { 2 }])?
            }
            Expression::Join(parts) => {
                let (mut joined, mut width) = (Value::new(0, Type::bits(128)), 0);
                for part in parts.iter().rev() {
                    let part = self.value(part)?;
                    (joined, width) = (joined.with_field(width, part), width + part.ty.width);
                }
                joined.retyped(Type::bits(width.min(128)))
            }
            Expression::Call(name, _) if name.starts_with("Calc") => self.wave.address(),
            Expression::Call(name, arguments) => {
                let arguments: Outcome<Vec<_>> =
                    arguments.iter().map(|argument| self.value(argument)).collect();
                self.call(name, &arguments?)?
            }
            Expression::Assign(operator, sides) => {
                let mut value = self.value(&sides[1])?;
                if let Some(operator) = operator {
                    value = functions::binary(operator, self.value(&sides[0])?, value, self.mode());
                }
                self.assign(&sides[0], value)?;
                value
            }
            _ => {
                let place = self.place(expression)?;
                self.read(place)?
            }
        })
    }

    fn call(&mut self, name: Name, arguments: &[Value]) -> Outcome<Value> {
        let bind =
            |names: &[Name]| names.iter().copied().zip(arguments.iter().map(|&a| Local::Value(a))).collect();
        if let Some(&Local::Lambda(parameters, body)) = self.locals.get(name) {
            return match (Evaluator { wave: self.wave, locals: bind(parameters) }).block(body)? {
                Flow::Return(result) => Ok(result),
                _ => Err(format!("{name}, which gives no result")),
            };
        }
        if let Some(result) = functions::call(name, arguments, self.mode()) {
            return Ok(result);
        }
        // What is left is another instruction.
        let body = self.wave.manuals.find(name).ok_or(name)?.statements()?;
        let mut callee = Evaluator { locals: bind(&["S0", "S1", "S2"]), wave: self.wave };
        callee.locals.insert("D0", Local::Value(Value::new(0, Type::bits(64))));
        callee.block(body)?;
        let ty =
            name.split('_').find_map(Type::from_suffix).filter(|ty| ty.width > 8).unwrap_or(Type::bits(32));
        callee.read(Place { base: Base::Local("D0", None), part: Some((0, ty)) })
    }

    fn place(&mut self, expression: &'static Expression) -> Outcome<Place> {
        let whole = |base| Place { base, part: None };
        let narrowed = |place: Place, low: usize, ty| Place {
            part: Some((place.part.map_or(0, |part| part.0) + low as u32, ty)),
            ..place
        };
        Ok(match expression {
            Expression::Name(name) if self.locals.contains_key(name) => whole(Base::Local(name, None)),
            Expression::Name(name) => whole(self.wave.resolve(name).unwrap_or(Base::Local(name, None))),
            Expression::Typed(inner, ty) => {
                let place = self.place(inner)?;
                let is_memory =
                    matches!(&**inner, Expression::Index(of, _) if matches!(**of, Expression::Name("MEM")));
                match place.part {
                    Some((_, part)) if part.width < ty.width && !is_memory => {
                        whole(Base::Constant(self.read(place)?.retyped(*ty)))
                    }
                    _ => narrowed(place, 0, *ty),
                }
            }
            Expression::Index(inner, index) => {
                let (place, index) = (self.place(inner)?, self.number(index)?);
                match place.base {
                    Base::Memory => {
                        let (cells, low) = self.wave.memory(index)?;
                        Place { base: Base::Cells(cells), part: Some((low, Type::bits(32))) }
                    }
                    Base::Sgprs => whole(Base::Cells(Cells { first: index, stride: 1, dwords: 2 })),
                    Base::Vgprs(None) => whole(Base::Vgprs(Some(index))),
                    Base::Vgprs(Some(lane)) => whole(Base::Cells(Cells::vgpr(index, lane)?)),
                    Base::Sources => whole(self.wave.source(index)),
                    Base::Local(name, None) if matches!(self.locals.get(name), Some(Local::Array(_))) => {
                        whole(Base::Local(name, Some(index)))
                    }
                    _ => narrowed(place, index, Type::bits(1)),
                }
            }
            Expression::Slice(parts) => {
                let (place, high, low) =
                    (self.place(&parts[0])?, self.number(&parts[1])?, self.number(&parts[2])?);
                let ty = Type::bits(high.abs_diff(low) as u32 + 1);
                if high >= low {
                    return Ok(narrowed(place, low, ty));
                }
                let reversed = (self.read(narrowed(place, high, ty))?.bits as u128).reverse_bits();
                whole(Base::Constant(Value::new((reversed >> (128 - ty.width)) as i128, ty)))
            }
            Expression::Span(parts) => {
                let (place, low, width) =
                    (self.place(&parts[0])?, self.number(&parts[1])?, self.number(&parts[2])?);
                narrowed(place, low, Type::bits(width as u32))
            }
            _ => whole(Base::Constant(self.value(expression)?)),
        })
    }

    fn local(&mut self, name: Name, element: Option<usize>) -> Outcome<&mut Value> {
        let found = match (self.locals.get_mut(name), element) {
            (Some(Local::Value(value)), None) => Some(value),
            (Some(Local::Array(values)), Some(index)) => values.get_mut(index),
            _ => None,
        };
        found.ok_or_else(|| name.to_owned())
    }

    fn read(&mut self, Place { base, part }: Place) -> Outcome<Value> {
        let whole = match base {
            Base::Cells(cells) => return Ok(self.wave.read(cells, part)),
            Base::Carry(cells) => self.wave.read_earlier(cells),
            Base::Constant(value) => value,
            Base::Local(name, element) => *self.local(name, element)?,
            _ => return Err("an operand that the instruction lacks".into()),
        };
        Ok(match part {
            Some((0, ty)) if ty.is_float() && whole.ty.is_float() => whole.converted(ty),
            Some((low, ty)) => whole.field(low, ty),
            None => whole,
        })
    }

    fn assign(&mut self, target: &'static Expression, value: Value) -> Outcome<()> {
        if let Expression::Join(parts) = target {
            let mut low = 0;
            for part in parts.iter().rev() {
                let (_, ty) = self.place(part)?.part.ok_or("a part of no width")?;
                self.assign(part, value.field(low, ty))?;
                low += ty.width;
            }
            return Ok(());
        }
        let Place { base, part } = self.place(target)?;
        let value = match part {
            Some((_, ty)) if ty.is_float() && value.ty.is_float() => value.converted(ty),
            Some((_, ty)) => value.retyped(ty),
            None => value,
        };
        match base {
            Base::Cells(cells) => self.wave.write(cells, part.map(|part| part.0), value),
            Base::Carry(_) => self.wave.write_carry(value.bits & 1 != 0),
            Base::Discarded => {}
            // Machine state that we do not model has names in capitals.
            Base::Local(name, _) if name == "PC" || name.contains('.') || name == "VSKIP" => {
                return Err(name.into());
            }
            Base::Local(name, element) => {
                self.locals.entry(name).or_insert(Local::Value(Value::new(0, Type::bits(128))));
                let local = self.local(name, element)?;
                *local = match (part, element) {
                    (Some((low, _)), _) => local.with_field(low, value),
                    (None, Some(_)) => value.retyped(local.ty),
                    (None, None) => value,
                };
            }
            _ => return Err("a write to a constant".into()),
        }
        Ok(())
    }
}
