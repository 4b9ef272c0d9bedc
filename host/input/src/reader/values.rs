//! Splits a file into its top-level values, and tells JSON from YAML.
//!
//! What starts with `{` or `[` is tried as JSON. If that fails at the start of a document, it is read again as YAML.

use super::error::{Cause, Fault};
use super::json::Value;
use super::text::Text;
use super::yaml;

/// First words of the tables that `kubectl get` prints.
const TABLE_HEADINGS: [&str; 4] = ["NAME", "NAMESPACE", "EVENT", "LAST SEEN"];

pub(super) struct Values {
    text: Text<'static>,
    at_line_start: bool,
    /// Whether a JSON value came since the last `---`. A YAML document has one root, so a second must be JSON.
    after_json: bool,
}

impl Values {
    pub fn new(text: Text<'static>) -> Self {
        Self { text, at_line_start: true, after_json: false }
    }

    pub fn next(&mut self) -> Result<Option<Value>, Fault> {
        while let Some(first) = self.skip_to_value()? {
            let value = match first {
                b'{' | b'[' => self.json_or_yaml()?,
                _ if self.is_at_table()? => return Err(Cause::Table.at(self.text.line)),
                _ if self.after_json => {
                    let found = self.text.ready().chars().next().unwrap_or_default();
                    return Err(Cause::Json { expected: "'{', or \"---\" ahead of YAML", found }.at(self.text.line));
                }
                _ => {
                    self.text.rewind();
                    self.yaml()?
                }
            };
            if value.is_some() {
                return Ok(value);
            }
        }
        Ok(None)
    }

    /// Skips white space, comments and separators, and leaves a bookmark ahead of the value's indentation.
    fn skip_to_value(&mut self) -> Result<Option<u8>, Fault> {
        self.text.bookmark();
        while let Some(byte) = self.text.peek(0)? {
            let at_line_start = std::mem::take(&mut self.at_line_start);
            match byte {
                b' ' | b'\t' => {
                    self.text.advance(1);
                    continue;
                }
                b'\n' | b'\r' => {
                    self.text.advance(1);
                    self.text.line += u64::from(byte == b'\n');
                    self.at_line_start = true;
                }
                b'#' | b'/' if byte == b'#' || self.text.peek(1)? == Some(b'/') => {
                    self.text.drop_bookmark();
                    self.text.skip_line()?;
                }
                b'%' if self.text.is_at_word("%YAML")? || self.text.is_at_word("%TAG")? => self.text.skip_line()?,
                b'-' | b'.' if at_line_start && self.text.is_at_separator()? => {
                    self.text.advance(3);
                    self.after_json = false;
                }
                // Files that were joined with `cat` bring their byte-order marks along.
                _ if self.text.ready().starts_with('\u{feff}') => {
                    self.text.advance('\u{feff}'.len_utf8());
                    self.at_line_start = at_line_start;
                }
                _ => return Ok(Some(byte)),
            }
            self.text.bookmark();
        }
        Ok(None)
    }

    fn is_at_table(&mut self) -> Result<bool, Fault> {
        for heading in TABLE_HEADINGS {
            if self.text.is_at_word(heading)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn json_or_yaml(&mut self) -> Result<Option<Value>, Fault> {
        if self.after_json {
            self.text.drop_bookmark();
        }
        match Value::read(&mut self.text) {
            Ok(value) => {
                self.after_json = true;
                Ok(Some(value))
            }
            Err(fault) if matches!(fault.cause, Cause::Json { .. }) && self.text.rewind() => {
                // If YAML fails too, a quoted first key means that the author meant JSON.
                let start = self.text.ready().trim_start_matches(['{', '[', ' ', '\t', '\r', '\n']);
                let looks_like_json = start.starts_with('"');
                self.yaml().map_err(|other| if looks_like_json { fault } else { other })
            }
            Err(fault) => Err(fault),
        }
    }

    fn yaml(&mut self) -> Result<Option<Value>, Fault> {
        self.at_line_start = true;
        yaml::read(&mut self.text)
    }
}
