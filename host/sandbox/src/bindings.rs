//! The code that wasmtime generates from the contract in `wit/`.

wasmtime::component::bindgen!({
    path: "wit",
    inline: "package rewire:host; world plugin {
        include rewire:plugin/described-full-plugin@1.0.0;
        import rewire:plugin/readers@1.0.0;
        export rewire:plugin/reconciler@1.0.0;
    }",
    world: "rewire:host/plugin",
    imports: { default: trappable },
});

/// The version of the contract.
pub const CONTRACT: &str = "1.0.0";
