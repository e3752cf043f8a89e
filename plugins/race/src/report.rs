//! Words a race: AMD's lines and trace, both accesses, and what was missing between them.

use rj_plugin::{Counter, Instruction, MemoryEvent, Register, Space, Stored, Wait};
use rj_report::{Finding, Key};

use crate::shadow::{Footprint, Meetings, Met};
use crate::stamp::{Class, Kind, SEVERAL, Stamp};
use crate::waits::{Clash, Suspect};
use crate::workgroup::Turn;

/// A trace shows this many instructions at each end of a longer span.
const ENDS: usize = 16;

/// What the first lines of a report say of the later access.
struct Subject {
    /// `VGPR`, `SGPR`, `TTMP`, `LDS` or `GLOBAL`.
    storage: &'static str,
    /// Such as `VGPR v3`.
    name: String,
    number: u64,
    writes: bool,
    lane: Option<u32>,
    /// The instruction's place in its block.
    index: usize,
}

fn register_name(register: Register, user: &Instruction) -> (&'static str, String, u16) {
    let is_split = user.accum_offset != 0 && user.accum_offset < user.vector_registers;
    match (register.vector(), register) {
        (Some(number), _) if is_split && number >= user.accum_offset => {
            ("VGPR", format!("a{}", number - user.accum_offset), number)
        }
        (Some(number), _) => ("VGPR", format!("v{number}"), number),
        (_, Register::VCC_LO) => ("SGPR", "vcc_lo".into(), register.0),
        (_, Register::VCC_HI) => ("SGPR", "vcc_hi".into(), register.0),
        _ if (Register::TTMP0..Register::M0).contains(&register) => {
            let number = register.0 - Register::TTMP0.0;
            ("TTMP", format!("ttmp{number}"), number)
        }
        _ => ("SGPR", format!("s{}", register.0), register.0),
    }
}

/// As it is written for the target of `like`.
fn wait_text(Wait { counter, most }: Wait, like: &Instruction) -> String {
    let (old, new) = match counter {
        Counter::LOAD => ("vmcnt", "loadcnt"),
        Counter::DS => ("lgkmcnt", "dscnt"),
        Counter::STORE => ("vscnt", "storecnt"),
        Counter::SAMPLE => ("vmcnt", "samplecnt"),
        Counter::BVH => ("vmcnt", "bvhcnt"),
        Counter::KM => ("lgkmcnt", "kmcnt"),
        Counter::ASYNC => ("asynccnt", "asynccnt"),
        Counter::TENSOR => ("tensorcnt", "tensorcnt"),
        _ => ("expcnt", "expcnt"),
    };
    match () {
        _ if like.target.as_str().starts_with("gfx12") => format!("s_wait_{new} {most}"),
        _ if counter == Counter::STORE => format!("s_waitcnt_vscnt null, {most}"),
        _ => format!("s_waitcnt {old}({most})"),
    }
}

