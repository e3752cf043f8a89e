//! Parses the pseudo-code of AMD's manuals.

use super::value::{Kind, Type, Value};

pub type Name = &'static str;

#[derive(Debug)]
pub enum Expression {
    Literal(Value),
    Name(Name),
    /// `x.f32`
    Typed(Box<Self>, Type),
    /// `64'F(x)`
    Cast(Box<Self>, Type),
    Index(Box<Self>, Box<Self>),
    /// `x[high : low]`
    Slice(Box<[Self; 3]>),
    /// `x[low +: width]`
    Span(Box<[Self; 3]>),
    Unary(Name, Box<Self>),
    Binary(Name, Box<[Self; 2]>),
    Choice(Box<[Self; 3]>),
    /// `{ high, low }`
    Join(Vec<Self>),
    Call(Name, Vec<Self>),
    /// With the operator of `+=` or `-=`.
    Assign(Option<Name>, Box<[Self; 2]>),
}

#[derive(Debug)]
pub enum Statement {
    Evaluate(Expression),
    Declare {
        name: Name,
        ty: Type,
        length: Option<usize>,
    },
    Lambda {
        name: Name,
        parameters: Vec<Name>,
        body: Vec<Self>,
    },
    /// An `else` has no condition.
    If(Vec<(Option<Expression>, Vec<Self>)>),
    For {
        counter: Name,
        bounds: [Expression; 2],
        body: Vec<Self>,
    },
    Break,
    Return(Expression),
}

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 11] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!=", "<>"],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
    &["**"],
];

pub fn parse(text: &'static str) -> Result<Vec<Statement>, String> {
    let mut parser = Parser { tokens: text.lines().flat_map(tokens).collect(), next: 0 };
    let statements = parser.block()?;
    parser.expect("").map(|()| statements)
}

fn tokens(line: Name) -> Vec<Name> {
    let mut rest = line.split("//").next().unwrap_or_default().trim();
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let continues = |(at, c): (usize, char)| match c {
            // A dot starts a type, unless it is in a number or a name such as `WAVE_MODE.IEEE`.
            '.' => rest[at + 1..].starts_with(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase()),
            _ => c.is_ascii_alphanumeric() || c == '_' || c == '\'',
        };
        let is_pair = |operator: &&str| operator.len() == 2 && rest.starts_with(operator);
        let length = if first.is_ascii_alphanumeric() {
            rest.char_indices().take_while(|&place| continues(place)).count()
        } else if OPERATORS.into_iter().flatten().chain(&["+=", "-=", "+:"]).any(is_pair) {
            2
        } else {
            first.len_utf8()
        };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens
}

/// The type that `32'U` and the like name.
fn sized_type(token: &str) -> Option<Type> {
    let (width, letters) = token.split_once('\'')?;
    let kind = match letters {
        "U" | "B" => Kind::Unsigned,
        "I" => Kind::Signed,
        "F" => Kind::Float,
        "BF" => Kind::BrainFloat,
        _ => return None,
    };
    Some(Type { kind, width: width.parse().ok().filter(|&width| width <= 128)? })
}

fn literal(token: &str) -> Option<Value> {
    let (width, digits) = match token.split_once('\'') {
        Some((width, digits)) => (Some(width.parse().ok().filter(|&width| width <= 128)?), digits),
        None => (None, token),
    };
    if digits.contains('.') {
        let width = width.unwrap_or(if digits.ends_with('F') { 32 } else { 64 });
        return Some(Value::from_f64(digits.trim_end_matches('F').parse().ok()?, Type::float(width)));
    }
    let number = digits.trim_end_matches(['U', 'L']);
    let (hex, decimal) = (number.strip_prefix("0x"), || number.parse().ok());
    let kind = if digits.contains('U') || hex.is_some() { Kind::Unsigned } else { Kind::Signed };
    let ty = Type { kind, width: width.unwrap_or(if digits.ends_with('L') { 64 } else { 32 }) };
    Some(Value::new(hex.map_or_else(decimal, |hex| i128::from_str_radix(hex, 16).ok())?, ty))
}

struct Parser {
    tokens: Vec<Name>,
    next: usize,
}

impl Parser {
    /// The end is an empty token.
    fn peek(&self, ahead: usize) -> Name {
        self.tokens.get(self.next + ahead).copied().unwrap_or("")
    }

    fn take(&mut self) -> Name {
        let token = self.peek(0);
        self.next += 1;
        token
    }

    fn accept(&mut self, token: &str) -> bool {
        let found = self.peek(0) == token;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.accept(token) { Ok(()) } else { Err(format!("`{}` in place of `{token}`", self.peek(0))) }
    }

