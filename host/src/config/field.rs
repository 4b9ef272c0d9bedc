//! Wrappers that record where a value stands in the file, and let reading go on when that value is wrong.
//!
//! Only `de` can deserialize them. It recognizes them by the newtype names [`FIELD`] and [`SHAPE`].

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use kube_rewire_input::document::Mark;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};

pub(super) const FIELD: &str = "$Field";
pub(super) const SHAPE: &str = "$Shape";

/// A key's value or a list's element, and where it stands.
pub(super) struct Field<T> {
    pub at: Mark,
    /// `None` where it is not stated, or is wrong and has been reported.
    pub value: Option<T>,
    /// False for a key that is absent or null.
    pub is_stated: bool,
}

/// A list whose elements keep their places.
pub(super) type List<T> = Field<Vec<Field<T>>>;

impl<T> Field<T> {
    pub fn get(&self) -> Option<&T> {
        self.value.as_ref()
    }
}

impl<T> List<T> {
    pub fn items(&self) -> &[Field<T>] {
        self.value.as_deref().unwrap_or_default()
    }
}

impl<T> Default for Field<T> {
    fn default() -> Self {
        Self { at: Mark::START, value: None, is_stated: false }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Field<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(FIELD, FieldVisitor(PhantomData))
    }
}

struct FieldVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for FieldVisitor<T> {
    type Value = Field<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a line, a column and perhaps a value")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Field<T>, A::Error> {
        let mut number = || parts.next_element()?.ok_or_else(|| de::Error::invalid_length(0, &self));
        let at = Mark { line: number()?, column: number()? };
        Ok(Field { at, value: parts.next_element()?, is_stated: true })
    }
}

impl<T: JsonSchema> JsonSchema for Field<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// What may be written as a bare name, as a list, or in full as the mapping `T`.
pub(super) enum Shape<T> {
    Name(String),
    List(Vec<Field<Shape<T>>>),
    Full(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Shape<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(SHAPE, ShapeVisitor(PhantomData))
    }
}

struct ShapeVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ShapeVisitor<T> {
    type Value = Shape<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name or a mapping")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Shape<T>, E> {
        Ok(Shape::Name(name.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Shape<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Shape::List)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, mapping: D) -> Result<Shape<T>, D::Error> {
        T::deserialize(mapping).map(Shape::Full)
    }
}
