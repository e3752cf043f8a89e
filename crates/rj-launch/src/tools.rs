//! Loads code objects through instrumentation, as the HSA tools library does under a runtime.

use rj_dbi::{Instrumenter, Patched, Rewriter, Verdict, bind_data};

use crate::{LoadedKernel, Result, Session};

pub struct Tools {
    instrumenter: Instrumenter,
    /// Each with the address of its data.
    loaded: Vec<(Patched, u64)>,
}

impl Tools {
    pub fn new(instrumenter: Instrumenter) -> Self {
        Self { instrumenter, loaded: Vec::new() }
    }

    /// As [`Session::load`].
    pub fn load(&mut self, session: &Session, elf: &[u8]) -> Result<Vec<LoadedKernel>> {
        let Some(mut patched) = self.instrumenter.patch(&mut Rewriter::default(), elf)? else {
            return session.load(elf);
        };
        let data = session.allocate(patched.data_size.max(1) as u64)?;
        bind_data(&mut patched.elf, data)?;
        let kernels = session.load(&patched.elf);
        self.loaded.push((patched, data));
        kernels
    }

    /// Has the tools report on all that has run.
    pub fn finish(mut self, session: &Session) -> Result<Verdict> {
        for (patched, address) in &self.loaded {
            let mut data = vec![0; patched.data_size];
            session.memory().read_into(*address, &mut data)?;
            self.instrumenter.collect(&patched.elf, &data);
        }
        Ok(self.instrumenter.finish())
    }
}
