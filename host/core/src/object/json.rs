//! Walks JSON text without building a tree.
//!
//! The text is taken to be well formed, as the API server and the replay reader give it. On any other text these
//! functions give `None` or a meaningless answer, and never panic.

use std::borrow::Cow;
use std::collections::BTreeMap;

use wide::u8x16;

/// Values that nest deeper than this and differ in their bytes count as different.
const MAX_DEPTH: usize = 256;
/// The length up to which a string is searched inline.
const SHORT_STRING: usize = 96;

/// The first position from `at` on that is not white space.
#[inline]
pub fn skip_space(text: &str, mut at: usize) -> usize {
    while matches!(text.as_bytes().get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

/// The position after the string whose opening quote is at `start`, and whether it holds an escape.
#[inline(always)]
fn string_end(bytes: &[u8], start: usize) -> Option<(usize, bool)> {
    let mut at = start + 1;
    let mut escapes = false;
    loop {
        let rest = bytes.get(at..)?;
        // Most strings are short, and end sooner than a call to memchr would.
        let hits = rest.first_chunk().map_or(0, |lane| {
            let lane = u8x16::from_array(*lane);
            (lane.simd_eq(u8x16::splat(b'"')) | lane.simd_eq(u8x16::splat(b'\\'))).to_bitmask()
        });
        at += match hits {
            0 if rest.len() >= 16 && at + 16 < start + SHORT_STRING => {
                at += 16;
                continue;
            }
            0 => memchr::memchr2(b'"', b'\\', rest)?,
            _ => hits.trailing_zeros() as usize,
        };
        if bytes[at] == b'"' {
            return Some((at + 1, escapes));
        }
        at += 2;
        escapes = true;
    }
}

/// The position after the value that starts at `at`.
#[inline]
pub fn value_end(text: &str, at: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    match bytes.get(at)? {
        b'"' => Some(string_end(bytes, at)?.0),
        b'{' | b'[' => super::blocks::container_end(bytes, at),
        _ => {
            let scalar = bytes[at..].iter().take_while(|b| b.is_ascii_alphanumeric() || b"+-.".contains(b)).count();
            (scalar > 0).then_some(at + scalar)
        }
    }
}

/// The text of the value that starts at `at`.
pub fn value_at(text: &str, at: usize) -> Option<&str> {
    text.get(at..value_end(text, at)?)
}

/// The content of a JSON string; `None` for any other value.
pub fn unquote(value: &str) -> Option<Cow<'_, str>> {
    let content = value.strip_prefix('"')?.strip_suffix('"')?;
    if content.bytes().fold(false, |found, byte| found | (byte == b'\\')) {
        serde_json::from_str(value).ok().map(Cow::Owned)
    } else {
        Some(content.into())
    }
}

/// `content` as a JSON string.
pub fn quote(content: &str) -> String {
    serde_json::Value::from(content).to_string()
}

/// A member of an object, or an element of an array.
pub struct Child<'a> {
    /// A member's name, decoded.
    pub name: Option<Cow<'a, str>>,
    /// Where the child starts. For a member, that is at its name.
    pub start: usize,
    /// Where its value starts.
    pub value: usize,
}

/// The children of an object or an array. A child's value is scanned only to get past it.
pub struct Children<'a> {
    text: &'a str,
    is_object: bool,
    cursor: Cursor,
}

#[derive(Clone, Copy)]
enum Cursor {
    Opened(usize),
    OnValue(usize),
    AfterValue(usize),
    Closed(usize),
    Broken,
}

impl<'a> Children<'a> {
    /// The children of the value at `at`. A scalar has none.
    pub fn of(text: &'a str, at: usize) -> Self {
        let first = text.as_bytes().get(at);
        let cursor = if matches!(first, Some(b'{' | b'[')) { Cursor::Opened(at + 1) } else { Cursor::Broken };
        Self { text, is_object: first == Some(&b'{'), cursor }
    }

    /// Scans the current child's value, once, and gives the position after it.
    #[inline(always)]
    pub fn value_end(&mut self) -> Option<usize> {
        if let Cursor::OnValue(at) = self.cursor {
            self.cursor = value_end(self.text, at).map_or(Cursor::Broken, Cursor::AfterValue);
        }
        if let Cursor::AfterValue(end) = self.cursor { Some(end) } else { None }
    }

