//! Writes a random kernel in C++, which records the value of every statement in every thread.

use std::fmt::Write;

use fastrand::Rng;

use super::grammar::{ATOMICS, CONDITIONS, Class, TYPES, Type, U32};
use crate::corners;

pub const GROUP: usize = 128;
pub const GROUPS: usize = 2;
pub const THREADS: usize = GROUP * GROUPS;
/// The last is the same in every kernel.
const PHASES: usize = 4;
const ROWS_PER_TYPE: usize = 3;

pub struct Program {
    pub source: String,
    /// A row of `THREADS` values for each input.
    pub inputs: Vec<u64>,
    /// The statement that fills each row of the output.
    pub statements: Vec<String>,
}

pub fn generate(seed: u64, lanes: usize, statements_per_phase: usize) -> Program {
    let mut writer = Writer { random: Rng::with_seed(seed), ..Writer::default() };
    for phase in 0..PHASES {
        writer.phase = phase;
        writer
            .line(format!("template <> __attribute__((always_inline)) void run<{phase}>(const Thread t) {{"));
        if phase + 1 < PHASES {
            writer.block(statements_per_phase, 0)
        } else {
            writer.record_totals();
            writer.divide_rows();
        }
        writer.line("}".into());
    }
    let rows = TYPES.iter().flat_map(|&ty| [ty; ROWS_PER_TYPE * THREADS]);
    let inputs: Vec<u64> = rows.map(|ty| input(&mut writer.random, ty.element())).collect();
    let sizes = [
        ("WAVE", lanes),
        ("GROUP", GROUP),
        ("GROUPS", GROUPS),
        ("PHASES", PHASES),
        ("ROWS", inputs.len() / THREADS),
        ("SLOTS", writer.statements.len()),
    ];
    let sizes = sizes.map(|(name, size)| format!("#define {name} {size}\n")).concat();
    let source = format!("{sizes}{}{}ENTRY\n", include_str!("prelude.h"), writer.text);
    Program { source, inputs, statements: writer.statements }
}

/// Has no signalling NaNs, for which the host and the GPU have different rules.
fn input(random: &mut Rng, element: Type) -> u64 {
    let bits = corners::filled(random, element.name);
    let infinity: u64 = match element.name {
        "f16" => 0x7c00,
        "bf16" => 0x7f80,
        "f32" => 0x7f80_0000,
        "f64" => 0x7ff << 52,
        _ => return bits,
    };
    let width = 8 * element.bytes;
    let is_nan = |at: &u32| bits >> at & u64::MAX >> (65 - width) > infinity;
    (0..64).step_by(width as usize).filter(is_nan).fold(bits, |bits, at| bits | infinity >> 1 << at)
}

struct Variable {
    name: String,
    ty: Type,
    uniform: bool,
}

#[derive(Default)]
struct Writer {
    random: Rng,
    text: String,
    statements: Vec<String>,
    scope: Vec<Variable>,
    phase: usize,
    names: usize,
    /// Whether expressions are to be the same in all threads of a group, which makes scalar code.
    uniform: bool,
}

impl Writer {
    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn any_type(&mut self, fits: impl Fn(&Type) -> bool) -> Type {
        self.pick(&TYPES.into_iter().filter(fits).collect::<Vec<_>>())
    }

    fn fresh_name(&mut self) -> String {
        self.names += 1;
        format!("x{}", self.names)
    }

    fn row(&mut self, ty: Type) -> usize {
        TYPES.iter().position(|&other| other == ty).unwrap() * ROWS_PER_TYPE
            + self.random.usize(..ROWS_PER_TYPE)
    }

    fn variable(&mut self, fits: impl Fn(&Variable) -> bool) -> Option<usize> {
        let candidates: Vec<usize> =
            (0..self.scope.len()).filter(|&index| fits(&self.scope[index])).collect();
        self.random.choice(candidates)
    }

    fn leaf(&mut self, ty: Type) -> String {
        let (choice, uniform) = (self.random.u32(..10), self.uniform);
        match self.variable(|variable| variable.ty == ty && (variable.uniform || !uniform)) {
            Some(index) if choice < 3 => self.scope[index].name.clone(),
            _ if choice == 3 => match ty.element() {
                element if element.class == Class::Integer => {
                    format!("({}){}ul", element.name, corners::integer(&mut self.random, 8 * element.bytes))
                }
                element => {
                    // There is no zero, whose sign clang 22 can get wrong as it folds it.
                    let constants =
                        ["0.5f", "-1.0f", "2.0f", "-4.0f", "0.25f", "0.15915494f", "3.3f", "1e3f"];
                    format!("({}){}", element.name, self.pick(&constants))
                }
            },
            _ => {
                let column = match uniform || choice == 4 {
                    true => format!("t.group + {}", self.random.usize(..GROUP)),
                    false => "t.id".into(),
                };
                format!("INPUT({}, {}, {column}, {})", ty.name, self.row(ty), self.random.u32(..8 / ty.bytes))
            }
        }
    }

