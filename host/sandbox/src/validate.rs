//! Refuses what would cost too much to compile, and wraps a core module as a component.

use std::borrow::Cow;

use kube_rewire_core::text;
use wasmparser::{Parser, Payload};

use crate::error::LoadError;
use crate::limits::{MAX_COMPONENT, MAX_FUNCTION};

/// Why a core module cannot be made a component.
pub struct WrapError(pub String);

/// Checks the limits on size, in one pass that allocates next to nothing.
pub fn admit(bytes: &[u8]) -> Result<(), LoadError> {
    if bytes.is_empty() {
        return Err(LoadError::Empty);
    } else if bytes.len() > MAX_COMPONENT {
        return Err(LoadError::TooLarge);
    } else if !bytes.starts_with(b"\0asm") {
        return Err(LoadError::NotWasm);
    }
    let mut has_metadata = false;
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::CodeSectionEntry(body) if body.as_bytes().len() > MAX_FUNCTION => {
                return Err(LoadError::FunctionTooLarge(body.as_bytes().len()));
            }
            Payload::CustomSection(section) => has_metadata |= section.name().starts_with("component-type"),
            _ => {}
        }
    }
    if Parser::is_component(bytes) || has_metadata { Ok(()) } else { Err(LoadError::BareModule) }
}

/// The component to compile: `bytes`, or a wrapper around them.
pub fn as_component(bytes: &[u8]) -> Result<Cow<'_, [u8]>, WrapError> {
    if Parser::is_component(bytes) {
        return Ok(bytes.into());
    }
    let wrapped = wit_component::ComponentEncoder::default().module(bytes).and_then(|mut encoder| encoder.encode());
    wrapped.map(Cow::Owned).map_err(|error| WrapError(text::message(&format!("{error:#}"))))
}
