//! Hands libFuzzer's inputs to the target that `REWIRE_FUZZ_TARGET` names.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<rewire_fuzz::Target> = LazyLock::new(|| {
    let name = std::env::var("REWIRE_FUZZ_TARGET").unwrap_or_default();
    rewire_fuzz::TARGETS.iter().find(|(other, _)| *other == name).expect("REWIRE_FUZZ_TARGET names no target").1
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| TARGET(data));
