//! What a group of opcodes has in common: a layout, and the slots and fields of it that they use.

use rustc_hash::FxHashMap;

use super::{FieldLayout, Layout, Slot, Style, Words, number};
use crate::{Role, Special, WaveSize};

#[derive(Debug)]
pub struct Form {
    pub layout: &'static Layout,
    /// What LLVM appends to the mnemonic.
    pub suffix: &'static str,
    pub operands: Vec<OperandUse>,
    pub fields: Vec<FieldUse>,
    /// What is printed between commas, in order.
    pub items: Vec<Item>,
    /// The bits in which the assembler's output differs from the layout's defaults.
    pub flipped: Words,
    pub returns: Option<Returns>,
    /// The only wave size in which the opcodes exist.
    pub wave: Option<WaveSize>,
    /// LLVM's assembler never chooses this encoding.
    pub is_alias: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Item {
    Operand(usize),
    Field(usize),
    Text(&'static str),
}

/// How much of its data operand a returning atomic overwrites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    All,
    Half,
}

#[derive(Debug)]
pub struct OperandUse {
    pub role: Role,
    pub slot: &'static Slot,
    pub classes: Classes,
    pub sizes: Sizes,
    pub number_type: NumberType,
}

/// What an operand can be, written with the letters `v`, `h`, `a`, `s`, `i` and `l`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Classes {
    pub vgpr: bool,
    /// VGPRs are named by halves.
    pub half: bool,
    pub agpr: bool,
    pub scalar: bool,
    pub inline: bool,
    pub literal: bool,
    /// `m` and `n` stand for `s` where the assembler takes only `m0` or only `null`.
    pub usual: Option<Special>,
}

