//! The components that tests load: those of `tests/plugins`, and the bundled ones as files.

use std::path::PathBuf;

use rewire_harness::repository;
use serde_json::{Value, json};

use crate::merged;

/// Where the component of a folder of `tests/plugins` is.
pub fn built(name: &str) -> PathBuf {
    let path = repository().join(format!("target/test-plugins/{name}.wasm"));
    assert!(path.is_file(), "{} is missing: run the tests with `cargo xtask test`", path.display());
    path
}

/// A bundled component.
pub fn bundled(name: &str) -> Vec<u8> {
    std::fs::read(repository().join(format!("host/bundled/{name}.wasm"))).unwrap()
}

/// `component` under another digest, as if it had been built again.
pub fn rebuilt(component: &[u8], build: usize) -> Vec<u8> {
    // A custom section: its id, its size, the length of its name, the name, and the content.
    [component, &[0, 14, 5], b"build", &(build as u64).to_le_bytes()].concat()
}

/// What `status` calls a component.
pub fn digest(component: &[u8]) -> String {
    let hash = <sha2::Sha256 as sha2::Digest>::digest(component);
    format!("sha256:{}", hash.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

/// A use of the plugin in `tests/plugins/unruly`, whose source lists its settings.
pub fn unruly(settings: Value) -> Value {
    json!({"plugin": "unruly", "settings": settings})
}

/// `config` with an entry for [`unruly`] that has these keys. Unless they say otherwise it has time enough on the
/// busiest machine.
pub fn with_unruly(config: Value, keys: Value) -> Value {
    let entry = merged(json!({"source": built("unruly"), "limits": {"time": "10m"}}), keys);
    merged(config, json!({"plugins": {"unruly": entry}}))
}
