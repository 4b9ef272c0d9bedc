//! A new plugin in Rust.

use kube_rewire_sdk::__private::standalone_copy;

use super::recipe::{Recipe, Role, readme, template};

pub fn recipe(name: &str, role: Role) -> Recipe {
    Recipe {
        source: "src/lib.rs",
        install: Some("rustup target add wasm32-wasip2"),
        build: "cargo build --release --target wasm32-wasip2".into(),
        test: "cargo test",
        component: format!("target/wasm32-wasip2/release/{}.wasm", name.replace('-', "_")),
        templates: vec![
            ("Cargo.toml", template!("rust/Cargo.toml.in")),
            ("src/lib.rs", template!(role, "lib.rs")),
            ("README.md", readme!(role, "rust")),
            (".gitignore", template!("rust/gitignore")),
        ],
        copies: standalone_copy().into_iter().map(|(name, content)| (format!("sdk/{name}"), content)).collect(),
    }
}
