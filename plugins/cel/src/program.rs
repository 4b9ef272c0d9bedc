//! An expression, parsed and checked once, and run on each event.

use std::collections::{BTreeSet, HashMap};
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::UNIX_EPOCH;

use cel::{Context, Env, ExecutionError, IdedExpr, Value};
use kube_rewire_sdk::Description;
use kube_rewire_sdk::prelude::*;

use crate::cache::Reader;
use crate::compile::check::{self, Uses, field_variable, read_variable};
use crate::compile::tree::Problem;
use crate::compile::{macros, source};
use crate::field::absent;
use crate::library;

/// The contract allows a description 64 KiB, and a path can take six times its length there.
const MAX_DECLARED_BYTES: usize = 10_000;
/// A sixth of the JSON around one path, rounded up.
const BYTES_AROUND_A_PATH: usize = 10;

pub struct Program {
    source: String,
    env: Arc<Env>,
    expression: IdedExpr,
    pub uses: Uses,
}

impl FromStr for Program {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut expression = source::parse(text)?;
        let env = Arc::new(library::environment().map_err(|error| error.to_string())?);
        let uses = macros::expand(&mut expression)
            .and_then(|binds| check::check(&mut expression, &env, binds))
            .map_err(|problem| source::place(text, &problem))?;
        Ok(Self { source: text.to_owned(), env, expression, uses })
    }
}

impl Program {
    /// Fails unless each kind that is written out is granted.
    pub fn require(&self, grants: &Grants) -> Result<()> {
        for read in &self.uses.reads {
            if let Some(Err(error)) = read.kind.as_ref().map(|(api_version, kind)| grants.require(api_version, kind)) {
                let placed = source::place(&self.source, &Problem::new(read.id, error));
                return Err(Error::new(format!("setting expression: {placed}")));
            }
        }
        Ok(())
    }

    pub fn declare(&self, description: &mut Description) {
        let mut paths: BTreeSet<_> = self.uses.fields.iter().map(|field| (None, field.pointer.clone())).collect();
        for read in self.uses.reads.iter().filter(|read| read.kind.is_some()) {
            let looked_at = read.projection.paths().into_iter().chain(read.indexed.iter().cloned());
            paths.extend(looked_at.map(|path| (read.kind.as_ref(), path)));
        }
        let mut bytes = 0;
        for (of, path) in paths.iter().filter(|(_, path)| !path.is_empty()) {
            bytes += BYTES_AROUND_A_PATH + path.len() + of.map_or(0, |(version, kind)| version.len() + kind.len());
            match of {
                _ if bytes > MAX_DECLARED_BYTES => break,
                Some((api_version, kind)) => description.reads(api_version, kind, path),
                None => description.looks_at(path),
            }
        }
        if self.uses.delays {
            description.delays();
        }
    }

    pub fn run(&self, event: &Event) -> Result<Value> {
        let failure = OnceLock::new();
        let mut context = Context::with_env(self.env.clone());
        context.add_variable_from_value("event", describe(event));
        for (index, field) in self.uses.fields.iter().enumerate() {
            if let Some(value) = field.fetch(event)? {
                context.add_variable_as_val(field_variable(index), value);
            }
        }
        for (index, read) in self.uses.reads.iter().enumerate() {
            let reader = Reader { read, cache: event.cache(), failure: &failure };
            context.add_variable_as_val(read_variable(index), Box::new(reader));
        }
        let result = context.resolve(&self.expression).map_err(|error| self.explain(error));
        let result = failure.get().cloned().map_or(result, Err);
        result.map_err(|problem| Error::new(format!("{}: {problem}", event.object())))
    }

    fn explain(&self, error: ExecutionError) -> String {
        match &error {
            ExecutionError::UndeclaredReference(name) => {
                let field = self.uses.fields.iter().enumerate().find(|(index, _)| field_variable(*index) == **name);
                field.map_or_else(|| error.to_string(), |(_, field)| absent(&field.spelling))
            }
            _ => library::message(error),
        }
    }
}

fn describe(event: &Event) -> HashMap<&'static str, Value> {
    let kind = match event.kind() {
        EventKind::Create => "create",
        EventKind::Update => "update",
        EventKind::Delete => "delete",
        EventKind::Generic => "generic",
    };
    let millis = event.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    let now = chrono::DateTime::from_timestamp_millis(millis.try_into().unwrap_or(i64::MAX)).unwrap_or_default();
    HashMap::from([
        ("kind", kind.into()),
        ("initialList", event.is_initial_list().into()),
        ("resync", event.is_resync().into()),
        ("now", Value::Timestamp(now.fixed_offset())),
    ])
}
