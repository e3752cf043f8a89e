//! Relays branches that cannot reach their targets through islands of `s_branch`, which need no register.

use rj_analysis::effects::Flow;
use rustc_hash::FxHashMap;

use super::{Code, Item, Label, Link, Stream};
use crate::assembler::Assembler;
use crate::{Refusal, Result};

/// Half of what a branch reaches, which leaves room for the islands and for hazards' remedies.
const REACH: usize = 64 << 10;
const SPACING: usize = REACH / 4;
/// An island would hide an address computation from whoever follows it.
const CLEARANCE: usize = 256;

struct Island {
    position: usize,
    offset: usize,
    origin: u32,
    /// Each relay's own label, and where it leads.
    relays: Vec<(Label, Label)>,
}

pub(super) fn add(stream: &mut Stream, assembler: &mut Assembler) -> Result<()> {
    let offsets = stream.offsets();
    if offsets.last().is_none_or(|&size| size <= REACH) {
        return Ok(());
    }
    let labels = stream.label_offsets(&offsets);
    let is_far = |(item, &from): (&Item, &usize)| matches!(item, Item::Code(Code { link: Link::Branch(to), .. }) if labels[to.0 as usize].abs_diff(from) > REACH);
    if !stream.items.iter().zip(&offsets).any(is_far) {
        return Ok(());
    }
    let mut islands = choose_places(stream, &offsets);
    let mut relays = FxHashMap::default();
    for (position, &from) in offsets.iter().enumerate().take(stream.items.len()) {
        let Item::Code(code) = &stream.items[position] else { continue };
        let Link::Branch(target) = code.link else { continue };
        let (mut at, to) = (from, labels[target.0 as usize]);
        let mut route = Vec::new();
        while at.abs_diff(to) > REACH {
            let island = match at < to {
                true => islands.partition_point(|island| island.offset <= at + REACH).wrapping_sub(1),
                false => islands.partition_point(|island| island.offset < at - REACH),
            };
            if islands.get(island).is_none_or(|island| island.offset.abs_diff(to) >= at.abs_diff(to)) {
                return Err(Refusal::BranchRange);
            }
            route.push(island);
            at = islands[island].offset;
        }
        let first = route.into_iter().rfold(target, |next, island| {
            *relays.entry((island, target)).or_insert_with(|| {
                let label = stream.label();
                islands[island].relays.push((label, next));
                label
            })
        });
        if let Item::Code(code) = &mut stream.items[position] {
            code.link = Link::Branch(first);
        }
    }
    let jump = assembler.jump()?;
    let mut insertions = Vec::new();
    for island in islands.into_iter().filter(|island| !island.relays.is_empty()) {
        let jump = |label| Item::added(jump.clone(), Link::Branch(label), island.origin);
        let beyond = stream.label();
        let relays = island.relays.iter().flat_map(|&(label, next)| [Item::Label(label), jump(next)]);
        let items = [jump(beyond)].into_iter().chain(relays).chain([Item::Label(beyond)]);
        insertions.extend(items.map(|item| (island.position, item)));
    }
    stream.insert(insertions);
    Ok(())
}

fn choose_places(stream: &Stream, offsets: &[usize]) -> Vec<Island> {
    let mut islands = Vec::new();
    let (mut last, mut clear, mut is_in_subroutine) = (0, 0, false);
    for (position, item) in stream.items.iter().enumerate() {
        is_in_subroutine |= matches!(item, Item::Label(label) if stream.subroutines.contains(label));
        let (Item::Code(code), offset) = (item, offsets[position]) else { continue };
        if is_in_subroutine {
            is_in_subroutine = code.op.flow == Flow::Next;
        } else if offset >= last + SPACING && (offset >= clear || offset >= last + 2 * SPACING) {
            islands.push(Island { position, offset, origin: code.origin, relays: Vec::new() });
            last = offset;
        }
        if matches!(code.link, Link::Low(super::Aim::Label(..))) {
            clear = offset + CLEARANCE;
        }
    }
    islands
}