    fn expression(&mut self, ty: Type, depth: u32) -> String {
        let form = match self.pick(&ty.forms()) {
            // The host rounds this twice, and gfx1250 once.
            fused if ty.element().name == "bf16" && fused.contains("elementwise_fma(") => "(T)($T * $T) - $T",
            form => form,
        };
        let text = if depth == 0 { self.leaf(ty) } else { self.expand(form, ty, depth - 1) };
        format!("(({})({text}))", ty.name)
    }

    fn condition(&mut self, depth: u32) -> String {
        let (form, ty) = (self.pick(CONDITIONS), self.any_type(|&ty| ty.element() == ty));
        format!("(bool)({})", self.expand(form, ty, depth))
    }

    /// Fills in a form, with expressions that are at most `depth` deep.
    fn expand(&mut self, form: &str, ty: Type, depth: u32) -> String {
        let mut parts = form.split('$');
        let mut text = parts.next().unwrap().replace('T', ty.name);
        for part in parts {
            let (hole, rest) = part.split_at(part.find(|c: char| !c.is_alphanumeric()).unwrap_or(part.len()));
            let (depth, last_bit) = (self.random.u32(..=depth), 8 * ty.element().bytes - 1);
            let other = match hole {
                "E" => ty.element(),
                "U" => U32,
                "I" => self.any_type(|ty| ty.class == Class::Integer),
                "F" => self.any_type(|ty| ty.class == Class::Float),
                "H" => self.any_type(|ty| ty.class == Class::Float && ty.bytes < 8),
                "T" | "B" | "S" | "K" => ty,
                name => Type::named(name),
            };
            text += &match hole {
                "B" => self.condition(0),
                "K" => self.random.u32(..=last_bit).to_string(),
                "S" => format!("({} & ({}){last_bit})", self.expression(ty, 0), ty.name),
                _ => self.expression(other, depth),
            };
            text += &rest.replace('T', ty.name);
        }
        text
    }

    /// Records a value, and makes it a variable.
    fn define(&mut self, ty: Type, value: String) {
        let name = self.fresh_name();
        self.line(format!("{} {name} = {value}; KEEP({}, {name});", ty.name, self.statements.len()));
        self.statements.push(format!("{name} = {value}"));
        self.scope.push(Variable { name, ty, uniform: self.uniform });
    }

    fn block(&mut self, statements: usize, nesting: u32) {
        let outer = self.scope.len();
        for _ in 0..statements {
            let ty = self.any_type(|_| true);
            self.uniform = false;
            match self.random.u32(..40) {
                0..3 if nesting < 2 => self.control_flow(nesting + 1),
                3 => self.private_array(ty),
                4..7 => self.exchange_through_memory(ty),
                7..9 => self.atomic(),
                9..11 if nesting == 0 => self.cross_lanes(),
                choice => {
                    self.uniform = choice >= 33;
                    let value = self.expression(ty, 2);
                    self.define(ty, value);
                }
            }
        }
        self.uniform = false;
        self.scope.truncate(outer);
    }

    /// A block that also changes a variable from outside it.
    fn body(&mut self, changed: usize, nesting: u32) {
        let statements = self.random.usize(..3);
        self.block(statements, nesting);
        let Variable { ref name, ty, .. } = self.scope[changed];
        let name = name.clone();
        let value = self.expression(ty, 1);
        self.line(format!("{name} = {name} + {value};"));
    }

    fn control_flow(&mut self, nesting: u32) {
        let ty = self.any_type(|_| true);
        let start = self.expression(ty, 0);
        self.define(ty, start);
        let changed = self.scope.len() - 1;
        self.uniform = self.random.u32(..4) == 0;
        let (test, count, counter) = (self.condition(1), self.expression(U32, 0), self.fresh_name());
        let openings = match self.random.u32(..3) {
            0 => vec![format!("if ({test}) {{"), "} else {".into()],
            1 => vec![
                format!("for (u32 {counter} = {count} % 7; {counter} > 0; {counter}--) {{"),
                format!("if ({test} && {counter} % 2) {};", self.pick(&["break", "continue"])),
            ],
            _ => vec![
                format!("switch ({count} % 5) {{ case 0: {{"),
                "} case 1: {".into(),
                "} break; case 3: {".into(),
            ],
        };
        let closing = if openings.len() == 3 { "} }" } else { "}" };
        for opening in openings {
            self.line(opening);
            self.body(changed, nesting);
        }
        self.line(closing.into());
        self.define(ty, self.scope[changed].name.clone());
    }

