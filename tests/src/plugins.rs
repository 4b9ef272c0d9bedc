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

/// `component` with one more module, whose only function has this body. It takes an `i32` and gives one.
pub fn with_function(component: &[u8], body: &[u8]) -> Vec<u8> {
    let sized = |content: &[u8]| [&leb128(content.len()), content].concat();
    let code = sized(&[&[1], &sized(body)[..]].concat());
    // The header, and the sections of types, functions, exports and code.
    let start = b"\0asm\x01\0\0\0\x01\x06\x01\x60\x01\x7f\x01\x7f\x03\x02\x01\0\x07\x05\x01\x01f\0\0\x0a";
    [component, &[1], &sized(&[start, &code[..]].concat())].concat()
}

/// A valid mapper that takes gigabytes to compile: 4,000 locals of one function live across 6,000 loops.
pub fn hard_to_compile() -> Vec<u8> {
    const LOCALS: usize = 4000;
    const LOOPS: usize = 6000;
    let mut body = [&[1], &leb128(LOCALS)[..], &[0x7f]].concat();
    for local in 1..=LOCALS {
        // local.get, i32.const 3, i32.rotl, local.set
        body.extend([&[0x20], &leb128(local - 1)[..], &[0x41, 3, 0x77, 0x21], &leb128(local)].concat());
    }
    // loop, local.get 0, br_if 0, end
    body.extend([0x03, 0x40, 0x20, 0, 0x0d, 0, 0x0b].repeat(LOOPS));
    body.extend([0x20, 0]);
    for local in 1..=LOCALS {
        // local.get, i32.add
        body.extend([&[0x20], &leb128(local)[..], &[0x6a]].concat());
    }
    body.push(0x0b);
    with_function(&bundled("self"), &body)
}

/// A number below 2²⁸, in four bytes.
fn leb128(number: usize) -> [u8; 4] {
    [0, 7, 14, 21].map(|shift| (number >> shift) as u8 & 0x7f | if shift < 21 { 0x80 } else { 0 })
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
