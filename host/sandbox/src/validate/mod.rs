//! Refuses what is no plugin or would cost too much to compile, and wraps a core module as a component.

mod core_module;

use std::borrow::Cow;

pub use core_module::CoreModule;
use kube_rewire_core::text;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wasmparser::{Parser, Payload};
use wit_component::ComponentEncoder;

use crate::error::{Language, LoadError};
use crate::limits::{MAX_COMPONENT, MAX_FUNCTION};

/// Why a core module cannot be made a component.
pub struct WrapError(pub String);

impl WrapError {
    fn new(error: impl std::fmt::Display) -> Self {
        Self(text::message(&format!("{error:#}")))
    }
}

/// Checks the limits on size, and allocates next to nothing. It gives the interfaces of a core module that does not
/// carry its own WIT, as Go's do not.
pub fn admit(bytes: &[u8]) -> Result<Option<CoreModule>, LoadError> {
    if bytes.is_empty() {
        return Err(LoadError::Empty);
    } else if bytes.len() > MAX_COMPONENT {
        return Err(LoadError::TooLarge);
    } else if !bytes.starts_with(b"\0asm") {
        return Err(LoadError::NotWasm(Language::of(bytes)));
    }
    let mut has_wit = Parser::is_component(bytes);
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::CodeSectionEntry(body) if body.as_bytes().len() > MAX_FUNCTION => {
                return Err(LoadError::FunctionTooLarge(body.as_bytes().len()));
            }
            Payload::CustomSection(section) => has_wit |= section.name().starts_with("component-type"),
            _ => {}
        }
    }
    (!has_wit).then(|| CoreModule::read(bytes)).transpose()
}

/// The component to compile: `bytes`, or a wrapper around them.
pub fn as_component(bytes: &[u8]) -> Result<Cow<'_, [u8]>, WrapError> {
    if Parser::is_component(bytes) {
        return Ok(bytes.into());
    }
    let mut module = bytes.to_vec();
    if let Some(interfaces) = admit(bytes).map_err(WrapError::new)? {
        interfaces.embed_wit(&mut module).map_err(WrapError::new)?;
    }
    // The encoder leaves the adapter out where the module imports nothing from it.
    let encoder = ComponentEncoder::default().module(&module).and_then(|encoder| encoder.adapter(PREVIEW_1, ADAPTER));
    encoder.and_then(|mut encoder| encoder.encode()).map(Cow::Owned).map_err(WrapError::new)
}
