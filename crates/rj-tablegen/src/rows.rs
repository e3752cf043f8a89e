//! Finds every opcode of a target and describes its form.

use std::iter;

use anyhow::{Context, Result, ensure};
use rj_isa::schema::{Layout, Spellings, Words, layouts, matches_any, parse_role};
use rj_isa::{Format, Target, WaveSize};

use crate::disassembler::{Disassembler, Llvm};
use crate::fields::{self, FoundField};
use crate::llvm_mc;
use crate::operands::{self, Found, INLINE_ONE};
use crate::overrides::Overrides;
use crate::probe::{LITERAL, Probe, union};
use crate::text::Text;

/// The operand codes of `m0` and `null`, in an order that depends on the target.
const M0_AND_NULL: [u32; 2] = [124, 125];

/// One opcode of one target, ready to be merged with others.
pub struct Row {
    pub layout: &'static Layout,
    pub name: String,
    pub opcode: u32,
    pub form: String,
}

/// What the disassembler tells about an opcode.
struct Draft {
    layout: &'static Layout,
    opcode: u32,
    /// The first wave size in which it decodes.
    wave: WaveSize,
    /// Its text with every operand present.
    text: Text,
    operands: Vec<Found>,
    fields: Vec<FoundField>,
    /// An instance with separate registers.
    words: Words,
    /// The wave sizes in which the assembler writes this encoding.
    assembles_in: Vec<WaveSize>,
    /// What the assembler wrote.
    assembled: Option<Words>,
    /// The assembler says that the target lacks it, whatever the disassembler does.
    is_disowned: bool,
    /// Instances that differ from the usual one in text, by a bit that no operand or field holds.
    unexplained: Vec<(Words, String)>,
}

struct Survey<'a> {
    target: Target,
    disassemblers: Vec<(WaveSize, Disassembler<'a>)>,
    spellings: Spellings,
    overrides: Overrides,
}

pub fn of_target(llvm: &Llvm, target: Target, spellings: &'static str) -> Result<Vec<Row>> {
    let disassemblers = llvm_mc::wave_sizes(target).map(|wave| Ok((wave, llvm.disassembler(target, wave)?)));
    let survey = Survey {
        target,
        disassemblers: disassemblers.collect::<Result<_>>()?,
        spellings: Spellings::parse(spellings, target),
        overrides: Overrides::read(),
    };
    let layouts: &[Layout] = layouts(target).leak();
    let mut drafts = Vec::new();
    for (index, layout) in layouts.iter().enumerate() {
        for opcode in 0..=layout.opcode.max() {
            // Formats take their identifying bits out of each other's opcodes.
            let blank = layout.blank(opcode);
            let is_taken =
                layouts[..index].iter().any(|other| other.format != layout.format && other.matches(&blank));
            if !is_taken && layout.opcode.get(&blank) == opcode {
                drafts
                    .extend(llvm_mc::wave_sizes(target).find_map(|wave| survey.draft(layout, opcode, wave)));
            }
        }
    }
    for wave in llvm_mc::wave_sizes(target) {
        survey.assemble(&mut drafts, wave, |draft| vec![draft.words])?;
        survey.assemble(&mut drafts, wave, alternatives)?;
    }
    ensure_nothing_is_missed(target, &drafts)?;
    let row = |draft: &Draft| {
        let form = survey
            .form(draft)
            .with_context(|| format!("{target} {}: {}", draft.layout.name, draft.text.whole))?;
        Ok(Row { layout: draft.layout, name: draft.text.name.clone(), opcode: draft.opcode, form })
    };
    drafts.iter().filter(|draft| draft.assembled.is_some() || !draft.is_disowned).map(row).collect()
}

/// Fails if the assembler writes a bit that the layouts leave out. The disassembler alone is no witness: it
/// prints the fields of related targets too.
fn ensure_nothing_is_missed(target: Target, drafts: &[Draft]) -> Result<()> {
    let doubts: Vec<_> = drafts
        .iter()
        .flat_map(|draft| draft.unexplained.iter().map(move |doubt| (draft.layout, doubt)))
        .collect();
    let lines: Vec<_> = doubts.iter().map(|(_, (_, text))| text.clone()).collect();
    for ((layout, (words, text)), outcome) in
        doubts.iter().zip(llvm_mc::assemble(target, target.default_wave_size(), &lines)?)
    {
        let is_real = outcome.is_ok_and(|listing| listing.words.starts_with(&words[..layout.words]));
        ensure!(!is_real, "{target}: [{}] in layouts.txt lacks something that `{text}` has", layout.name);
    }
    Ok(())
}

