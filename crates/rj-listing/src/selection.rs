//! The part of a file that the user asked about.

use rj_code::{BundleEntry, TargetId};

use crate::{Error, Result};

/// By default, everything.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub target: Option<TargetId>,
    /// A kernel or function, in any form that [`rj_code::is_called`] takes.
    pub function: Option<String>,
}

impl Selection {
    pub(crate) fn has_target(&self, id: &TargetId) -> bool {
        self.target.as_ref().is_none_or(|wanted| id.answers(wanted))
    }

    pub(crate) fn has_function(&self, symbol: &str) -> bool {
        self.function.as_ref().is_none_or(|wanted| rj_code::is_called(symbol, wanted))
    }

    /// The selected targets of `file`, of which there is at least one.
    pub fn targets(&self, file: &[u8]) -> Result<Vec<TargetId>> {
        let found = rj_code::targets(file)?;
        let selected: Vec<_> = found.iter().filter(|id| self.has_target(id)).cloned().collect();
        match &self.target {
            _ if found.is_empty() => Err(Error::NoCode),
            Some(wanted) if selected.is_empty() => Err(Error::NoCodeFor { wanted: wanted.clone(), found }),
            _ => Ok(selected),
        }
    }

    /// The only code object for the selected target, or the one of several with this index.
    pub fn one_code_object<'a>(&self, file: &'a [u8], index: Option<usize>) -> Result<BundleEntry<'a>> {
        let mut targets = self.targets(file)?;
        if let Some(exact) = self.target.as_ref().filter(|wanted| targets.contains(wanted)) {
            targets = vec![exact.clone()];
        }
        let [target] = &targets[..] else { return Err(Error::SeveralTargets(targets)) };
        let mut bundles = rj_code::bundles(file)?;
        bundles.retain(|bundle| bundle.targets().any(|id| id == target));
        let bundle = index
            .or((bundles.len() == 1).then_some(0))
            .and_then(|index| bundles.get(index))
            .ok_or_else(|| Error::SeveralObjects { target: target.clone(), count: bundles.len() })?;
        bundle.extract(|id| id == target)?.pop().ok_or(Error::NoCode)
    }
}
