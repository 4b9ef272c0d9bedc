//! The plugins that the host carries. `cargo xtask plugins` builds them from `plugins/`.

macro_rules! bundled {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_bytes!(concat!("../../bundled/", $name, ".wasm")))),*]
    };
}

/// As a constant, it would be in the binary once for each part of the crate that uses it.
static PLUGINS: &[(&str, &[u8])] = bundled![
    "annotations-changed",
    "cel",
    "event-kind",
    "field-changed",
    "field-ref",
    "generation-changed",
    "label-selector",
    "labels-changed",
    "namespace",
    "owner",
    "placement-decision",
    "policyset-diff",
    "referenced-by",
    "rescan-due",
    "resource-version-changed",
    "self",
];

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    PLUGINS.iter().map(|(name, _)| *name)
}

pub fn get(name: &str) -> Option<&'static [u8]> {
    PLUGINS.iter().find(|(other, _)| *other == name).map(|(_, bytes)| *bytes)
}
