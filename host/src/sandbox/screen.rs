//! Refuses what would cost too much to compile, and wraps a core module as a component.

use std::borrow::Cow;

use wasmparser::{Parser, Payload};

pub const MAX_COMPONENT: usize = 64 << 20;
/// Compiling takes more than linear time in the size of a function.
const MAX_FUNCTION: usize = 1 << 20;

/// The component to compile.
pub fn admit(bytes: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    if bytes.is_empty() {
        return Err("it is empty".into());
    } else if bytes.len() > MAX_COMPONENT {
        return Err(format!("it is larger than the limit of {} MiB", MAX_COMPONENT >> 20));
    } else if !bytes.starts_with(b"\0asm") {
        return Err("it is not WebAssembly; build it with `cargo build --release --target wasm32-wasip2`".into());
    }
    let mut has_metadata = false;
    for payload in Parser::new(0).parse_all(bytes) {
        match payload.map_err(|error| format!("it is damaged or cut short: {error}"))? {
            Payload::CodeSectionEntry(body) if body.as_bytes().len() > MAX_FUNCTION => {
                let size = body.as_bytes().len();
                return Err(format!("a function has {size} bytes, more than the limit of {} MiB", MAX_FUNCTION >> 20));
            }
            Payload::CustomSection(section) => has_metadata |= section.name().starts_with("component-type"),
            _ => {}
        }
    }
    if Parser::is_component(bytes) {
        return Ok(bytes.into());
    }
    if !has_metadata {
        return Err("it is a core module without wit-bindgen's metadata, not a component; \
                    build it with `cargo build --release --target wasm32-wasip2`"
            .into());
    }
    let wrapped = wit_component::ComponentEncoder::default().module(bytes).and_then(|mut encoder| encoder.encode());
    wrapped.map(Cow::Owned).map_err(|error| format!("it is a core module that cannot be wrapped: {error:#}"))
}
