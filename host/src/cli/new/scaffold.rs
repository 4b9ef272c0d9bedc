//! The files of a new plugin. They hold the SDK and the contract too, so the folder needs no checkout and no registry
//! that has rewire's crates.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use kube_rewire_sdk::__private::{WIT, standalone_copy};

use crate::error::HostError;

/// Reads from `scaffold/`. A manifest there is named `Cargo.toml.in`, or `cargo package` would leave its folder out.
macro_rules! template {
    ($($part:expr),+) => { include_str!(concat!("../../../scaffold/", $($part),+)) };
}

/// Names that a new plugin cannot have: the crates that it is built with, and the mapper that its configuration needs.
const TAKEN: [&str; 9] =
    ["alloc", "core", "kube_rewire_sdk", "proc_macro", "self", "serde", "serde_json", "std", "test"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
}

pub struct Scaffold {
    name: String,
    language: Language,
    is_predicate: bool,
}

impl Scaffold {
    pub fn new(name: &str, language: Language, is_predicate: bool) -> Result<Self, HostError> {
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        if !is_word || !name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.len() > 64 {
            let rule = "start with a letter, and use at most 64 letters, digits, - and _";
            return Err(HostError::input(format!("{name:?} cannot name a plugin: {rule}, as in by-label")));
        } else if TAKEN.contains(&&*name.replace('-', "_")) {
            return Err(HostError::input(format!(
                "{name:?} cannot name a plugin: something that it needs has that name; try my-{name}"
            )));
        }
        Ok(Self { name: name.to_owned(), language, is_predicate })
    }

    pub fn role(&self) -> &'static str {
        if self.is_predicate { "predicate" } else { "mapper" }
    }

    /// The file to edit.
    pub fn source(&self) -> &'static str {
        match self.language {
            Language::Rust => "src/lib.rs",
            Language::Python => "plugin.py",
        }
    }

    /// The commands that lead, in its folder, to the first replay.
    pub fn steps(&self) -> [String; 3] {
        let install = match self.language {
            Language::Rust => "rustup target add wasm32-wasip2",
            Language::Python => "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
        };
        [install.into(), self.build(), "rewire replay -c rewire.yaml events.yaml".into()]
    }

    pub fn test(&self) -> &'static str {
        match self.language {
            Language::Rust => "cargo test",
            Language::Python => "python3 -m unittest",
        }
    }

    /// Writes every file, or none if one of them exists. Gives their paths in `folder`.
    pub fn write(&self, folder: &Path) -> Result<Vec<String>, HostError> {
        let files = self.files();
        for (name, _) in &files {
            let is_in_the_way = |part: &&Path| match folder.join(part) {
                path if *part == Path::new(name) => path.symlink_metadata().is_ok(),
                path => path.symlink_metadata().is_ok() && !path.is_dir(),
            };
            if let Some(part) = Path::new(name).ancestors().find(is_in_the_way) {
                return Err(HostError::input(format!(
                    "{} exists, so nothing is written; use another name",
                    folder.join(part).display()
                )));
            }
        }
        for (name, content) in &files {
            let path = folder.join(name);
            create(&path, content)
                .map_err(|error| HostError::input(format!("cannot write {}: {error}", path.display())))?;
        }
        Ok(files.into_iter().map(|(name, _)| name).collect())
    }

    fn build(&self) -> String {
        match self.language {
            Language::Rust => "cargo build --release --target wasm32-wasip2".into(),
            Language::Python => {
                format!(
                    ".venv/bin/componentize-py -d wit -w described-{}-plugin componentize app -o {}",
                    self.role(),
                    self.component()
                )
            }
        }
    }

    fn component(&self) -> String {
        let stem = self.name.replace('-', "_");
        match self.language {
            Language::Rust => format!("target/wasm32-wasip2/release/{stem}.wasm"),
            Language::Python => format!("{stem}.wasm"),
        }
    }

    fn files(&self) -> Vec<(String, String)> {
        macro_rules! of_role {
            ($file:literal) => {
                if self.is_predicate { template!("predicate/", $file) } else { template!("mapper/", $file) }
            };
        }
        let mut templates = vec![("rewire.yaml", of_role!("rewire.yaml")), ("events.yaml", of_role!("events.yaml"))];
        let mut copies = Vec::new();
        match self.language {
            Language::Rust => {
                templates.extend([
                    ("Cargo.toml", template!("rust/Cargo.toml.in")),
                    ("src/lib.rs", of_role!("lib.rs")),
                    ("README.md", template!("rust/README.md")),
                    (".gitignore", template!("rust/gitignore")),
                ]);
                copies.extend(standalone_copy().into_iter().map(|(name, content)| (format!("sdk/{name}"), content)));
            }
            Language::Python => {
                templates.extend([
                    ("plugin.py", of_role!("plugin.py")),
                    ("test_plugin.py", of_role!("test_plugin.py")),
                    ("app.py", of_role!("app.py")),
                    ("common.py", template!("python/common.py")),
                    ("requirements.txt", template!("python/requirements.txt")),
                    ("README.md", template!("python/README.md")),
                    (".gitignore", template!("python/gitignore")),
                ]);
                copies.push(("wit/plugin.wit".into(), WIT.to_owned()));
            }
        }
        let fill = |text: &str| {
            let text = text.replace("@NAME@", &self.name).replace("@ROLE@", self.role());
            text.replace("@COMPONENT@", &self.component()).replace("@BUILD@", &self.build())
        };
        templates.into_iter().map(|(name, text)| (name.to_owned(), fill(text))).chain(copies).collect()
    }
}

fn create(path: &Path, content: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(content.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_file_keeps_a_placeholder_or_leans_on_the_workspace() {
        for (language, is_predicate) in [(Language::Rust, false), (Language::Python, true)] {
            for (name, content) in Scaffold::new("a", language, is_predicate).unwrap().files() {
                for left in ["@NAME@", "@ROLE@", "@COMPONENT@", "@BUILD@", "workspace = true"] {
                    assert!(!content.contains(left), "{name} holds {left}");
                }
            }
        }
    }
}
