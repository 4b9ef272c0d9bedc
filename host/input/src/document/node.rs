//! The tree of one YAML document. Cloning a node is cheap, so an alias shares what it names.

use std::rc::Rc;

use serde::{Serialize, Serializer};

/// A line and a column, both from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub line: u32,
    pub column: u32,
}

impl Mark {
    pub const START: Self = Self { line: 1, column: 1 };

    /// The place of whatever follows `text`.
    pub fn after(text: &str) -> Self {
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        Self::new(text.split('\n').count(), last_line.chars().count() + 1)
    }

    pub(super) fn new(line: usize, column: usize) -> Self {
        let narrow = |number| u32::try_from(number).unwrap_or(u32::MAX);
        Self { line: narrow(line), column: narrow(column) }
    }
}

/// A value and where it starts. It serializes as the JSON that it stands for.
#[derive(Clone, Debug)]
pub struct Node {
    pub at: Mark,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// A scalar as it was written, and what YAML takes it for.
    Scalar(Rc<str>, Scalar),
    List(Rc<[Node]>),
    /// Members in the order written, with merge keys applied. No key occurs twice.
    Map(Rc<[(Key, Node)]>),
}

#[derive(Clone, Debug)]
pub struct Key {
    pub at: Mark,
    pub name: Rc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Null,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    /// Always finite.
    Float(f64),
    Text,
}

impl Scalar {
    /// Reads an unquoted scalar by YAML 1.2's core schema, so `no` and a timestamp are text.
    /// serde-saphyr reads the hash `12e4567` as infinity (`numbers_are_read_as_far_as_json_can_hold_them`).
    pub(super) fn of_plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "true" | "True" | "TRUE" => Self::Bool(true),
            "false" | "False" | "FALSE" => Self::Bool(false),
            _ => Self::integer(text).or_else(|| Self::float(text)).unwrap_or(Self::Text),
        }
    }

    fn integer(text: &str) -> Option<Self> {
        let (digits, radix) = match text.strip_prefix(['+', '-']).unwrap_or(text) {
            hex if hex.starts_with("0x") => (&hex[2..], 16),
            octal if octal.starts_with("0o") => (&octal[2..], 8),
            // kubectl reads a leading zero as octal, and manifests rely on it for file modes.
            octal if octal.starts_with('0') => (octal, 8),
            decimal => (decimal, 10),
        };
        if digits.starts_with('+') {
            return None;
        }
        let magnitude = u64::from_str_radix(digits, radix).ok()?;
        if text.starts_with('-') {
            0i64.checked_sub_unsigned(magnitude).map(Self::Signed)
        } else {
            Some(Self::Unsigned(magnitude))
        }
    }

    /// JSON has no infinity or NaN, so their spellings stay text.
    fn float(text: &str) -> Option<Self> {
        text.parse().ok().filter(|number: &f64| number.is_finite()).map(Self::Float)
    }
}

impl Node {
    /// The value of a mapping's member.
    pub fn get(&self, name: &str) -> Option<&Node> {
        let Value::Map(members) = &self.value else { return None };
        members.iter().find(|(key, _)| &*key.name == name).map(|(_, value)| value)
    }

    /// A scalar as it was written, unless it is null.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(text, scalar) if *scalar != Scalar::Null => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Scalar(_, Scalar::Null))
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Scalar(_, Scalar::Null) => serializer.serialize_unit(),
            Value::Scalar(_, Scalar::Bool(value)) => serializer.serialize_bool(*value),
            Value::Scalar(_, Scalar::Unsigned(number)) => serializer.serialize_u64(*number),
            Value::Scalar(_, Scalar::Signed(number)) => serializer.serialize_i64(*number),
            Value::Scalar(_, Scalar::Float(number)) => serializer.serialize_f64(*number),
            Value::Scalar(text, Scalar::Text) => serializer.serialize_str(text),
            Value::List(items) => serializer.collect_seq(items.iter()),
            Value::Map(members) => serializer.collect_map(members.iter().map(|(key, value)| (&*key.name, value))),
        }
    }
}
