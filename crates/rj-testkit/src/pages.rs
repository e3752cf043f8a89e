//! Reads commands from the manual, so that tests run what it says.

use anyhow::{Context, Result};

use crate::root;

/// The lines of the `sh` blocks in a page, whose path is from the top of the repository.
pub fn shell_lines(page: &str) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(root().join(page)).with_context(|| format!("cannot read {page}"))?;
    let blocks = text.split("```sh\n").skip(1);
    Ok(blocks.flat_map(|rest| rest.lines().take_while(|line| *line != "```")).map(String::from).collect())
}