    fn expression_before(&mut self, token: &str) -> Result<Expression, String> {
        let expression = self.expression()?;
        self.expect(token).map(|()| expression)
    }

    fn block(&mut self) -> Result<Vec<Statement>, String> {
        let mut statements = Vec::new();
        loop {
            while self.accept(";") {}
            if matches!(self.peek(0), "" | ")" | "elsif" | "else" | "endif" | "endfor") {
                return Ok(statements);
            }
            statements.push(self.statement()?);
        }
    }

    fn statement(&mut self) -> Result<Statement, String> {
        Ok(match self.take() {
            "break" => Statement::Break,
            "return" => Statement::Return(self.expression()?),
            "declare" => {
                let name = self.take();
                self.expect(":")?;
                let ty = sized_type(self.take()).ok_or("a declaration with no type")?;
                let length = self.accept("[").then(|| [self.take(), self.take()][0].parse().ok()).flatten();
                Statement::Declare { name, ty, length }
            }
            "if" => {
                let mut arms = vec![(Some(self.expression_before("then")?), self.block()?)];
                while self.accept("elsif") {
                    arms.push((Some(self.expression_before("then")?), self.block()?));
                }
                if self.accept("else") {
                    arms.push((None, self.block()?));
                }
                self.expect("endif").map(|()| Statement::If(arms))?
            }
            "for" => {
                let counter = self.take();
                self.expect("in")?;
                let (bounds, body) =
                    ([self.expression_before(":")?, self.expression_before("do")?], self.block()?);
                self.expect("endfor").map(|()| Statement::For { counter, bounds, body })?
            }
            name if self.peek(1) == "lambda" => {
                self.next += 3;
                let mut parameters = vec![self.take()];
                while self.take() == "," {
                    parameters.push(self.take());
                }
                self.expect("(")?;
                let mut body = self.block()?;
                match body.pop() {
                    Some(Statement::Evaluate(result)) => body.push(Statement::Return(result)),
                    last => body.extend(last),
                }
                self.expect(")").map(|()| Statement::Lambda { name, parameters, body })?
            }
            _ => {
                self.next -= 1;
                Statement::Evaluate(self.expression()?)
            }
        })
    }

    fn expression(&mut self) -> Result<Expression, String> {
        let first = self.binary(0)?;
        if self.accept("?") {
            return Ok(Expression::Choice([first, self.expression_before(":")?, self.expression()?].into()));
        }
        if !matches!(self.peek(0), "=" | "+=" | "-=") {
            return Ok(first);
        }
        let operator = self.take().strip_suffix('=').filter(|operator| !operator.is_empty());
        Ok(Expression::Assign(operator, [first, self.expression()?].into()))
    }

    fn binary(&mut self, level: usize) -> Result<Expression, String> {
        let Some(operators) = OPERATORS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while operators.contains(&self.peek(0)) {
            left = Expression::Binary(self.take(), [left, self.binary(level + 1)?].into());
        }
        Ok(left)
    }

    fn list(&mut self, end: &str) -> Result<Vec<Expression>, String> {
        let mut items = Vec::new();
        while !self.accept(end) {
            items.push(self.expression()?);
            self.accept(",");
        }
        Ok(items)
    }

    fn unary(&mut self) -> Result<Expression, String> {
        let mut value = match self.take() {
            operator @ ("-" | "+" | "~" | "!") => {
                return Ok(Expression::Unary(operator, self.unary()?.into()));
            }
            "(" => self.expression_before(")")?,
            "{" => Expression::Join(self.list("}")?),
            token if let Some(ty) = sized_type(token) => Expression::Cast(self.parenthesised()?.into(), ty),
            token if let Some(value) = literal(token) => Expression::Literal(value),
            token if !token.starts_with(char::is_alphabetic) => return Err(format!("a stray `{token}`")),
            name if self.accept("(") => Expression::Call(name, self.list(")")?),
            name => Expression::Name(name),
        };
        loop {
            value = if self.accept(".") {
                Expression::Typed(value.into(), Type::from_suffix(self.take()).ok_or("an unknown type")?)
            } else if self.accept("[") {
                let first = self.expression()?;
                match self.take() {
                    ":" => Expression::Slice([value, first, self.expression_before("]")?].into()),
                    "+:" => Expression::Span([value, first, self.expression_before("]")?].into()),
                    _ => Expression::Index(value.into(), first.into()),
                }
            } else {
                return Ok(value);
            };
        }
    }

    fn parenthesised(&mut self) -> Result<Expression, String> {
        self.expect("(")?;
        self.expression_before(")")
    }
}
