//! What a workgroup's waves learn from each other at its barriers.

use super::{Knowledge, Marks};

/// Where one wave stands among the barriers.
#[derive(Default)]
pub struct Passage {
    /// How many workgroup barriers it has passed.
    generation: u32,
    /// All that it knows, if that is more than those barriers told it.
    own: Option<Box<Knowledge>>,
    /// It has learnt something since it last arrived.
    has_news: bool,
    /// What it had issued at its last two arrivals.
    issued: [Marks; 2],
}

impl Passage {
    /// What it knows beyond the barriers.
    pub fn own(&self) -> Option<&Knowledge> {
        self.own.as_deref()
    }

    /// What it had issued when it came to the last barrier that `other` has passed.
    pub fn issued_before(&self, other: &Self) -> &Marks {
        &self.issued[other.generation as usize % 2]
    }
}

#[derive(Default)]
struct Named {
    gathered: Knowledge,
    passed: Knowledge,
}

#[derive(Default)]
pub struct Barriers {
    /// How often the workgroup's barrier has completed.
    generation: u32,
    gathered: Knowledge,
    /// As of the last two completions. A wave that has signalled and not yet waited is one behind.
    passed: [Knowledge; 2],
    named: Vec<Named>,
}

impl Barriers {
    pub fn reset(&mut self, waves: usize) {
        self.generation = 0;
        self.gathered.reset(waves);
        self.passed[0].reset(waves);
        self.named.clear();
    }

    #[inline(always)]
    pub fn known<'a>(&'a self, wave: &'a Passage) -> &'a Knowledge {
        wave.own().unwrap_or(&self.passed[wave.generation as usize % 2])
    }

    /// The wave's knowledge, for it to add to.
    pub fn learning<'a>(&self, wave: &'a mut Passage) -> &'a mut Knowledge {
        wave.has_news = true;
        wave.own.get_or_insert_with(|| Box::new(self.passed[wave.generation as usize % 2].clone()))
    }

    pub fn latest(&self) -> &Knowledge {
        &self.passed[self.generation as usize % 2]
    }

    pub fn is_past_latest(&self, wave: &Passage) -> bool {
        wave.generation == self.generation
    }

    #[inline]
    pub fn arrive(&mut self, index: usize, wave: &mut Passage, offered: &Marks, issued: &Marks) {
        self.gathered.waves[index].join(offered);
        if let Some(own) = &wave.own {
            self.gathered.join(own);
        }
        wave.has_news = false;
        wave.issued[(self.generation as usize + 1) % 2] = *issued;
    }

    #[inline]
    pub fn complete(&mut self) {
        self.generation = self.generation.wrapping_add(1);
        self.passed[self.generation as usize % 2].set(&self.gathered);
    }

    #[inline]
    pub fn depart(&self, wave: &mut Passage) {
        let has_passed_one = std::mem::replace(&mut wave.generation, self.generation) != self.generation;
        match &mut wave.own {
            Some(own) if wave.has_news || !has_passed_one => own.join(self.latest()),
            own => *own = None,
        }
    }

    pub fn arrive_named(&mut self, id: usize, index: usize, wave: &Passage, offered: &Marks) {
        let mut known = self.known(wave).clone();
        known.waves[index].join(offered);
        self.named.resize_with(self.named.len().max(id + 1), Named::default);
        known.join(&self.named[id].gathered);
        self.named[id].gathered = known;
    }

    pub fn complete_named(&mut self, id: usize) {
        if let Some(Named { gathered, passed }) = self.named.get_mut(id) {
            passed.set(gathered);
        }
    }

    pub fn depart_named(&self, id: usize, wave: &mut Passage) {
        if let Some(named) = self.named.get(id) {
            self.learning(wave).join(&named.passed);
        }
    }
}