impl Turn<'_> {
    #[cold]
    pub fn report_register(&self, suspect: &Suspect) {
        let wave = &self.group.waves[self.wave];
        let (load, user) = (suspect.load, wave.place().block.instructions[suspect.index]);
        let runs = wave.history.before(suspect.index).filter(|(it, _)| it.id == load.id).take(suspect.times);
        // A load that is too old to be in the history is taken to have had every lane.
        let loaded_under = runs.map(|(_, exec)| exec).reduce(|a, b| a | b).unwrap_or(u64::MAX);
        let lanes = |clash: &Clash| {
            clash.loaded.lanes_under(loaded_under) & clash.used.lanes_under(wave.history.exec())
        };
        let Some(clash) = suspect.clashes.iter().find(|clash| lanes(clash) != 0) else { return };
        self.race.reporter.report(Key::pair("register-race", load, user), 1, || {
            let register = clash.used.register;
            let (storage, name, number) = register_name(register, user);
            let lane = register.vector().map(|_| lanes(clash).trailing_zeros());
            let (name, number, index) = (format!("{storage} {name}"), number.into(), suspect.index);
            let subject = Subject { storage, name, number, writes: clash.writes, lane, index };
            let waits: Vec<_> = suspect.missing.iter().map(|&wait| wait_text(wait, load)).collect();
            self.finding(&subject, load, None)
                .site(format!("load by wave {}", self.wave), load)
                .site(self.label(if clash.writes { "write" } else { "read" }, lane), user)
                .note("missing", format!("a wait for the load: {}", waits.join(", ")))
        });
    }

    /// Counts one occurrence for each instruction that the access races with.
    pub fn report_memory(&self, stamp: &Stamp, event: Stored<MemoryEvent>, met: &mut Meetings) {
        let (reporter, later) = (&self.race.reporter, event.header.instruction);
        let kind = if event.space == Space::LDS { "lds-race" } else { "global-race" };
        for (meetings, is_race) in [(&mut met.races, true), (&mut met.harmless, false)] {
            meetings.sort_by_key(|met| met.stamp.site);
            meetings.dedup_by_key(|met| met.stamp.site);
            for met in meetings {
                let Some(earlier) = self.race.host.instruction(met.stamp.site) else { continue };
                let key = Key::pair(kind, earlier, later);
                match is_race {
                    true => reporter.report(key, 1, || self.describe(stamp, event, met, earlier)),
                    false => reporter.harmless(key, 1),
                }
            }
        }
    }

    #[cold]
    fn describe(
        &self,
        stamp: &Stamp,
        event: Stored<MemoryEvent>,
        met: &Met,
        earlier: &'static Instruction,
    ) -> Finding {
        let (address, index) = (met.address(), event.header.index as usize);
        let (storage, name) = match event.space {
            Space::LDS => ("LDS", format!("LDS byte {address}")),
            _ => ("GLOBAL", format!("global byte {address:#x}")),
        };
        let lane = Some(Footprint::of(event).lane_at(address));
        let subject =
            Subject { storage, name, number: address, writes: stamp.kind.has(Kind::WRITES), lane, index };
        self.finding(&subject, earlier, (!met.stamp.shares_wave(stamp)).then_some(met.stamp.wave))
            .site(format!("{} by {}", met.stamp.kind.name(), self.author(&met.stamp, stamp)), earlier)
            .site(self.label(stamp.kind.name(), lane), event.header.instruction)
            .note("missing", self.missing(&met.stamp, earlier, stamp))
    }

    fn label(&self, action: &str, lane: Option<u32>) -> String {
        format!(
            "{action} by wave {}{}",
            self.wave,
            lane.map(|lane| format!(", lane {lane}")).unwrap_or_default()
        )
    }

    fn author(&self, earlier: &Stamp, later: &Stamp) -> String {
        let wave = earlier.wave;
        if earlier.shares_workgroup(later) {
            return format!("wave {wave}");
        }
        let Some(run) = self.race.runs.find(earlier.work) else {
            return "an earlier dispatch on another queue".into();
        };
        let [x, y, z] = run.position_of(earlier.workgroup);
        let who = match earlier.workgroup {
            SEVERAL => "a workgroup that has ended".into(),
            _ => format!("workgroup ({x}, {y}, {z}), wave {wave}"),
        };
        if earlier.work == later.work { who } else { format!("dispatch {}, {who}", run.id) }
    }

    fn missing(&self, earlier: &Stamp, instruction: &Instruction, later: &Stamp) -> String {
        let (waves, own) = (&self.group.waves, &self.group.waves[self.wave].passage);
        let wait = || {
            let covers = |counter| (counter == Counter::DS) == (earlier.class == Class::Lds);
            let used = instruction.counters.iter().find(|used| covers(used.counter));
            used.map(|used| wait_text(Wait { counter: used.counter, most: 0 }, instruction))
                .unwrap_or_default()
        };
        let what = if earlier.class.is_copy() { "copy" } else { earlier.kind.name() };
        if earlier.shares_wave(later) {
            return format!("a wait for the copy, such as {}", wait());
        } else if earlier.shares_workgroup(later) {
            return match waves[usize::from(earlier.wave)].passage.issued_before(own).covers(earlier) {
                true => format!("a wait for the {what} before the barrier between them, such as {}", wait()),
                false => "a barrier between them".into(),
            };
        }
        let known = self.group.barriers.known(own);
        let [heard, acquired] = [&known.heard, &known.acquired]
            .map(|foreign| foreign.waves(earlier.work, earlier.workgroup).is_some());
        let fences = match () {
            _ if earlier.kind.has(Kind::ATOMIC) && later.kind.has(Kind::ATOMIC) => {
                return "device scope on both atomics".into();
            }
            _ if known.heard.covers(earlier) => "an acquire fence after",
            _ if acquired => "a release fence before",
            _ if heard => "a release fence before, and an acquire fence after,",
            _ if earlier.work != later.work => {
                return "an order between the dispatches: one stream, an event or a synchronisation".into();
            }
            _ => return "an order between the workgroups: a second dispatch, or fences and an atomic".into(),
        };
        format!("{fences} the atomic that links the workgroups, at device scope")
    }

    fn finding(&self, subject: &Subject, earlier: &'static Instruction, other_wave: Option<u8>) -> Finding {
        let (run, wave) = (self.run, self.wave);
        let [x, y, z] = run.position_of(self.group.number);
        let lane = subject.lane.map(|lane| format!(", lane {lane}")).unwrap_or_default();
        let message = format!("Race on {} [workgroup ({x}, {y}, {z}), wave {wave}{lane}]", subject.name);
        let finding = Finding::new(run.id, run.name, run.symbol, message)
            .field("type", subject.storage)
            .field("access", if subject.writes { "write" } else { "read" })
            .field("reg", subject.number)
            .field("wave", wave)
            .field("lane", subject.lane.unwrap_or(0))
            .field("wg", format!("{x},{y},{z}"))
            .field("conflict", "unknown");
        Finding { trace: self.trace(subject, earlier, other_wave), ..finding }
    }

    /// The wave's own path from where it last ran the earlier instruction.
    fn trace(&self, subject: &Subject, earlier: &Instruction, other_wave: Option<u8>) -> Vec<String> {
        let wave = &self.group.waves[self.wave];
        let line = |mark: &str, it: &Instruction| format!("  {mark:3}  {:#x}  {}", it.pc, it.text);
        let between = wave.history.since(earlier, subject.index);
        let earlier_wave = other_wave.map_or(self.wave, usize::from);
        let remark = if between.is_none() && other_wave.is_none() { " (before trace window)" } else { "" };
        let mut lines = vec![format!("{}  ; <-- wave {earlier_wave}{remark}", line("==>", earlier))];
        let mut between: Vec<_> = between.iter().flatten().map(|it| line("", it)).collect();
        if between.len() > 2 * ENDS {
            let elided = format!("       ... {} instructions elided ...", between.len() - 2 * ENDS);
            between.splice(ENDS..between.len() - ENDS, [elided]);
        }
        lines.extend(between);
        let lane = subject.lane.map(|lane| format!(" lane {lane}")).unwrap_or_default();
        let later = wave.place().block.instructions[subject.index];
        lines.push(format!("{}  ; <-- wave {}{lane}", line("==>", later), self.wave));
        lines
    }
}
