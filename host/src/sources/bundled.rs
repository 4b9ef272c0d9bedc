//! The plugins that the host carries: every component in `bundled/`, which `cargo xtask plugins` builds.

/// This is a static because a constant would be copied into each codegen unit that uses it.
pub static PLUGINS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    PLUGINS.iter().map(|(name, _)| *name)
}

pub fn get(name: &str) -> Option<&'static [u8]> {
    PLUGINS.iter().find(|(other, _)| *other == name).map(|(_, bytes)| *bytes)
}
