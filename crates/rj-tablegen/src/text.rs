//! Takes LLVM's text for an instruction apart.

const SUFFIXES: [&str; 5] = ["_e64_dpp", "_e32", "_e64", "_dpp", "_sdwa"];

#[derive(Debug)]
pub struct Text {
    /// All of it, with both halves of a dual-issue pair.
    pub whole: String,
    pub name: String,
    pub suffix: &'static str,
    /// What stands between commas, with address lists flattened. The last has the modifiers too.
    pub items: Vec<String>,
    pub dwords: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    /// `v`, `a` or `s`.
    pub file: char,
    pub first: u32,
    pub dwords: u32,
    pub is_half: bool,
}

impl Text {
    pub fn parse(whole: String, dwords: usize, is_second: bool) -> Option<Self> {
        let own = whole.split(" :: ").nth(is_second.into())?;
        let (mnemonic, rest) = own.split_once(' ').unwrap_or((own, ""));
        let suffix = SUFFIXES.into_iter().find(|suffix| mnemonic.ends_with(suffix)).unwrap_or("");
        let name = mnemonic[..mnemonic.len() - suffix.len()].to_owned();
        // An export has no comma after its target.
        let items = if name.starts_with("exp") { split(&rest.replacen(' ', ", ", 1)) } else { split(rest) };
        Some(Self { name, suffix, items, dwords, whole })
    }

    /// The first word of an item.
    pub fn head(&self, position: usize) -> Option<&str> {
        self.items.get(position)?.split(' ').next()
    }

    /// Whether LLVM has no remark on an item.
    pub fn accepts(&self, position: usize) -> bool {
        self.head(position).is_some_and(|head| !head.contains("/*"))
    }

    pub fn register(&self, position: usize) -> Option<Register> {
        let head = self.head(position)?;
        let head = head.split("/*").next()?;
        let file = head.chars().next().filter(|file| "vas".contains(*file))?;
        let number = head[1..].trim_end_matches(".l").trim_matches(['[', ']']);
        let (first, last) = number.split_once(':').unwrap_or((number, number));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        Some(Register { file, first, dwords: last - first + 1, is_half: head.ends_with(".l") })
    }

    pub fn registers(&self) -> impl Iterator<Item = (usize, Register)> {
        (0..self.items.len()).filter_map(|position| Some((position, self.register(position)?)))
    }

    pub fn modifiers(&self) -> impl Iterator<Item = &str> {
        self.items.last().into_iter().flat_map(|last| last.split(' '))
    }

    /// The entries of `keyword:[0,1,0]`.
    pub fn list(&self, keyword: &str) -> Option<Vec<bool>> {
        let entries = self.modifiers().find_map(|word| word.strip_prefix(keyword)?.strip_prefix(":["))?;
        Some(entries.split(',').map(|entry| entry.starts_with('1')).collect())
    }
}

fn split(text: &str) -> Vec<String> {
    let mut items = Vec::new();
    let (mut depth, mut start) = (0, 0);
    for (index, pair) in text.as_bytes().windows(2).enumerate() {
        match pair {
            [b'(', _] | b"/*" => depth += 1,
            [b')', _] | b"*/" => depth -= 1,
            b", " if depth == 0 => items.push(&text[std::mem::replace(&mut start, index + 2)..index]),
            _ => {}
        }
    }
    items.extend(Some(&text[start..]).filter(|last| !last.is_empty()));
    items.into_iter().map(|item| item.trim().trim_start_matches('[').to_owned()).collect()
}