    fn private_array(&mut self, ty: Type) {
        let (name, length) = (self.fresh_name(), self.pick(&[4, 7, 16, 40]));
        let (first_row, value) = (self.row(ty), self.expression(ty, 1));
        // A uniform index can select a register.
        self.uniform = self.random.bool();
        let [written, read] = [(); 2].map(|()| format!("{} % {length}", self.expression(U32, 0)));
        self.uniform = false;
        let element = format!("INPUT({}, {first_row}, (t.id + i) % THREADS, 0)", ty.name);
        self.line(format!("{} {name}[{length}];", ty.name));
        self.line(format!("for (u32 i = 0; i < {length}; i++) {name}[i] = {element};"));
        self.line(format!("{name}[{written}] = {value};"));
        self.define(ty, format!("{name}[{read}]"));
    }

    /// LDS or global memory, sometimes behind a pointer that could be either.
    fn memory(&mut self) -> &'static str {
        self.pick(&["t.lds", "t.lds", "t.global", "(t.local % 3 ? t.lds : t.global)"])
    }

    fn own_cell(&mut self, ty: Type) -> String {
        let (memory, per_thread) = (self.memory(), 16 / ty.bytes);
        let index = format!("t.local * {per_thread} + {}", self.random.u32(..per_thread));
        format!("at<{}>({memory}->cells[{}], {index})", ty.name, self.phase % 2)
    }

    fn exchange_through_memory(&mut self, ty: Type) {
        let (cell, value) = (self.own_cell(ty), self.expression(ty, 1));
        self.line(format!("{cell} = tidy({value});"));
        // Bits that were stored as another type could make a signalling NaN.
        let ty = self.any_type(|ty| ty.element().class == Class::Integer);
        let (memory, index, distance) = (self.memory(), self.expression(U32, 0), self.random.u32(1..9));
        let cells = format!("&at<{}>({memory}->cells[{}], {index} % 200)", ty.name, (self.phase + 1) % 2);
        self.define(ty, format!("({cells})[0] + ({cells})[{distance}]"));
    }

    fn atomic(&mut self) {
        let row = self.random.usize(..ATOMICS.len());
        let (operation, name, operand) = ATOMICS[row];
        let ty = Type::named(name);
        let operand = self.expand(operand, ty, 1);
        // With one address for the whole wave, the compiler reduces across lanes first.
        let (memory, column) = (self.memory(), self.pick(&["0", "t.local % 4"]));
        self.line(format!("ATOMIC({operation}, at<{name}>({memory}->totals[{row}], {column}), {operand});"));

        let ty = self.any_type(|ty| ty.class == Class::Integer);
        let (cell, value) = (self.own_cell(ty), self.expression(ty, 0));
        let old = match self.pick(&["exchange_n", "fetch_add", "fetch_and", "fetch_max", "fetch_nand", ""]) {
            "" => format!("compare_swap<{}>({cell}, 0, {value})", ty.name),
            operation => format!("ATOMIC({operation}, {cell}, {value})"),
        };
        self.define(ty, old);
    }

    fn record_totals(&mut self) {
        for memory in ["t.lds", "t.global"] {
            let word = format!("at<u64>({memory}->totals, t.local % {})", 4 * ATOMICS.len());
            self.define(Type::named("u64"), word);
        }
    }

    /// Division is a long sequence with many special cases, so every kernel tries it on many pairs.
    fn divide_rows(&mut self) {
        for ty in ["f16", "f32", "f64"].map(Type::named) {
            let (dividends, divisors) = (self.row(ty), self.row(ty));
            self.define(Type::named("u64"), format!("quotients<{}>(t, {dividends}, {divisors})", ty.name));
        }
    }

    fn cross_lanes(&mut self) {
        let (row, other) = (self.row(U32), self.expression(U32, 0));
        let (by, banks) = (self.random.u32(1..16), self.pick(&[15, 15, 5, 14]));
        let value = match self.random.u32(..6) {
            0 => format!("shuffle(t, {row}, {other})"),
            1 => format!("broadcast(t, {row}, t.group + {})", self.random.u32(..64)),
            2 => format!("ballot(t, {row})"),
            3 => format!("shift_row<{by}, {banks}>(t, {row}, {other})"),
            4 => format!("shift_row<{by}, {banks}>(t, {row}, 0) + {other}"),
            _ => format!("butterfly<{}>(t, {row})", self.random.u32(1..32)),
        };
        self.define(Type::named("u64"), value);
    }
}
