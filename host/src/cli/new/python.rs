//! A new plugin in Python.

use kube_rewire_sdk::__private::WIT;

use super::recipe::{Recipe, Role, readme, template};

/// `scaffold/python/rewire` is a link to the SDK, which `cargo package` follows.
macro_rules! sdk {
    ($($path:literal),* $(,)?) => {
        &[$((concat!("rewire/", $path), include_str!(concat!("../../../scaffold/python/rewire/", $path)))),*]
    };
}

const SDK: &[(&str, &str)] = sdk![
    "__init__.py",
    "_cache.py",
    "_calls.py",
    "_contract.py",
    "_desired.py",
    "_errors.py",
    "_event.py",
    "_imports.py",
    "_object.py",
    "_plugin.py",
    "_request.py",
    "_settings.py",
    "_syntax.py",
    "component.py",
    "py.typed",
    "testing/__init__.py",
    "testing/_cache.py",
    "testing/_document.py",
    "testing/_events.py",
    "testing/_host.py",
];

const LICENSE: &str = include_str!("../../../LICENSE");

pub fn recipe(name: &str, role: Role) -> Recipe {
    let component = format!("{}.wasm", name.replace('-', "_"));
    let world = format!("described-{}-plugin", role.name());
    let copies = SDK.iter().copied().chain([("rewire/LICENSE", LICENSE), ("wit/plugin.wit", WIT)]);
    Recipe {
        source: "plugin.py",
        install: Some("python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"),
        build: format!(".venv/bin/componentize-py -d wit -w {world} componentize app -o {component}"),
        test: "python3 -m unittest",
        component,
        templates: vec![
            ("plugin.py", template!(role, "plugin.py")),
            ("test_plugin.py", template!(role, "test_plugin.py")),
            ("app.py", template!("python/app.py")),
            ("requirements.txt", template!("python/requirements.txt")),
            ("README.md", readme!(role, "python")),
            (".gitignore", template!("python/gitignore")),
        ],
        copies: copies.map(|(name, content)| (name.to_owned(), content.to_owned())).collect(),
    }
}