    /// Goes on from `end`, for a caller that has scanned the current child's value itself.
    pub fn resume(&mut self, end: usize) {
        self.cursor = Cursor::AfterValue(end);
    }

    /// The position after the closing bracket, once every child was taken from a well-formed container.
    pub fn end(&self) -> Option<usize> {
        if let Cursor::Closed(end) = self.cursor { Some(end) } else { None }
    }

    /// The next child, with the text of its value.
    #[inline(always)]
    pub fn next_whole(&mut self) -> Option<(Child<'a>, &'a str)> {
        let child = self.next()?;
        let value = self.text.get(child.value..self.value_end()?)?;
        Some((child, value))
    }

    #[inline(always)]
    fn child(&self, start: usize) -> Option<Child<'a>> {
        if !self.is_object {
            return Some(Child { name: None, start, value: start });
        }
        let (name_end, escapes) = string_end(self.text.as_bytes(), start)?;
        let quoted = self.text.get(start..name_end)?;
        let colon = skip_space(self.text, name_end);
        let name = Some(if escapes { unquote(quoted)? } else { quoted.strip_prefix('"')?.strip_suffix('"')?.into() });
        let has_colon = self.text.as_bytes().get(colon) == Some(&b':');
        has_colon.then(|| Child { name, start, value: skip_space(self.text, colon + 1) })
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = Child<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Child<'a>> {
        self.value_end();
        let (at, first) = match self.cursor {
            Cursor::Opened(at) => (skip_space(self.text, at), true),
            Cursor::AfterValue(at) => (skip_space(self.text, at), false),
            _ => return None,
        };
        let child = match self.text.as_bytes().get(at) {
            Some(b'}' | b']') => {
                self.cursor = Cursor::Closed(at + 1);
                return None;
            }
            Some(_) if first => self.child(at),
            Some(b',') => self.child(skip_space(self.text, at + 1)),
            _ => None,
        };
        self.cursor = child.as_ref().map_or(Cursor::Broken, |child| Cursor::OnValue(child.value));
        child
    }
}

/// Where the value of the member `name` starts, in the object at `at`.
pub fn member(text: &str, at: usize, name: &str) -> Option<usize> {
    Children::of(text, at).find(|child| child.name.as_deref() == Some(name)).map(|child| child.value)
}

/// The members of an object by name. Any other value has none.
pub fn members(value: &str) -> BTreeMap<Cow<'_, str>, &str> {
    let mut children = Children::of(value, 0);
    std::iter::from_fn(|| children.next_whole()).filter_map(|(child, value)| Some((child.name?, value))).collect()
}

/// Whether two values decode to the same, in any member order and spelling.
pub fn equal(a: &str, b: &str) -> bool {
    equal_within(a, b, MAX_DEPTH)
}

fn equal_within(a: &str, b: &str, depth: usize) -> bool {
    if a == b {
        return true;
    }
    let Some(depth) = depth.checked_sub(1) else { return false };
    match (a.as_bytes().first(), b.as_bytes().first()) {
        (Some(b'"'), Some(b'"')) => unquote(a).is_some_and(|a| Some(a) == unquote(b)),
        (Some(b'{'), Some(b'{')) | (Some(b'['), Some(b'[')) => {
            let mut left = Children::of(a, 0);
            let mut right = Children::of(b, 0);
            loop {
                match (left.next_whole(), right.next_whole()) {
                    (None, None) => return true,
                    (Some((l, _)), Some((r, _))) if l.name != r.name => return equal_in_any_order(a, b, depth),
                    (Some((_, l)), Some((_, r))) if equal_within(l, r, depth) => {}
                    _ => return false,
                }
            }
        }
        (Some(b'-' | b'0'..=b'9'), Some(b'-' | b'0'..=b'9')) => match (a.parse::<i128>(), b.parse::<i128>()) {
            (Ok(a), Ok(b)) => a == b,
            _ => a.parse::<f64>().is_ok_and(|a| b.parse() == Ok(a)),
        },
        _ => false,
    }
}

fn equal_in_any_order(a: &str, b: &str, depth: usize) -> bool {
    let [a, b] = [a, b].map(members);
    a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| a.0 == b.0 && equal_within(a.1, b.1, depth))
}
