//! Why replay input cannot be played.

use kube_rewire_core::object::ObjectError;
use kube_rewire_core::text::quote;
use kube_rewire_input::Position;

use super::recording::VERSION;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] kube_rewire_input::Error),
    #[error("{0}: {1}")]
    Item(Position, ItemError),
}

/// What is wrong with one well-formed item of input.
#[derive(Debug, thiserror::Error)]
pub enum ItemError {
    #[error("unknown event type {}; {advice}", quote(.found))]
    UnknownType { found: String, advice: String },
    #[error("bad {0:?}: {1}")]
    Member(&'static str, serde_json::Error),
    #[error("the watch event has no \"object\"")]
    NoObject,
    #[error("the object has no {name:?} that is text{advice}")]
    NoType { name: &'static str, advice: String },
    #[error("{} is no apiVersion or kind: it holds a space, or something that is not ASCII", quote(.0))]
    BadType(String),
    #[error("cannot use this {0}: {1}")]
    Object(String, ObjectError),
    #[error("the recording has the format version {0}, and this rewire reads up to {VERSION}; use a newer one")]
    NewerFormat(u64),
    #[error("this line belongs to a recording, whose first line is missing")]
    NoHeader,
}
