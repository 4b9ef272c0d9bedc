//! Reads one YAML document as the JSON value that it stands for.

use std::cell::Cell;

use super::error::{Cause, Fault};
use super::json::Value;
use super::limits::{MAX_VALUE_BYTES, MAX_VALUE_DEPTH};
use super::spool::Spool;
use super::text::Text;
use crate::document;
use crate::document::{Limits, Loader, Mark, Node};

/// The most text for one object or item, with its indentation and comments. The parser holds a scalar whole before
/// it can be measured, so only this limit stops an endless scalar.
const MAX_TEXT_BYTES: usize = 2 * MAX_VALUE_BYTES;

/// Reads up to the next `---` or `...`. An empty document gives `None`.
pub(super) fn read(text: &mut Text<'_>) -> Result<Option<Value>, Fault> {
    let first_line = text.line;
    let line = |mark: Mark| first_line + u64::from(mark.line).saturating_sub(1);
    let taken = Cell::new(0);
    let fault = Cell::new(None);

    let mut items = None;
    let mut take_item = |item: Node| {
        taken.set(0);
        let line = line(item.at);
        if let Err(error) = items.get_or_insert_with(Spool::new).push(line, &to_json(&item)) {
            fault.set(Some(error));
            taken.set(usize::MAX);
        }
    };
    let characters = Characters { text, at_line_start: false, taken: &taken, fault: &fault };
    let limits = Limits { bytes: MAX_VALUE_BYTES, depth: MAX_VALUE_DEPTH };
    let root = only_document(Loader::new(characters.fuse(), limits).splitting_items(&mut take_item));

    // A fault ends the text early, so it takes precedence over the parser's result.
    if let Some(fault) = fault.take() {
        return Err(fault);
    }
    let Some(root) = root.map_err(|error| Cause::from(error.cause).at(line(error.at)))? else { return Ok(None) };
    let line = line(root.at);
    let value = Value::parse(&to_json(&root), line)?;
    Ok(Some(Value { items: items.or(value.items), ..value }))
}

fn only_document(mut loader: Loader<'_>) -> Result<Option<Node>, document::Error> {
    let root = loader.document()?;
    match loader.document()? {
        Some(extra) => {
            Err(document::Error { at: extra.at, cause: document::Cause::Syntax("expected \"---\" first".into()) })
        }
        None => Ok(root),
    }
}

fn to_json(node: &Node) -> String {
    serde_json::to_string(node).expect("every key of a node is text")
}

/// The characters of one document. The parser reads ahead, and would wait on a live stream if it saw past the `---`
/// (`an_item_comes_without_waiting_for_what_follows`).
struct Characters<'t, 'a> {
    text: &'t mut Text<'a>,
    at_line_start: bool,
    /// The bytes given out since the last item of a list was complete.
    taken: &'t Cell<usize>,
    fault: &'t Cell<Option<Fault>>,
}

impl Characters<'_, '_> {
    fn read(&mut self) -> Result<Option<char>, Fault> {
        if self.taken.get() > MAX_TEXT_BYTES {
            return Err(self.fault.take().unwrap_or(Cause::TooLarge.at(self.text.line)));
        }
        if self.at_line_start && self.text.is_at_separator()? {
            return Ok(None);
        }
        self.text.peek(0)?;
        let Some(character) = self.text.ready().chars().next() else { return Ok(None) };
        if character == '\0' {
            return Err(Cause::Encoding.at(self.text.line));
        }
        self.text.advance(character.len_utf8());
        self.text.line += u64::from(character == '\n');
        self.at_line_start = matches!(character, '\n' | '\r');
        self.taken.set(self.taken.get() + character.len_utf8());
        Ok(Some(character))
    }
}

impl Iterator for Characters<'_, '_> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        self.read().unwrap_or_else(|fault| {
            self.fault.set(Some(fault));
            None
        })
    }
}
