//! The code that wasmtime generates from the contract in `wit/`.

wasmtime::component::bindgen!({
    path: "wit",
    world: "described-full-plugin",
    imports: { default: trappable },
});

/// The version of the contract.
pub const CONTRACT: &str = "1.0.0";
