//! Builds messages. Text from users, plugins and servers is escaped and cut before it reaches a log or a terminal.

use std::borrow::Cow;
use std::error::Error;

/// The most of a plugin's, a reconciler's or a server's message that is kept, in bytes.
pub const MAX_MESSAGE: usize = 2048;

/// `text` on one line, with whatever could move a terminal's cursor or reorder its output spelled out.
pub fn plain(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    text.chars().for_each(|c| if needs_escape(c) { safe.extend(c.escape_default()) } else { safe.push(c) });
    safe.into()
}

/// Compact JSON with what [`plain`] spells out as `\u` escapes. It stands for the same value.
pub fn plain_json(json: Vec<u8>) -> Vec<u8> {
    // JSON escapes what is below a space by itself.
    if json.is_ascii() && memchr::memchr(0x7f, &json).is_none() {
        return json;
    }
    let mut safe = String::with_capacity(json.len() + 8);
    for c in String::from_utf8_lossy(&json).chars() {
        if c > ' ' && needs_escape(c) { safe += &format!("\\u{:04x}", u32::from(c)) } else { safe.push(c) }
    }
    safe.into_bytes()
}

/// Control characters, the separators of lines and paragraphs, and Unicode's `Bidi_Control`.
fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Cuts `text` to [`MAX_MESSAGE`] bytes, and escapes it with [`plain`].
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

/// Quotes a user's text for a message: escaped, and cut to a length that fits on a line.
pub fn quote(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The candidate that `word` is most likely a typo of, if any is close.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let distance = |candidate: &str| {
        let allowed = (word.len().max(candidate.len()) / 3).max(1);
        let is_comparable = word.len().abs_diff(candidate.len()) <= allowed;
        is_comparable.then(|| strsim::osa_distance(&word, &candidate.to_lowercase())).filter(|found| *found <= allowed)
    };
    candidates.into_iter().filter_map(|candidate| Some((distance(candidate)?, candidate))).min().map(|(_, best)| best)
}

/// Says that no `thing` is named `name`, and suggests the closest of the `known` names, or lists them.
pub fn no_such<'a>(thing: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let advice = match suggest(name, known.iter().copied()) {
        Some(near) => format!("; did you mean {near:?}?"),
        None if known.is_empty() || known.len() > 30 => String::new(),
        None => format!("; use one of {}", known.join(", ")),
    };
    format!("no {thing} is named {}{advice}", quote(name))
}

/// A digest as Events and the command line print it: `sha256:` and 12 digits.
pub fn short_digest(digest: &str) -> &str {
    digest.get(.."sha256:".len() + 12).unwrap_or(digest)
}

/// As one word of a shell.
pub fn shell_word(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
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
