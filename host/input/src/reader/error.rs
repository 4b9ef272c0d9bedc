//! What can be wrong with replay input, and where.

use std::sync::Arc;
use std::{fmt, io};

use kube_rewire_core::text::quote;

use crate::document;

/// A file and a line in it. It prints as `file:line`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// The path as it was given, or `<stdin>`.
    pub file: Arc<str>,
    /// From 1; 0 where the file as a whole is meant.
    pub line: u64,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}

/// Why the rest of a file cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{at}: {cause}")]
pub struct Error {
    pub at: Position,
    pub(super) cause: Cause,
}

impl Error {
    /// Whether the file ends in the middle of a JSON value or a gzip stream, as after its writer was killed.
    pub fn is_cut_short(&self) -> bool {
        matches!(self.cause, Cause::CutShort)
    }

    /// Whether the file is sound JSON or YAML, and holds something other than objects.
    pub fn is_no_object(&self) -> bool {
        matches!(self.cause, Cause::NotAnObject(_))
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("cannot read it: {0}")]
    Read(io::Error),
    #[error("cannot keep a long list in a temporary file: {0}; set TMPDIR to a folder with room")]
    Spool(io::Error),
    #[error("the folder holds no .yaml, .yml, .json, .jsonl or .ndjson file")]
    EmptyFolder,
    #[error("the input is cut short: it ends in the middle of a value")]
    CutShort,
    #[error("invalid UTF-8; save the file as UTF-8, or as UTF-16 with a byte-order mark")]
    Encoding,
    #[error("invalid JSON: expected {expected}, found {found:?}")]
    Json { expected: &'static str, found: char },
    #[error("{0}")]
    Yaml(document::Cause),
    #[error("duplicate key {}; keep one of the two", quote(.0))]
    DuplicateKey(String),
    #[error("the object is larger than 16 MiB")]
    TooLarge,
    #[error("the nesting is deeper than 256 levels")]
    TooDeep,
    #[error("this is a table, as `kubectl get` prints for people, and holds no objects; add `-o yaml` or `-o json`")]
    Table,
    #[error("expected an object, a List or a watch event, found {0}")]
    NotAnObject(String),
    #[error("the watch event's \"object\" must be an object, found {0}")]
    EventObject(String),
    #[error("the watch event's \"time\" must be an RFC 3339 time from 1970 on, as in 2026-03-01T12:00:00Z; found {0}")]
    Time(String),
    #[error("cannot read the watch event's {}: {}", quote(.0), .1)]
    Member(String, serde_json::Error),
}

impl Cause {
    pub fn at(self, line: u64) -> Fault {
        Fault { line, cause: self }
    }
}

impl From<document::Cause> for Cause {
    fn from(cause: document::Cause) -> Self {
        match cause {
            document::Cause::TooLarge => Self::TooLarge,
            document::Cause::TooDeep => Self::TooDeep,
            other => Self::Yaml(other),
        }
    }
}

/// An [`Error`] without its file, which the reader adds.
#[derive(Debug)]
pub(super) struct Fault {
    pub line: u64,
    pub cause: Cause,
}
