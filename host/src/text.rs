//! Keeps other people's text harmless and short on its way to logs and terminals.

use std::borrow::Cow;
use std::error::Error;

/// The most of a plugin's, a reconciler's or a server's message that is kept, in bytes.
pub const MAX_MESSAGE: usize = 2048;

/// `text` on one line, with whatever could move a terminal's cursor or reorder its output spelled out.
pub fn plain(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    text.chars().for_each(|c| if acts(c) { safe.extend(c.escape_default()) } else { safe.push(c) });
    safe.into()
}

/// The start of `text`, made [`plain`].
pub fn message(text: &str) -> String {
    let end = text.floor_char_boundary(MAX_MESSAGE);
    let more = if end < text.len() { "…" } else { "" };
    format!("{}{more}", plain(text[..end].trim_end()))
}

/// An error and its causes on one line, less those that only repeat it.
pub fn chain(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&error| error.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// Rows as columns that line up, each cell made [`plain`].
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = std::iter::once(header.map(str::to_owned)).chain(rows);
    let rows: Vec<_> = rows.map(|row| row.map(|cell| plain(&cell).into_owned())).collect();
    let widths: [usize; N] = std::array::from_fn(|i| rows.iter().map(|row| row[i].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
    rows.iter().map(line).map(|line: String| format!("{}\n", line.trim_end())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_one_short_line_with_no_escape_code() {
        assert_eq!(message("a\nb\u{1b}[2J\u{202e}é\n"), "a\\nb\\u{1b}[2J\\u{202e}é");
        assert_eq!(message(&"é".repeat(MAX_MESSAGE)), "é".repeat(MAX_MESSAGE / 2) + "…");
    }
}
