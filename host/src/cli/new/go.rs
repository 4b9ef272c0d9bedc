//! A new plugin in Go.

use super::recipe::{Recipe, Role, readme, template};

/// The files of `guest-sdk/go` but for its tests, as `build.rs` lists them.
static SDK: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/go_sdk.rs"));

pub fn recipe(role: Role) -> Recipe {
    let (plugin, tests) = match role {
        Role::Mapper => (template!("go/mapper/plugin.go"), template!("go/mapper/plugin_test.go")),
        Role::Predicate => (template!("go/predicate/plugin.go"), template!("go/predicate/plugin_test.go")),
        Role::Reconciler => (template!("go/reconciler/plugin.go"), template!("go/reconciler/plugin_test.go")),
    };
    Recipe {
        source: "plugin.go",
        install: None,
        build: "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o plugin.wasm .".into(),
        test: "go test",
        component: "plugin.wasm".into(),
        templates: vec![
            ("go.mod", template!("go/go.mod.in")),
            ("plugin.go", plugin),
            ("plugin_test.go", tests),
            ("README.md", readme!(role, "go")),
            (".gitignore", template!("go/gitignore")),
        ],
        copies: SDK.iter().map(|(name, content)| (format!("sdk/{name}"), (*content).to_owned())).collect(),
    }
}
