//! What a language says of a new plugin's folder.

/// Reads from `scaffold/`. A manifest there is named `Cargo.toml.in`, or `cargo package` would leave its folder out.
macro_rules! template {
    ($path:literal) => {
        include_str!(concat!("../../../scaffold/", $path))
    };
    ($role:expr, $file:literal) => {
        match $role {
            Role::Mapper => include_str!(concat!("../../../scaffold/mapper/", $file)),
            Role::Predicate => include_str!(concat!("../../../scaffold/predicate/", $file)),
            Role::Reconciler => include_str!(concat!("../../../scaffold/reconciler/", $file)),
        }
    };
}
pub(super) use template;

/// A language's README. A reconciler has its own, since it is planned and not replayed.
macro_rules! readme {
    ($role:expr, $language:literal) => {
        match $role {
            Role::Reconciler => include_str!(concat!("../../../scaffold/", $language, "/reconciler/README.md")),
            _ => include_str!(concat!("../../../scaffold/", $language, "/README.md")),
        }
    };
}
pub(super) use readme;

#[derive(Clone, Copy)]
pub enum Role {
    Mapper,
    Predicate,
    Reconciler,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mapper => "mapper",
            Self::Predicate => "predicate",
            Self::Reconciler => "reconciler",
        }
    }

    /// The command that tries a plugin with no cluster, and the name and content of the file that it reads.
    pub fn trial(self) -> (&'static str, (&'static str, &'static str)) {
        match self {
            Self::Mapper => ("replay", ("events.yaml", template!("mapper/events.yaml"))),
            Self::Predicate => ("replay", ("events.yaml", template!("predicate/events.yaml"))),
            Self::Reconciler => ("plan", ("objects.yaml", template!("reconciler/objects.yaml"))),
        }
    }
}

/// All that differs between languages. Paths start at the plugin's folder, and commands run in it.
pub struct Recipe {
    /// The file to edit.
    pub source: &'static str,
    /// The command that gets the tools, if one is needed.
    pub install: Option<&'static str>,
    pub build: String,
    pub test: &'static str,
    /// The file that `build` writes.
    pub component: String,
    /// Files in which `@NAME@`, `@ROLE@`, `@COMPONENT@` and `@BUILD@` are filled in.
    pub templates: Vec<(&'static str, &'static str)>,
    /// Files that are written as they are.
    pub copies: Vec<(String, String)>,
}
