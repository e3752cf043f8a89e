//! Bytes that are no instruction, as text.

use rj_analysis::sweep::Item;

/// The bytes as a `.long` or `.byte` directive.
pub(crate) fn as_data(item: &Item) -> String {
    let (directive, values): (_, Vec<_>) = match item.bytes.as_chunks() {
        (words, []) => {
            (".long", words.iter().map(|&word| format!("{:#010x}", u32::from_le_bytes(word))).collect())
        }
        _ => (".byte", item.bytes.iter().map(|byte| format!("{byte:#04x}")).collect()),
    };
    format!("{directive} {}", values.join(", "))
}
