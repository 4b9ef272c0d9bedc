//! This crate's own files. `rewire new` copies them into a new plugin, which then needs no checkout of rewire.

macro_rules! files {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../", $path)))),*] };
}

/// `Cargo.toml`. In a checkout it inherits values from the workspace.
pub static MANIFEST: &str = include_str!("../Cargo.toml");

/// The plugin contract.
pub static WIT: &str = include_str!("../wit/plugin.wit");

/// Every other file, by its path in the crate.
pub static FILES: &[(&str, &str)] = files![
    "LICENSE",
    "src/backend/bindings.rs",
    "src/backend/exports.rs",
    "src/backend/imports.rs",
    "src/backend/mod.rs",
    "src/backend/native.rs",
    "src/cache.rs",
    "src/error.rs",
    "src/event.rs",
    "src/json.rs",
    "src/lib.rs",
    "src/log.rs",
    "src/object.rs",
    "src/plugin.rs",
    "src/request.rs",
    "src/settings.rs",
    "src/sources.rs",
    "src/syntax/duration.rs",
    "src/syntax/mod.rs",
    "src/syntax/path.rs",
    "src/syntax/selector.rs",
    "src/testing/call.rs",
    "src/testing/document.rs",
    "src/testing/event.rs",
    "src/testing/host.rs",
    "src/testing/loaded.rs",
    "src/testing/mod.rs",
];

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::{Path, PathBuf};

    fn files_under(folder: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
    }

    #[test]
    fn every_source_file_of_the_sdk_is_embedded() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut found = files_under(&root.join("src"));
        found.sort();
        let sources = super::FILES.iter().filter(|(name, _)| name.starts_with("src/"));
        assert_eq!(found, sources.map(|(name, _)| root.join(name)).collect::<Vec<_>>());
    }
}
