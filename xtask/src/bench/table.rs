//! A Markdown table with the same columns for each target.

/// Prints each row as it is measured.
pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    pub fn start(title: &str, first: &str, targets: &[String], columns: &[&str]) -> Self {
        let mut headings = vec![format!("{first:14}")];
        for target in targets {
            headings.push(format!("{target} {}", columns[0]));
            headings.extend(columns[1..].iter().map(|column| format!("{column:>7}")));
        }
        let widths: Vec<_> = headings.iter().map(|heading| heading.chars().count()).collect();
        let rule: String = widths[1..].iter().map(|width| format!("{}:|", "-".repeat(width + 1))).collect();
        println!("\n{title}\n\n| {} |\n|{}|{rule}", headings.join(" | "), "-".repeat(widths[0] + 2));
        Self { widths }
    }

    pub fn row(&self, name: &str, cells: &[String]) {
        let cells = cells.iter().zip(&self.widths[1..]).map(|(cell, width)| format!(" {cell:>width$} |"));
        println!("| {name:0$} |{1}", self.widths[0], cells.collect::<String>());
    }
}
