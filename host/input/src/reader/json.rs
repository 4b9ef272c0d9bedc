//! Checks one JSON value and copies it without white space, in one pass and with no tree.
//!
//! serde_json's `Value` is 2.6 times slower on watch events, and rewrites values (`json_values_keep_their_spelling`).
//! Its `RawValue` is 1.5 times slower, and finds neither duplicate keys nor the lines of a list's items.

use std::ops::Range;

use super::error::{Cause, Fault};
use super::limits::{MAX_VALUE_BYTES, MAX_VALUE_DEPTH};
use super::spool::Spool;
use super::text::Text;

/// A valid JSON value with no duplicate key.
pub(super) struct Value {
    pub line: u64,
    /// Compact. Values keep their spelling, and keys get serde_json's, so that equal keys have equal text.
    pub json: String,
    pub depth: usize,
    /// The members of an object; none for any other value.
    pub members: Vec<Member>,
    /// The elements of the value, if it is an array, or of its `items`. In `json` that array is empty.
    pub items: Option<Spool>,
}

pub(super) struct Member {
    /// With its quotes.
    pub key: Range<usize>,
    pub value: Range<usize>,
    pub depth: usize,
}

impl Value {
    /// Reads the value that comes next, and nothing after its last character.
    pub fn read(text: &mut Text<'_>) -> Result<Self, Fault> {
        let line = text.line;
        let mut scanner =
            Scanner { text, line, json: String::new(), keys: Vec::new(), members: Vec::new(), items: None };
        let depth = scanner.value(0, true)?;
        Ok(Self { line, json: scanner.json, depth, members: scanner.members, items: scanner.items })
    }

    /// Reads JSON that stands for something on `line` of the input.
    pub fn parse(json: &str, line: u64) -> Result<Self, Fault> {
        Self::read(&mut Text::whole(json, line))
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| &self.json[member.key.start + 1..member.key.end - 1] == name)
    }

    /// A member's value as JSON.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.member(name).map(|member| &self.json[member.value.clone()])
    }

    /// A member's value, if it is a string.
    pub fn string(&self, name: &str) -> Option<String> {
        serde_json::from_str(self.get(name)?).ok()
    }
}

struct Scanner<'t, 'a> {
    text: &'t mut Text<'a>,
    /// Where the value, or the item being read, starts.
    line: u64,
    json: String,
    /// The keys of all open objects, each with its line.
    keys: Vec<(Range<usize>, u64)>,
    members: Vec<Member>,
    items: Option<Spool>,
}

impl Scanner<'_, '_> {
    /// Copies a value that stands inside `depth` others, and returns its own depth.
    fn value(&mut self, depth: usize, split: bool) -> Result<usize, Fault> {
        match self.token()? {
            b'{' | b'[' if depth >= MAX_VALUE_DEPTH => return Err(Cause::TooDeep.at(self.text.line)),
            b'{' => return self.object(depth + 1),
            b'[' => return self.array(depth + 1, split),
            b'"' => drop(self.string()?),
            b't' => self.literal("true")?,
            b'f' => self.literal("false")?,
            b'n' => self.literal("null")?,
            b'-' | b'0'..=b'9' => self.number()?,
            _ => return Err(self.expected("a value")),
        }
        Ok(0)
    }

    fn object(&mut self, depth: usize) -> Result<usize, Fault> {
        self.copy(1)?;
        let first_key = self.keys.len();
        let mut deepest = 0;
        let mut more = self.token()? != b'}';
        while more {
            let key = self.key()?;
            let start = self.json.len();
            let member_depth = self.value(depth, depth == 1 && &self.json[key.clone()] == "\"items\"")?;
            deepest = deepest.max(member_depth);
            if depth == 1 {
                self.members.push(Member { key, value: start..self.json.len(), depth: member_depth });
            }
            more = self.has_more(b'}', "',' or '}'")?;
        }
        self.close_keys(first_key)?;
        self.copy(1)?;
        Ok(deepest + 1)
    }

    fn array(&mut self, depth: usize, split: bool) -> Result<usize, Fault> {
        self.copy(1)?;
        let start = self.json.len();
        let line = self.line;
        let mut deepest = 0;
        let mut more = self.token()? != b']';
        while more {
            if split {
                self.token()?;
                self.line = self.text.line;
                self.json.truncate(start);
            }
            deepest = deepest.max(self.value(depth, false)?);
            if split {
                self.items.get_or_insert_with(Spool::new).push(self.line, &self.json[start..])?;
                self.json.truncate(start);
            }
            more = self.has_more(b']', "',' or ']'")?;
        }
        self.line = line;
        self.copy(1)?;
        Ok(deepest + 1)
    }

    /// Says whether another element follows: copies a comma, or stops ahead of `close`.
    fn has_more(&mut self, close: u8, expected: &'static str) -> Result<bool, Fault> {
        match self.token()? {
            b',' => self.copy(1).map(|()| true),
            byte if byte == close => Ok(false),
            _ => Err(self.expected(expected)),
        }
    }

