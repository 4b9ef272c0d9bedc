//! Tells a unit struct, such as `struct Users;`, from a plugin that has settings.

use std::fmt;

use serde::de::value::UnitDeserializer;
use serde::de::{self, DeserializeOwned};

/// The one value of `T`, if it is a unit struct.
pub(crate) fn value<T: DeserializeOwned>() -> Option<T> {
    if size_of::<T>() == 0 { T::deserialize(UnitDeserializer::<NotUnit>::new()).ok() } else { None }
}

/// An error with no message, so that the question is settled at compile time and adds no code to other plugins.
#[derive(Debug)]
struct NotUnit;

impl de::Error for NotUnit {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }

    #[inline(always)]
    fn invalid_type(_: de::Unexpected<'_>, _: &dyn de::Expected) -> Self {
        Self
    }
}

impl fmt::Display for NotUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("not a unit struct")
    }
}

impl std::error::Error for NotUnit {}
