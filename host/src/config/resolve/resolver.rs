//! The checks that every part of a configuration uses.

use std::collections::HashMap;
use std::fmt::Display;

use kube_rewire_core::text::quote;
use kube_rewire_input::document::Mark;

use crate::config::Origin;
use crate::config::field::Field;
use crate::config::report::Report;

/// The largest value of `backlog` and `limits.requests`.
pub(super) const MAX_COUNT: usize = 1_000_000_000;

pub(super) struct Resolver<'a> {
    pub(super) origin: &'a Origin,
    pub(super) report: &'a Report,
}

impl Resolver<'_> {
    /// Reports a key that the mapping at `at` lacks.
    pub(super) fn required<'f, T>(&self, at: Mark, field: &'f Field<T>, key: &str, example: &str) -> &'f Field<T> {
        if !field.is_stated {
            self.report.add(at, format!("missing key {key:?}; add it, as in `{key}: {example}`"));
        }
        field
    }

    pub(super) fn parsed<T, E: Display>(
        &self,
        field: &Field<String>,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Option<T> {
        parse(field.get()?).map_err(|error| self.report.add(field.at, error)).ok()
    }

    pub(super) fn count(&self, field: &Field<u64>, max: usize) -> Option<usize> {
        let count = usize::try_from(*field.get()?).ok().filter(|count| (1..=max).contains(count));
        count.or_else(|| self.report.refuse(field.at, format!("must be from 1 to {max}")))
    }

    /// Reports each name that came before. `problem` gets the name, quoted, and the line of its first use.
    pub(super) fn unique(
        &self,
        names: impl IntoIterator<Item = (Mark, String)>,
        problem: impl Fn(String, u32) -> String,
    ) {
        let mut seen = HashMap::new();
        for (at, name) in names {
            match seen.get(&name) {
                Some(line) => self.report.add(at, problem(quote(&name), *line)),
                None => drop(seen.insert(name, at.line)),
            }
        }
    }
}