    /// Copies a key and its colon, and returns where the key is.
    fn key(&mut self) -> Result<Range<usize>, Fault> {
        if self.token()? != b'"' {
            return Err(self.expected("a key in double quotes"));
        }
        let start = self.json.len();
        // serde_json cannot decode half a surrogate pair, so a key with one stays as it was written.
        if self.string()?
            && let Ok(name) = serde_json::from_str::<serde_json::Value>(&self.json[start..])
        {
            self.json.replace_range(start.., &name.to_string());
        }
        let key = start..self.json.len();
        self.keys.push((key.clone(), self.text.line));
        if self.token()? != b':' {
            return Err(self.expected("':'"));
        }
        self.copy(1).map(|()| key)
    }

    /// Checks the keys of the object that ends, and forgets them.
    fn close_keys(&mut self, first: usize) -> Result<(), Fault> {
        let name = |key: &Range<usize>| &self.json[key.start + 1..key.end - 1];
        let keys = &mut self.keys[first..];
        keys.sort_unstable_by(|(a, _), (b, _)| a.len().cmp(&b.len()).then_with(|| name(a).cmp(name(b))));
        if let Some([(key, a), (_, b)]) = keys.windows(2).find(|pair| name(&pair[0].0) == name(&pair[1].0)) {
            return Err(Cause::DuplicateKey(name(key).to_owned()).at(*a.max(b)));
        }
        self.keys.truncate(first);
        Ok(())
    }

    /// Copies a string, and says whether it holds an escape.
    fn string(&mut self) -> Result<bool, Fault> {
        self.copy(1)?;
        let mut escaped = false;
        loop {
            self.copy(plain_prefix(self.text.ready().as_bytes()))?;
            match self.byte()? {
                b'"' => return self.copy(1).map(|()| escaped),
                b'\\' => {
                    escaped = true;
                    self.escape()?;
                }
                ..b' ' => return Err(self.expected("the rest of a string")),
                _ => {}
            }
        }
    }

    fn escape(&mut self) -> Result<(), Fault> {
        self.copy(1)?;
        if self.accept(b"u")? {
            (0..4).try_for_each(|_| self.require(b"0123456789abcdefABCDEF", "a hexadecimal digit"))
        } else {
            self.require(b"\"\\/bfnrt", "an escape")
        }
    }

    fn number(&mut self) -> Result<(), Fault> {
        self.accept(b"-")?;
        if !self.accept(b"0")? {
            self.digits()?;
        }
        if self.accept(b".")? {
            self.digits()?;
        }
        if self.accept(b"eE")? {
            self.accept(b"+-")?;
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<(), Fault> {
        self.require(b"0123456789", "a digit")?;
        while self.accept(b"0123456789")? {}
        Ok(())
    }

    fn literal(&mut self, word: &'static str) -> Result<(), Fault> {
        word.bytes().try_for_each(|byte| self.require(&[byte], word))
    }

    /// Copies the next byte if it is one of `bytes`.
    fn accept(&mut self, bytes: &[u8]) -> Result<bool, Fault> {
        let found = self.text.peek(0)?.is_some_and(|byte| bytes.contains(&byte));
        self.copy(usize::from(found)).map(|()| found)
    }

    fn require(&mut self, bytes: &[u8], expected: &'static str) -> Result<(), Fault> {
        if self.accept(bytes)? { Ok(()) } else { Err(self.expected(expected)) }
    }

    /// Skips white space, and returns the byte after it.
    fn token(&mut self) -> Result<u8, Fault> {
        loop {
            match self.byte()? {
                b'\n' => self.text.line += 1,
                b' ' | b'\t' | b'\r' => {}
                byte => return Ok(byte),
            }
            self.text.advance(1);
        }
    }

    #[inline]
    fn byte(&mut self) -> Result<u8, Fault> {
        self.text.peek(0)?.ok_or_else(|| Cause::CutShort.at(self.line))
    }

    #[inline]
    fn copy(&mut self, bytes: usize) -> Result<(), Fault> {
        if self.json.len() + bytes > MAX_VALUE_BYTES {
            return Err(Cause::TooLarge.at(self.line));
        }
        self.json.push_str(&self.text.ready()[..bytes]);
        self.text.advance(bytes);
        Ok(())
    }

    #[cold]
    fn expected(&mut self, expected: &'static str) -> Fault {
        match self.text.ready().chars().next() {
            None => Cause::CutShort.at(self.line),
            // Tools such as `grep` add a line break to a last line that was cut.
            Some('\n') if matches!(self.text.peek(1), Ok(None)) => Cause::CutShort.at(self.line),
            Some('\0') => Cause::Encoding.at(self.text.line),
            Some(found) => Cause::Json { expected, found }.at(self.text.line),
        }
    }
}

/// How many bytes come before the first quote, backslash or control character.
fn plain_prefix(bytes: &[u8]) -> usize {
    let is_special = |byte: u8| (byte == b'"') | (byte == b'\\') | (byte < b' ');
    // A block is tested without a branch, so that the compiler can use vector instructions.
    let is_plain = |block: &&[u8; 16]| !block.iter().fold(false, |found, &byte| found | is_special(byte));
    let skipped = 16 * bytes.as_chunks().0.iter().take_while(is_plain).count();
    skipped + bytes[skipped..].iter().take_while(|&&byte| !is_special(byte)).count()
}
