//! Saves the arrays that a kernel has written.

use anyhow::Result;
use rj_files::Draft;
use rj_launch::{Output, Session};

/// Saves all of them, or none.
pub(super) fn save_arrays(session: &Session, outputs: &[Output]) -> Result<()> {
    let draft = |output: &Output| {
        let array = output.read(session)?;
        Ok(Draft::write(&output.path, |out| array.write(out))?)
    };
    Ok(outputs.iter().map(draft).collect::<Result<Vec<_>>>()?.into_iter().try_for_each(Draft::commit)?)
}
