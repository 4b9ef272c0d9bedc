//! Reads one YAML document as the JSON value that it stands for.

use std::cell::Cell;

use super::error::{Cause, Fault};
use super::json::Value;
use super::spool::Spool;
use super::text::Text;
use super::{MAX_VALUE_BYTES, MAX_VALUE_DEPTH};
use crate::document;
use crate::document::{Limits, Loader, Mark, Node};

/// The most text for one object or item, with its indentation and comments. The parser holds a scalar whole before
/// it can be measured, so this is what bounds one.
const MAX_TEXT_BYTES: usize = 2 * MAX_VALUE_BYTES;

/// Reads up to the next `---` or `...`. An empty document gives `None`.
pub(super) fn read(text: &mut Text<'_>) -> Result<Option<Value>, Fault> {
    let first_line = text.line;
    let line = |mark: Mark| first_line + u64::from(mark.line).saturating_sub(1);
    let (taken, fault) = (Cell::new(0), Cell::new(None));

    let mut items = None;
    let mut take_item = |item: Node| {
        taken.set(0);
        let line = line(item.at);
        if let Err(error) = to_json(&item, line).and_then(|json| items.get_or_insert_with(Spool::new).push(line, &json))
        {
            fault.set(Some(error));
            taken.set(usize::MAX);
        }
    };
    let characters = Characters { text, at_line_start: false, taken: &taken, fault: &fault };
    let limits = Limits { bytes: MAX_VALUE_BYTES, depth: MAX_VALUE_DEPTH };
    let root = only_document(Loader::new(characters.fuse(), limits).splitting_items(&mut take_item));

    // A fault ends the text early, so whatever the parser made of that is beside the point.
    if let Some(fault) = fault.take() {
        return Err(fault);
    }
    let Some(root) = root.map_err(|error| Cause::from(error.cause).at(line(error.at)))? else { return Ok(None) };
    let line = line(root.at);
    let value = Value::parse(&to_json(&root, line)?, line)?;
    Ok(Some(Value { items: items.or(value.items), ..value }))
}

fn only_document(mut loader: Loader<'_, impl Iterator<Item = char>>) -> Result<Option<Node>, document::Error> {
    let root = loader.document()?;
    match loader.document()? {
        Some(extra) => {
            Err(document::Error { at: extra.at, cause: document::Cause::Syntax("expected \"---\" first".into()) })
        }
        None => Ok(root),
    }
}

fn to_json(node: &Node, line: u64) -> Result<String, Fault> {
    serde_json::to_string(node).map_err(|error| Cause::Yaml(error.to_string()).at(line))
}

/// The characters of one document. The parser reads ahead, so it is not shown the next one, which may be long in coming.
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
