//! Waits, and what they prove.

use rj_analysis::waits::{Counter, InFlight, Wait};
use rj_isa::Target::{self, *};

use crate::{assemble, effects_of};

#[test]
fn waits_survive_printing_and_assembling() {
    for target in Target::ALL {
        let counters = Counter::ALL.into_iter().filter(|counter| counter.exists_on(target));
        let wait =
            counters.fold(Wait::default(), |wait, counter| wait.and(counter, counter.limit(target) - 2));
        let instructions = assemble(target, wait.text(target).split("; "));
        assert_eq!(instructions.iter().map(Wait::of).fold(Wait::default(), Wait::merge), wait, "{target}");
    }
}

/// The wait that the first instruction still needs after all of them.
fn still_needed(target: Target, lines: &[&str]) -> String {
    let mut in_flight = InFlight::new(target);
    for (index, effects) in effects_of(target, lines.iter().copied()).iter().enumerate() {
        in_flight.wait(effects.wait, drop);
        if !effects.counts.is_empty() {
            in_flight.issue(effects.counts, index, drop);
        }
    }
    in_flight.wait_for(|&index| index == 0).text(target)
}

#[test]
fn only_later_operations_of_the_same_queue_weaken_a_wait() {
    let (load, store) = ("global_load_dword v0, v[2:3], off", "global_store_dword v[2:3], v1, off");
    let (lds, scalar, flat) =
        ("ds_read_b32 v0, v1", "s_load_dword s0, s[2:3], 0", "flat_load_dword v0, v[2:3]");
    assert_eq!(still_needed(Gfx942, &[load, store, load]), "s_waitcnt vmcnt(2)");
    assert_eq!(still_needed(Gfx1030, &[load, store, load]), "s_waitcnt vmcnt(1)");
    assert_eq!(still_needed(Gfx1030, &[store, load]), "s_waitcnt_vscnt null, 0x0");
    assert_eq!(still_needed(Gfx942, &[lds, scalar, lds]), "s_waitcnt lgkmcnt(1)");
    assert_eq!(still_needed(Gfx942, &[scalar, lds, "s_waitcnt lgkmcnt(1)"]), "s_waitcnt lgkmcnt(0)");
    assert_eq!(still_needed(Gfx942, &[flat, load, "s_waitcnt lgkmcnt(0)"]), "s_waitcnt vmcnt(0)");
    assert_eq!(still_needed(Gfx1201, &[flat, load, "s_wait_loadcnt_dscnt 0x200"]), "s_wait_loadcnt 0x1");
    assert_eq!(still_needed(Gfx1201, &[scalar, lds, "s_wait_dscnt 0"]), "s_wait_kmcnt 0x0");
}

#[test]
fn a_full_counter_proves_its_oldest_operation_finished() {
    assert_eq!(still_needed(Gfx942, &["ds_read_b32 v0, v1"; 15]), "s_waitcnt lgkmcnt(14)");
    assert_eq!(still_needed(Gfx942, &["ds_read_b32 v0, v1"; 16]), "");
}

#[test]
fn a_full_counter_also_proves_a_flat_load_finished() {
    let lines = |loads| [vec!["flat_load_dword v0, v[2:3]"; loads], vec!["s_waitcnt lgkmcnt(0)"]].concat();
    assert_eq!(still_needed(Gfx942, &lines(63)), "s_waitcnt vmcnt(0)");
    assert_eq!(still_needed(Gfx942, &lines(64)), "");
}
