//! This crate's own files. `rewire new` copies them into a new plugin, which then needs no checkout of rewire.

macro_rules! files {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../", $path)))),*] };
}

/// `Cargo.toml`. In a checkout it inherits values from the workspace.
static MANIFEST: &str = include_str!("../Cargo.toml");

/// The plugin contract.
pub static WIT: &str = include_str!("../wit/plugin.wit");

/// The files of the derive's crate, by their path in it.
static DERIVE_FILES: &[(&str, &str)] = kube_rewire_sdk_derive::sources!();

/// Every other file, by its path in the crate.
static FILES: &[(&str, &str)] = files![
    "LICENSE",
    "src/backend/bindings.rs",
    "src/backend/exports.rs",
    "src/backend/imports.rs",
    "src/backend/mod.rs",
    "src/backend/native.rs",
    "src/cache.rs",
    "src/described.rs",
    "src/description.rs",
    "src/error.rs",
    "src/event.rs",
    "src/json.rs",
    "src/lib.rs",
    "src/log.rs",
    "src/object.rs",
    "src/plugin.rs",
    "src/reconciler/context.rs",
    "src/reconciler/desired.rs",
    "src/reconciler/failure.rs",
    "src/reconciler/mod.rs",
    "src/request.rs",
    "src/settings.rs",
    "src/sources.rs",
    "src/syntax/duration.rs",
    "src/syntax/label_selector.rs",
    "src/syntax/mod.rs",
    "src/syntax/path.rs",
    "src/syntax/reference.rs",
    "src/syntax/selector.rs",
    "src/testing/call.rs",
    "src/testing/document.rs",
    "src/testing/event.rs",
    "src/testing/host.rs",
    "src/testing/loaded.rs",
    "src/testing/mod.rs",
    "src/testing/reconciled.rs",
    "src/unit.rs",
];

/// The files of a copy of the SDK that builds outside this workspace, by their paths.
pub fn standalone_copy() -> Vec<(String, String)> {
    let own = [("Cargo.toml", MANIFEST), ("wit/plugin.wit", WIT)].into_iter().chain(FILES.iter().copied());
    let derive = DERIVE_FILES.iter().map(|&(name, content)| (format!("derive/{name}"), content));
    let copy = |(name, content): (String, &str)| {
        let content = if name.ends_with("Cargo.toml") { standalone(content) } else { content.to_owned() };
        (name, content)
    };
    own.map(|(name, content)| (name.to_owned(), content)).chain(derive).map(copy).collect()
}

/// Fills in what a manifest of the SDK inherits from the workspace.
fn standalone(manifest: &str) -> String {
    let inherited = [
        ("rust-version", env!("CARGO_PKG_RUST_VERSION")),
        ("version", env!("CARGO_PKG_VERSION")),
        ("license", env!("CARGO_PKG_LICENSE")),
        ("repository", env!("CARGO_PKG_REPOSITORY")),
        ("edition", "2024"),
    ];
    // `cargo package` turns the dependency on the derive into this table, and removes its path.
    let derive = "[dependencies.kube-rewire-sdk-derive]\n";
    let manifest = manifest.replace(derive, &format!("{derive}path = \"derive\"\n"));
    let line = |line: &str| {
        let key = line.split(" = ").next().unwrap_or_default();
        match key.strip_suffix(".workspace") {
            Some(key) => inherited.iter().filter(|it| it.0 == key).map(|it| format!("{key} = {:?}\n", it.1)).collect(),
            // The workspace's lints are for this repository alone.
            None if matches!(key, "[lints]" | "workspace") => String::new(),
            None => format!("{line}\n"),
        }
    };
    manifest.lines().map(line).collect()
}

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
