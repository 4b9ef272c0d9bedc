//! A new plugin in Python.

use kube_rewire_sdk::__private::WIT;

use super::recipe::{Recipe, Role, template};

pub fn recipe(name: &str, role: Role) -> Recipe {
    let component = format!("{}.wasm", name.replace('-', "_"));
    let world = format!("described-{}-plugin", role.name());
    Recipe {
        source: "plugin.py",
        install: Some("python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"),
        build: format!(".venv/bin/componentize-py -d wit -w {world} componentize app -o {component}"),
        test: "python3 -m unittest",
        component,
        templates: vec![
            ("plugin.py", template!(role, "plugin.py")),
            ("test_plugin.py", template!(role, "test_plugin.py")),
            ("app.py", template!(role, "app.py")),
            ("common.py", template!("python/common.py")),
            ("requirements.txt", template!("python/requirements.txt")),
            ("README.md", template!("python/README.md")),
            (".gitignore", template!("python/gitignore")),
        ],
        copies: vec![("wit/plugin.wit".into(), WIT.to_owned())],
    }
}
