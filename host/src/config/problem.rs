//! What is wrong with a configuration, and where.

use std::fmt;
use std::sync::Arc;

/// A position in a configuration. Lines and columns count from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: Arc<str>,
    /// 0 stands for the whole file.
    pub line: usize,
    pub column: usize,
}

/// One thing that is wrong with a configuration: where, what, and what to do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub at: Place,
    pub message: String,
    /// What a plugin said about it. It is kept apart, so that Kubernetes Events can leave it out.
    pub plugin_output: Option<String>,
}

impl Problem {
    pub fn new(at: Place, message: String) -> Self {
        Self { at, message, plugin_output: None }
    }

    /// The message, followed by what a plugin said.
    pub fn text(&self) -> String {
        self.plugin_output.as_ref().map_or_else(|| self.message.clone(), |output| format!("{}: {output}", self.message))
    }
}

/// Everything that is wrong with a configuration, one to a line. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems(pub Vec<Problem>);

impl Place {
    pub fn whole_file(file: impl fmt::Display) -> Self {
        Self { file: file.to_string().into(), line: 0, column: 0 }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}:{}", self.file, self.column),
        }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|it| format!("{}: {}", it.at, it.text())).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Problems {}
