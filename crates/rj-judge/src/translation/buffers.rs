//! With any buffer descriptor, a translated access does what the original does, or traps and says why.

use fastrand::Rng;
use rj_code::Untranslatable;
use rj_exec::FaultKind;
use rj_isa::Location::{Sgpr, Vgpr};
use rj_isa::{Builder, Field, Instruction, Opcode, Role};
use rj_lane::buffer::Layout;

use super::container::Container;
use super::harness::Room;
use super::twins::Twins;
use super::{Pair, pairs};

/// From each layout to each other that can run its waves.
const USUAL_PAIRS: &str = "gfx942:gfx1030 gfx942:gfx1201 gfx1030:gfx90a gfx1030:gfx1100 gfx1030:gfx1250 \
    gfx1201:gfx942 gfx1201:gfx1010 gfx1201:gfx1250 gfx1250:gfx950 gfx1250:gfx1030 gfx1250:gfx1201";
const ROOM: Room = Room { vgprs: 4, sgprs: 8 };
const LAUNCHES: usize = 60;

fn load_pair(pair: Pair, is_indexed: bool) -> Instruction {
    let names = ["buffer_load_b64", "buffer_load_dwordx2"];
    let name = names.into_iter().find(|name| Opcode::named(pair.guest, name).next().is_some()).unwrap();
    let operands = [
        (Role::Dst, Vgpr(0)),
        (Role::Address, Vgpr(2)),
        (Role::Resource, Sgpr(0)),
        (Role::ScalarOffset, Sgpr(4)),
    ];
    let builder = Builder::new(pair.guest, pair.wave, name).field(Field::Offset, 4).field(Field::Offen, 1);
    let builder = builder.field(Field::Idxen, is_indexed.into());
    operands
        .into_iter()
        .fold(builder, |builder, (role, location)| builder.operand(role, location))
        .build()
        .unwrap()
}

fn descriptor(random: &mut Rng, layout: Layout, base: u64) -> [u32; 4] {
    let mut pick = |choices: &[u64]| choices[random.usize(..choices.len())];
    let (stride, records) = (pick(&[0, 0, 8, 16, 64]), pick(&[0, 5, 42, 300, u32::MAX.into()]));
    let [low, high] = match layout {
        Layout::Wide => {
            let records = records | pick(&[0, 0, 1]) << 40;
            [base | records << 57, records >> 7 | stride << 44]
        }
        _ => {
            let check = if layout == Layout::Gfx9 { 0 } else { pick(&[0, 1, 2, 3, 3]) };
            let (swizzle, adds_lane) = (pick(&[0, 0, 0, 0, 1, 2, 3]), pick(&[0, 0, 0, 1]));
            [
                base | stride << 48 | swizzle << 62,
                records | pick(&[0, 1]) << 53 | adds_lane << 55 | check << 60,
            ]
        }
    };
    [low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32]
}

/// Gives how many launches agree, and how many trap.
fn compare(pair: Pair, container: &Container, is_indexed: bool) -> [usize; 2] {
    let roles = [Role::Resource, Role::ScalarOffset, Role::Address];
    let mut twins = Twins::new(pair, container, ROOM, &load_pair(pair, is_indexed), &roles);
    let (mut random, mut counts) = (Rng::with_seed(pair.guest as u64), [0; 2]);
    for _ in 0..LAUNCHES {
        // With an offset of nearly 4 GiB, such a buffer still reaches the memory.
        let (is_far, is_near) = (random.u32(..6) == 0, random.bool());
        let words =
            descriptor(&mut random, Layout::of(pair.guest), twins.addresses[2] - (u64::from(is_far) << 32));
        let scalar_offset = if is_far { 64 } else { 8 * random.u32(..2) };
        let mut rows = Vec::from_iter(words.into_iter().chain([scalar_offset]).flat_map(|word| [word; 64]));
        rows.extend((0..64 * u32::from(is_indexed)).map(|_| random.u32(..8)));
        let offsets = if is_far {
            0u32.wrapping_sub(64) / 4..u32::MAX / 4 - 3
        } else {
            0..if is_near { 2 } else { 24 }
        };
        rows.extend((0..64).map(|_| 4 * random.u32(offsets.clone())));
        let [expected, actual] = twins.run(&rows);
        match (expected, actual) {
            (Err(_), _) => {}
            (_, Err(FaultKind::Trap { id })) if Untranslatable::of_trap(id).is_some() => counts[1] += 1,
            (expected, actual) => {
                assert!(
                    expected == actual,
                    "{pair}: {words:08x?}, indexed: {is_indexed}, {:?}",
                    actual.err()
                );
                counts[0] += 1;
            }
        }
    }
    counts
}

#[test]
fn a_buffer_access_agrees_or_traps_whatever_its_descriptor() {
    for pair in pairs(USUAL_PAIRS) {
        let container = Container::new(pair.guest);
        for is_indexed in [false, true] {
            let [agreed, trapped] = compare(pair, &container, is_indexed);
            println!("{pair}, indexed: {is_indexed}: {agreed} agree, and {trapped} trap");
            let is_exact = matches!(
                [pair.guest, pair.host].map(Layout::of),
                [Layout::Gfx9, _] | [Layout::Gfx10, Layout::Gfx11]
            );
            assert!(agreed >= LAUNCHES / 10 && (trapped == 0 || !is_exact));
        }
    }
}