/// An operand's dwords in wave32 and in wave64, for each value of the slot's `sized_by` or for all at once.
#[derive(Debug)]
pub struct Sizes([&'static [u8]; 2]);

/// How constants are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum NumberType {
    B32,
    I16,
    F16,
    Bf16,
    PkF16,
    PkBf16,
    I64,
    F64,
}

#[derive(Debug)]
pub struct FieldUse {
    pub layout: &'static FieldLayout,
    /// The bits of the value that the opcodes use.
    pub mask: u32,
    /// For a list, the bit behind each entry, or `-` and `+` for an entry that is always 0 or 1.
    pub entries: &'static str,
    /// For a list, it is left out when all ones, not when all zeros.
    pub defaults_to_ones: bool,
}

impl Sizes {
    /// The operand is absent, and `off` is printed.
    pub const OFF: u8 = b'0';
    /// The operand is absent, and nothing is printed.
    pub const OMITTED: u8 = b'-';
    pub const ILLEGAL: u8 = b'!';

    /// The character for the size that applies: one of the constants above, or a base-36 digit.
    #[inline]
    pub(crate) fn symbol(&self, slot: &Slot, wave: WaveSize, words: &Words) -> u8 {
        match self.0[wave as usize] {
            [only] => *only,
            table => table[slot.sized_by.get(words) as usize],
        }
    }
}

/// Parses the name of a role, which is also the name of its usual slot.
pub fn parse_role(name: &str) -> Option<Role> {
    Some(match name {
        "dst" => Role::Dst,
        "carry" => Role::CarryOut,
        "src0" => Role::Src0,
        "src1" => Role::Src1,
        "src2" => Role::Src2,
        "src3" => Role::Src3,
        "scale0" => Role::Scale0,
        "scale1" => Role::Scale1,
        "address" => Role::Address,
        "lds_address" => Role::LdsAddress,
        "base" => Role::Base,
        "soffset" => Role::ScalarOffset,
        "data0" => Role::Data0,
        "data1" => Role::Data1,
        "resource" => Role::Resource,
        "sampler" => Role::Sampler,
        _ => Role::ExtraAddress(name.strip_prefix("address")?.parse().ok()?),
    })
}

/// Named size tables.
pub type SizeTables = FxHashMap<&'static str, &'static str>;

impl Form {
    pub(crate) fn parse(layout: &'static Layout, text: &'static str, tables: &SizeTables) -> Self {
        let mut form = Self {
            layout,
            suffix: "",
            operands: Vec::new(),
            fields: Vec::new(),
            items: Vec::new(),
            flipped: [0; 5],
            returns: None,
            wave: None,
            is_alias: false,
        };
        for word in text.split_ascii_whitespace() {
            match word {
                "returns" => form.returns = form.returns.or(Some(Returns::All)),
                "returns_half" => form.returns = Some(Returns::Half),
                "wave32" => form.wave = Some(WaveSize::Wave32),
                "wave64" => form.wave = Some(WaveSize::Wave64),
                "alias" => form.is_alias = true,
                _ if word.starts_with('_') => form.suffix = word,
                _ if word.starts_with('"') => form.items.push(Item::Text(word.trim_matches('"'))),
                _ if word.starts_with('^') => {
                    for bit in word[1..].split(',').map(number) {
                        form.flipped[bit as usize / 32] |= 1 << (bit % 32);
                    }
                }
                _ if word.starts_with('(') => {
                    form.operands.push(OperandUse::parse(layout, word.trim_matches(['(', ')']), tables));
                }
                _ if word.contains(':') => {
                    form.items.push(Item::Operand(form.operands.len()));
                    form.operands.push(OperandUse::parse(layout, word, tables));
                }
                _ => {
                    let field = FieldUse::parse(layout, word);
                    if field.layout.is_operand {
                        form.items.push(Item::Field(form.fields.len()));
                    }
                    form.fields.push(field);
                }
            }
        }
        form
    }

    /// An instruction with this opcode and every default, as the assembler would write it.
    pub(crate) fn blank(&self, opcode: u32) -> Words {
        let blank = self.layout.blank(opcode);
        std::array::from_fn(|word| blank[word] ^ self.flipped[word])
    }
}

impl OperandUse {
    /// Reads `role[@slot]:classes[*sizes][.type]`.
    fn parse(layout: &'static Layout, text: &'static str, tables: &SizeTables) -> Self {
        let (names, rest) = text.split_once(':').expect("an operand has classes");
        let (role, slot) = names.split_once('@').unwrap_or((names, names));
        let (rest, number_type) = rest.split_once('.').unwrap_or((rest, "b32"));
        let (letters, sizes) = rest.split_once('*').unwrap_or((rest, "1"));
        let sizes = if sizes.starts_with('$') { tables[sizes] } else { sizes };
        let (wave32, wave64) = sizes.split_once('/').unwrap_or((sizes, sizes));
        Self {
            role: parse_role(role).unwrap_or_else(|| panic!("instruction tables: `{role}` is not a role")),
            slot: layout
                .slots
                .iter()
                .find(|candidate| candidate.name == slot)
                .expect("the layout has the slot"),
            classes: Classes {
                vgpr: letters.contains(['v', 'h']),
                half: letters.contains('h'),
                agpr: letters.contains('a'),
                scalar: letters.contains(['s', 'm', 'n']),
                usual: [('m', Special::M0), ('n', Special::Null)]
                    .iter()
                    .find(|usual| letters.contains(usual.0))
                    .map(|usual| usual.1),
                inline: letters.contains('i'),
                literal: letters.contains('l'),
            },
            sizes: Sizes([wave32.as_bytes(), wave64.as_bytes()]),
            number_type: number_type.parse().expect("a number type"),
        }
    }
}

impl FieldUse {
    /// Reads `name[=bits]`, where each bit is a base-36 digit. A list ends in `~` if it defaults to ones.
    pub fn parse(layout: &'static Layout, text: &'static str) -> Self {
        let (name, digits) = text.split_once('=').unwrap_or((text, ""));
        let layout = layout.fields.iter().find(|field| field.name == name).expect("the layout has the field");
        let bits = digits.chars().filter_map(|digit| digit.to_digit(36));
        Self {
            layout,
            mask: if text == name { layout.bits.max() } else { bits.map(|bit| 1 << bit).sum() },
            entries: if layout.style == Style::List { digits.trim_end_matches('~') } else { "" },
            defaults_to_ones: digits.ends_with('~'),
        }
    }
}
