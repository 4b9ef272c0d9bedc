//! The trait behind `#[derive(Describe)]`, and its implementations for the types of settings.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::settings::{ApiVersion, FieldPath, GoDuration, Kind, Parsed, WildPath};
use crate::{Description, EventKind, plugin};

/// The members of a schema that accepts every value.
pub const ANY_VALUE: &str = r#""$comment":"the plugin does not describe this value""#;

/// A plugin, or the type of one of its settings.
pub trait Described {
    /// The summary of the type's doc comment.
    const PURPOSE: &'static str = "";

    /// Appends the members of the type's JSON Schema: at least one, and no braces around them.
    fn schema(json: &mut String);

    /// Declares what holds for every value.
    fn declare_constants(_: &mut Description) {}

    /// Declares all that holds for this value.
    fn declare(&self, _: &mut Description) {}
}

/// Describes `T` whether or not it is [`Described`]. Rust prefers an inherent function where its bounds hold, and
/// otherwise takes that of [`Undescribed`]. This works only where `T` is a concrete type, so only macros use it.
pub struct Probe<T>(PhantomData<T>);

impl<T: Described> Probe<T> {
    /// See [`Described::schema`].
    pub fn schema(json: &mut String) {
        T::schema(json);
    }

    /// See [`Described::declare`].
    pub fn declare(value: &T, description: &mut Description) {
        value.declare(description);
    }

    /// The contract's `description.describe`.
    pub fn describe(settings: Option<&[u8]>) -> String
    where
        T: DeserializeOwned,
    {
        let plugin = settings.and_then(|settings| plugin::configure::<T>(settings, &[]).ok());
        Description::render(T::PURPOSE, T::schema, |description| match &plugin {
            Some(plugin) => plugin.declare(description),
            None => T::declare_constants(description),
        })
    }
}

/// The functions of a [`Probe`] whose type is not [`Described`].
pub trait Undescribed<T> {
    /// Accepts every value.
    fn schema(json: &mut String) {
        json.push_str(ANY_VALUE);
    }

    /// Declares nothing.
    fn declare(_: &T, _: &mut Description) {}

    /// Gives an empty description.
    fn describe(_: Option<&[u8]>) -> String {
        "{}".to_owned()
    }
}

impl<T> Undescribed<T> for Probe<T> {}

macro_rules! scalars {
    ($($members:literal: $($ty:ty),+;)+) => {
        $($(impl Described for $ty {
            fn schema(json: &mut String) {
                json.push_str($members);
            }
        })+)+
    };
}

scalars! {
    r#""type":"boolean""#: bool;
    r#""type":"integer""#: i8, i16, i32, i64, isize;
    r#""type":"integer","minimum":0"#: u8, u16, u32, u64, usize;
    r#""type":"number""#: f32, f64;
    r#""type":"string""#: String, char, ApiVersion, Kind, GoDuration;
    r#""enum":["create","update","delete","generic"]"#: EventKind;
}

impl<T> Described for Parsed<T> {
    fn schema(json: &mut String) {
        String::schema(json);
    }
}

macro_rules! paths {
    ($($ty:ty),+) => {
        $(impl Described for $ty {
            fn schema(json: &mut String) {
                json.push_str(r#""type":"string","format":"json-pointer""#);
            }

            fn declare(&self, description: &mut Description) {
                description.looks_at(self);
            }
        })+
    };
}

paths!(FieldPath, WildPath);

macro_rules! containers {
    ($($start:literal T $end:literal, $values:ident: $($name:ident<$($key:ident)?>),+;)+) => {
        $($(impl<$($key,)? T: Described> Described for $name<$($key,)? T> {
            fn schema(json: &mut String) {
                json.push_str($start);
                T::schema(json);
                json.push_str($end);
            }

            fn declare(&self, description: &mut Description) {
                self.$values().for_each(|value| value.declare(description));
            }
        })+)+
    };
}

containers! {
    "" T "", iter: Option<>;
    r#""type":"array","items":{"# T "}", iter: Vec<>, BTreeSet<>, HashSet<>;
    r#""type":"object","additionalProperties":{"# T "}", values: BTreeMap<K>, HashMap<K>;
}
