//! The files of a new plugin. They hold the SDK and the contract too, so the folder needs no checkout and no registry
//! that has rewire's crates.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::recipe::{Recipe, Role, template};
use super::{go, python, rust};
use crate::error::HostError;

/// Names that a new plugin cannot have: the crates that it is built with, and the mapper that its configuration needs.
const TAKEN: [&str; 9] =
    ["alloc", "core", "kube_rewire_sdk", "proc_macro", "self", "serde", "serde_json", "std", "test"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    Go,
}

pub struct Scaffold {
    name: String,
    role: Role,
    recipe: Recipe,
}

impl Scaffold {
    pub fn new(name: &str, language: Language, role: Role) -> Result<Self, HostError> {
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        if !is_word || !name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.len() > 64 {
            let rule = "start with a letter, and use at most 64 letters, digits, - and _";
            return Err(HostError::input(format!("{name:?} cannot name a plugin: {rule}, as in by-label")));
        } else if TAKEN.contains(&&*name.replace('-', "_")) {
            return Err(HostError::input(format!(
                "{name:?} cannot name a plugin: something that it needs has that name; try my-{name}"
            )));
        }
        let recipe = match language {
            Language::Rust => rust::recipe(name, role),
            Language::Python => python::recipe(name, role),
            Language::Go => go::recipe(role),
        };
        Ok(Self { name: name.to_owned(), role, recipe })
    }

    pub fn role(&self) -> &'static str {
        self.role.name()
    }

    /// The file to edit.
    pub fn source(&self) -> &'static str {
        self.recipe.source
    }

    /// The commands that lead, in its folder, to the first replay or plan.
    pub fn steps(&self) -> impl Iterator<Item = String> {
        let Recipe { install, build, .. } = &self.recipe;
        let (command, (input, _)) = self.role.trial();
        let trial = format!("rewire {command} -c rewire.yaml {input}");
        install.map(str::to_owned).into_iter().chain([build.clone(), trial])
    }

    pub fn test(&self) -> &'static str {
        self.recipe.test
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

    fn files(&self) -> Vec<(String, String)> {
        let Recipe { build, component, templates, copies, .. } = &self.recipe;
        let shared = [("rewire.yaml", template!(self.role, "rewire.yaml")), self.role.trial().1];
        let fill = |text: &str| {
            let text = text.replace("@NAME@", &self.name).replace("@ROLE@", self.role());
            text.replace("@COMPONENT@", component).replace("@BUILD@", build)
        };
        let filled = shared.iter().chain(templates).map(|(name, text)| ((*name).to_owned(), fill(text)));
        filled.chain(copies.iter().cloned()).collect()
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
        for (language, role) in
            [(Language::Rust, Role::Mapper), (Language::Python, Role::Predicate), (Language::Go, Role::Reconciler)]
        {
            for (name, content) in Scaffold::new("a", language, role).unwrap().files() {
                for left in ["@NAME@", "@ROLE@", "@COMPONENT@", "@BUILD@", "workspace = true"] {
                    assert!(!content.contains(left), "{name} holds {left}");
                }
            }
        }
    }
}
