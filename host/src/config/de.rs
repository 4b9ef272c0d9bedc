//! Reads a tree into the file's types, and does not stop at a mistake.
//!
//! An error travels only as far as the nearest [`Field`], which is left without a value. An unknown key is reported
//! and skipped. serde-saphyr's deserializer stops at the first mistake, where `wrong-types.errors` lists them all.

use kube_rewire_core::text::{quote, suggest};
use kube_rewire_input::document::{Key, Node, Scalar, Value};
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, SeqAccess, Visitor};

use super::field::{FIELD, Field, SHAPE};
use super::report::{Report, unknown};

pub(super) fn read<T: DeserializeOwned>(root: &Node, report: &Report) -> Field<T> {
    let value = T::deserialize(Reader { node: root, report, is_misspelled: false });
    Field { at: root.at, value: value.map_err(|error| report.add(root.at, error)).ok(), is_stated: true }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    report: &'a Report,
    /// The node's key is a misspelling of a known key. That key then counts as stated with no value, so that it is
    /// not reported as missing too.
    is_misspelled: bool,
}

impl<'a> Reader<'a> {
    fn child(self, node: &'a Node) -> Self {
        Self { node, ..self }
    }

    fn expected(self, wanted: &str) -> Error {
        let found = match &self.node.value {
            Value::Scalar(_, Scalar::Null) => "nothing".into(),
            Value::Scalar(text, Scalar::Text) => format!("the text {}", quote(text)),
            Value::Scalar(text, _) => text.chars().take(40).collect(),
            Value::List(_) => "a list".into(),
            Value::Map(_) => "a mapping".into(),
        };
        Error::custom(format!("expected {wanted}, found {found}"))
    }

    fn members(self) -> Result<&'a [(Key, Node)], Error> {
        match &self.node.value {
            Value::Map(members) => Ok(members),
            _ => Err(self.expected("a mapping")),
        }
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        serde_json::to_value(self.node).and_then(|json| json.deserialize_any(visitor)).map_err(Error::custom)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.value {
            Value::Scalar(_, Scalar::Bool(value)) => visitor.visit_bool(value),
            _ => Err(self.expected("true or false")),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.value {
            Value::Scalar(_, Scalar::Unsigned(number)) => visitor.visit_u64(number),
            _ => Err(self.expected("a positive whole number")),
        }
    }

    /// Any scalar will do, as written: a namespace or a digest may consist of digits.
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.node.text().ok_or_else(|| self.expected("text"))?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Value::List(items) = &self.node.value else { return Err(self.expected("a list, as in [a, b]")) };
        visitor.visit_seq(SeqDeserializer::new(items.iter().map(|item| self.child(item))))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let members = self.members()?.iter().map(|(key, value)| (&*key.name, self.child(value)));
        visitor.visit_map(MapDeserializer::new(members))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let mut members = Vec::new();
        let mut meant = Vec::new();
        for (key, value) in self.members()? {
            if !known.contains(&&*key.name) {
                self.report.add(key.at, unknown("key", &key.name, known));
                meant.extend(suggest(&key.name, known.iter().copied()).map(|name| (name, value)));
            } else if !value.is_null() {
                members.push((&*key.name, self.child(value)));
            }
        }
        for (name, value) in meant {
            if members.iter().all(|(stated, _)| *stated != name) {
                members.push((name, Self { is_misspelled: true, ..self.child(value) }));
            }
        }
        visitor.visit_map(MapDeserializer::new(members.into_iter()))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.node.text() {
            Some(word) if known.contains(&word) => visitor.visit_enum(word.into_deserializer()),
            Some(word) => Err(Error::custom(unknown("value", word, known))),
            None => Err(self.expected(&format!("one of {}", known.join(", ")))),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        match (name, &self.node.value) {
            (FIELD, _) => {
                let place = [self.node.at.line, self.node.at.column].into_iter();
                visitor.visit_seq(FieldParts { place, reader: self })
            }
            (SHAPE, Value::Scalar(_, Scalar::Null)) => Err(self.expected("a name or a mapping")),
            (SHAPE, Value::Scalar(..)) => self.deserialize_string(visitor),
            (SHAPE, Value::List(_)) => self.deserialize_seq(visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 f32 f64 char str bytes byte_buf option unit unit_struct tuple tuple_struct identifier
        ignored_any
    }
}

impl IntoDeserializer<'_> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// A [`Field`] as a sequence: its line, its column, and its value unless that is wrong.
struct FieldParts<'a> {
    place: std::array::IntoIter<u32, 2>,
    reader: Reader<'a>,
}

impl<'de> SeqAccess<'de> for FieldParts<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        let Reader { node, report, is_misspelled } = self.reader;
        match self.place.next() {
            Some(number) => seed.deserialize(number.into_deserializer()).map(Some),
            None if is_misspelled => Ok(None),
            None => Ok(seed.deserialize(self.reader).map_err(|error| report.add(node.at, error)).ok()),
        }
    }
}
