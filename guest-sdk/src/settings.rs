//! Types for a plugin's settings. Each checks its text, so that a mistake rejects the configuration
//! and does not wait for an event.
//!
//! ```
//! use kube_rewire_sdk::settings::{ApiVersion, FieldPath, GoDuration, Kind, Parsed, WildPath};
//! use kube_rewire_sdk::{Selector, prelude::*};
//!
//! #[derive(Deserialize)]
//! #[serde(deny_unknown_fields, rename_all = "camelCase")]
//! struct Settings {
//!     api_version: ApiVersion,    // apps/v1
//!     kind: Kind,                 // Deployment
//!     since: FieldPath,           // /status/lastScanTime
//!     names: WildPath,            // /spec/secrets/*/name
//!     every: GoDuration,          // 1h30m
//!     selector: Parsed<Selector>, // tier in (web,api)
//! }
//! ```

use std::fmt::Display;
use std::ops::Deref;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

use crate::syntax::duration;
use crate::syntax::path::{self, Stars};

macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name(String);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                $check(text).map(|()| Self(text.to_owned()))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Parsed::deserialize(deserializer).map(|parsed| parsed.0)
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }
    };
}

checked_text!(
    /// The path of one field, such as `/spec/replicas`. It holds no `*`.
    FieldPath,
    |text| path::check(text, Stars::Refused)
);

checked_text!(
    /// A path in which `*` may stand for every element or member, such as `/subjects/*/name`.
    WildPath,
    |text| path::check(text, Stars::Allowed)
);

checked_text!(
    /// A group and version, such as `apps/v1`, or `v1` for the core group.
    ApiVersion,
    check_api_version
);

checked_text!(
    /// The name of a kind, such as `Deployment`.
    Kind,
    check_kind
);

fn check_api_version(text: &str) -> Result<(), String> {
    let valid = match text.split_once('/') {
        Some((group, version)) => is_word(group, "-.") && is_word(version, "-"),
        None => is_word(text, "-"),
    };
    if valid { Ok(()) } else { Err(format!("{text:?} is not an apiVersion such as v1 or apps/v1")) }
}

fn check_kind(text: &str) -> Result<(), String> {
    if is_word(text, "-") { Ok(()) } else { Err(format!("{text:?} is not a kind such as Deployment")) }
}

fn is_word(text: &str, marks: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// A duration as Go writes it, such as `90s` or `1h30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GoDuration(pub Duration);

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        duration::parse(&String::deserialize(deserializer)?).map(Self).map_err(de::Error::custom)
    }
}

impl Deref for GoDuration {
    type Target = Duration;

    fn deref(&self) -> &Duration {
        &self.0
    }
}

/// Any type that parses from a string, such as a [`Selector`](crate::Selector) or a regex.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(de::Error::custom)
    }
}

impl<T> Deref for Parsed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