/// Instances to try when the assembler refuses the first: with a constant source, or with other sizes.
fn alternatives(draft: &Draft) -> Vec<Words> {
    let constants = draft.operands.iter().filter(|operand| operand.classes.starts_with("si"));
    let mut instances: Vec<_> =
        constants.map(|operand| operand.slot.bits.with(&draft.words, INLINE_ONE)).collect();
    for operand in draft.operands.iter().filter(|operand| operand.classes.contains(['m', 'n'])) {
        instances.extend(M0_AND_NULL.map(|code| operand.slot.bits.with(&draft.words, code)));
    }
    let mut selectors: Vec<_> = draft.operands.iter().map(|operand| &operand.slot.sized_by).collect();
    selectors.dedup();
    for selector in selectors.into_iter().filter(|selector| selector.width() > 0) {
        for start in iter::once(draft.words)
            .chain(draft.layout.tries.first().map(|bits| bits.applied_to(&draft.words)))
        {
            instances.extend((0..=selector.max().min(15)).map(|value| selector.with(&start, value)));
        }
    }
    instances
}

impl Survey<'_> {
    fn probe<'a>(&'a self, layout: &'static Layout, wave: WaveSize, name: Option<&'a str>) -> Probe<'a> {
        let (_, disassembler) =
            self.disassemblers.iter().find(|entry| entry.0 == wave).expect("a wave size of the target");
        Probe { disassembler, spellings: &self.spellings, overrides: &self.overrides, layout, name }
    }

    fn draft(&self, layout: &'static Layout, opcode: u32, wave: WaveSize) -> Option<Draft> {
        let (first, Text { name, .. }) = self.probe(layout, wave, None).first_instance(opcode)?;
        if !matches_any(layout.only, &name) || matches_any(layout.except, &name) {
            return None;
        }
        let probe = self.probe(layout, wave, Some(&name));
        let fullest = operands::fullest(&probe, first);
        let operands = operands::find(&probe, &fullest, &probe.text(&fullest)?);
        let first = operands::without_unused_sources(&probe, &operands, first);
        let (mut words, fullest) = (operands::spread(&operands, first), operands::spread(&operands, fullest));
        let mut fields = fields::find(&probe, &operands, &mut words, &fullest);
        // Only matrix instructions have fields that depend on the wave size.
        for other in
            llvm_mc::wave_sizes(self.target).filter(|other| *other != wave && layout.format == Format::Vop3p)
        {
            let probe = self.probe(layout, other, Some(&name));
            fields::merge(&mut fields, fields::find(&probe, &operands, &mut words.clone(), &fullest));
        }
        let unexplained = fields::unexplained(&probe, &operands, &fields, &fullest);
        let text = probe.text(&fullest)?;
        Some(Draft {
            layout,
            opcode,
            wave,
            text,
            operands,
            fields,
            words,
            assembles_in: Vec::new(),
            assembled: None,
            is_disowned: false,
            unexplained,
        })
    }

    /// Offers the assembler instances of each draft that it has not yet accepted in this wave size.
    fn assemble(
        &self,
        drafts: &mut [Draft],
        wave: WaveSize,
        instances: impl Fn(&Draft) -> Vec<Words>,
    ) -> Result<()> {
        let (mut owners, mut lines) = (Vec::new(), Vec::new());
        for (index, draft) in
            drafts.iter().enumerate().filter(|(_, draft)| !draft.assembles_in.contains(&wave))
        {
            let probe = self.probe(draft.layout, wave, Some(&draft.text.name));
            for words in instances(draft) {
                if let Some(text) = probe.text_with_literal(&words, LITERAL & 0xffff) {
                    owners.push((index, words, text.dwords));
                    lines.push(text.whole);
                }
            }
        }
        for ((index, words, dwords), outcome) in
            owners.into_iter().zip(llvm_mc::assemble(self.target, wave, &lines)?)
        {
            drafts[index].is_disowned |=
                outcome.as_ref().is_err_and(|complaint| complaint.contains("not supported"));
            let Ok(listing) = outcome else { continue };
            let (earlier, [draft, ..]) = drafts.split_at_mut(index) else { continue };
            let layout = draft.layout;
            let own = |word| listing.words.get(word).filter(|_| word < layout.words).copied().unwrap_or(0);
            let assembled: Words = std::array::from_fn(own);
            let holds = |draft: &Draft| {
                draft.layout.opcode.get(&assembled) == draft.opcode && draft.layout.matches(&assembled)
            };
            let mut rivals = earlier
                .iter()
                .filter(|other| other.opcode == draft.opcode && other.layout.is_second == layout.is_second);
            let is_same = listing.words.len() == dwords && holds(draft) && !rivals.any(holds);
            if is_same && !draft.assembles_in.contains(&wave) {
                draft.assembles_in.push(wave);
                if draft.assembled.is_none() {
                    (draft.assembled, draft.words) =
                        (Some(assembled), operands::spread(&draft.operands, words));
                }
            }
        }
        Ok(())
    }

    fn form(&self, draft: &Draft) -> Result<String> {
        let (layout, name) = (draft.layout, draft.text.name.as_str());
        let waves = if draft.assembles_in.is_empty() { vec![draft.wave] } else { draft.assembles_in.clone() };
        let mut words: Vec<String> =
            Some(draft.text.suffix).iter().filter(|s| !s.is_empty()).map(|s| s.to_string()).collect();
        let field_word = |field: &FoundField| format!("{}{}", field.layout.name, field.detail);
        let has_operands = !draft.operands.is_empty();
        for position in 0..draft.text.items.len() {
            let head = draft.text.head(position).unwrap_or_default();
            if let Some(operand) = draft.operands.iter().find(|operand| operand.position == position) {
                words.push(self.operand(draft, operand, &waves)?);
            } else if let Some(field) = draft.fields.iter().find(|field| field.position == Some(position)) {
                words.push(field_word(field));
            } else if ["off", "null"].contains(&head) {
                words.push(format!("\"{head}\""));
            } else {
                let only_modifiers = !has_operands && !draft.fields.is_empty() && draft.text.items.len() == 1;
                ensure!(only_modifiers, "nothing in the layout explains `{head}`");
            }
        }
        words.extend(draft.fields.iter().filter(|field| field.position.is_none()).map(field_word));
        words.extend(self.overrides.additions(name, layout.name).map(str::to_owned));

        let occupied = draft.operands.iter().map(Found::footprint).fold([0; 5], union);
        let (usual, blank) = (draft.assembled.unwrap_or(draft.words), layout.blank(draft.opcode));
        let differs =
            |bit: &usize| ((usual[bit / 32] ^ blank[bit / 32]) & !occupied[bit / 32]) >> (bit % 32) & 1 == 1;
        let flipped: Vec<_> = (0..32 * layout.words).filter(differs).map(|bit| bit.to_string()).collect();
        if !flipped.is_empty() {
            words.push(format!("^{}", flipped.join(",")));
        }
        match draft.assembles_in[..] {
            [] => words.push("alias".to_owned()),
            [wave] if self.disassemblers.len() > 1 => words.push(format!("wave{}", wave.lanes())),
            _ => {}
        }
        Ok(words.join(" "))
    }

    fn operand(&self, draft: &Draft, operand: &Found, waves: &[WaveSize]) -> Result<String> {
        let (name, slot) = (draft.text.name.as_str(), operand.slot.name.as_str());
        let role = match (slot, operand.position) {
            ("vcc", 0) => "dst",
            ("vcc", 1) => "carry",
            ("vcc", _) => "src2",
            _ => self.overrides.role(name, slot).unwrap_or(slot),
        };
        ensure!(parse_role(role).is_some(), "overrides.txt must give `{slot}` a role");

        let heeded =
            draft.fields.iter().map(|field| field.layout.bits.footprint(field.mask)).fold([0; 5], union);
        let sizes_in = |wave: &WaveSize| {
            let probe = self.probe(draft.layout, *wave, Some(name));
            operands::sizes(&probe, operand, &draft.words, heeded, draft.text.items.len())
        };
        let mut sizes: Vec<_> = waves.iter().map(sizes_in).collect();
        sizes.dedup();

        let mut word = if role == slot { role.to_owned() } else { format!("{role}@{slot}") };
        word = format!("{word}:{}", operand.classes);
        if sizes != ["1"] {
            word = format!("{word}*{}", sizes.join("/"));
        }
        word.extend(operand.number_type.iter().flat_map(|name| [".", name]));
        Ok(word)
    }
}
