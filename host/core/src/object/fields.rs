//! Field selectors, such as `status.phase!=Failed,spec.nodeName=a`.

use std::fmt;
use std::str::FromStr;

use super::{Object, Path, path};

/// Terms that must all hold. The empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldSelector {
    terms: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Term {
    field: String,
    path: Path,
    equal: bool,
    value: String,
}

/// Why a text is not a field selector.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad field selector: in {term:?}, {why}")]
pub struct FieldSelectorError {
    term: String,
    why: &'static str,
}

impl FieldSelector {
    /// The name that the selector requires with `metadata.name=`, if any.
    pub fn only_name(&self) -> Option<&str> {
        let term = self.terms.iter().find(|term| term.field == "metadata.name" && term.equal);
        term.map(|term| term.value.as_str()).filter(|name| !name.is_empty())
    }

    /// The paths that its fields spell.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.terms.iter().map(|term| &term.path)
    }

    /// The fields that must have one value.
    pub fn equalities(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.terms.iter().filter(|term| term.equal).map(|term| (&term.path, term.value.as_str()))
    }

    pub fn remove_equality(&mut self, path: &Path, value: &str) {
        self.terms.retain(|term| !(term.equal && term.path == *path && term.value == value));
    }

    /// Whether the server would send `object`, which may be a manifest that it has yet to store.
    pub fn matches(&self, object: &Object) -> bool {
        self.terms.iter().all(|term| (object.selectable(&term.path) == term.value) == term.equal)
    }
}

impl FromStr for FieldSelector {
    type Err = FieldSelectorError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut escaped = false;
        let comma = |c: char| {
            let splits = c == ',' && !escaped;
            escaped = c == '\\' && !escaped;
            splits
        };
        let mut terms = text.split(comma).filter(|term| !term.is_empty()).map(term).collect::<Result<Vec<_>, _>>()?;
        terms.sort();
        Ok(Self { terms })
    }
}

fn term(text: &str) -> Result<Term, FieldSelectorError> {
    let bad = |why| FieldSelectorError { term: text.to_owned(), why };
    let (field, value) = text.split_once('=').ok_or_else(|| bad("expected FIELD=VALUE or FIELD!=VALUE"))?;
    let (field, equal, value) = match field.strip_suffix('!') {
        Some(field) => (field.trim(), false, value),
        None => (field.trim(), true, value.strip_prefix('=').unwrap_or(value)),
    };
    // In `a! =b`, the `!` would be sent as part of the operator, and turn the term around.
    if field.contains('!') {
        return Err(bad("a field cannot hold a !; write != with no space in it"));
    }
    let pointer: String = field.split('.').map(|name| format!("/{}", path::escape(name))).collect();
    let path = Path::parse_exact(pointer).ok().filter(|_| !field.is_empty()).ok_or_else(|| bad("expected a field"))?;
    let mut unescaped = String::new();
    let mut chars = value.trim().chars();
    while let Some(c) = chars.next() {
        unescaped.push(match c {
            '\\' => {
                chars.next().filter(|c| "\\,=".contains(*c)).ok_or_else(|| bad("only \\ , and = can be escaped"))?
            }
            '=' => return Err(bad("a = in a value must be escaped")),
            c => c,
        });
    }
    Ok(Term { field: field.to_owned(), path, equal, value: unescaped })
}

impl fmt::Display for FieldSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, term) in self.terms.iter().enumerate() {
            let value = term.value.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
            let comma = if index == 0 { "" } else { "," };
            let operator = if term.equal { "=" } else { "!=" };
            write!(f, "{comma}{}{operator}{value}", term.field)?;
        }
        Ok(())
    }
}
