//! An expression, parsed and checked once, and run on each event.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use cel::common::types::{CelBool, CelString};
use cel::parser::PrattParser;
use cel::{Context, DeclarationError, Env, ExecutionError, IdedExpr, Value, extensions};
use kube_rewire_sdk::prelude::*;

use crate::check::{Checker, Unknown, variable};
use crate::field::Field;

const MAX_BYTES: usize = 8192;

pub struct Program {
    env: Arc<Env>,
    expression: IdedExpr,
    /// All that is fetched from the host.
    pub fields: Vec<Field>,
}

impl FromStr for Program {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        if source.len() > MAX_BYTES {
            return Err(format!("it exceeds the limit of {MAX_BYTES} bytes"));
        }
        let parser = PrattParser::new().enable_optional_syntax(true).enable_ident_escape_syntax(true);
        let mut expression = parser.parse(source).map_err(|found| {
            // The recursion limit has no position, and causes the errors that have one.
            let too_deep = found.errors.iter().find(|error| error.msg.contains("recursion limit"));
            let first = too_deep.or_else(|| found.errors.iter().min_by_key(|error| (error.pos.0 < 1, error.pos)));
            first.map_or_else(String::new, |error| placed((error.pos.0.max(1), error.pos.1.max(1)), &error.msg))
        })?;
        let env = Arc::new(environment().map_err(|error| error.to_string())?);
        let context = Context::with_env(env.clone());
        let mut checker = Checker::new(&context);
        checker.visit(&mut expression).map_err(|unknown| placed(position(source, &unknown), &unknown.message))?;
        Ok(Self { env, expression, fields: checker.fields })
    }
}

impl Program {
    pub fn run(&self, event: &Event) -> Result<Value> {
        let mut context = Context::with_env(self.env.clone());
        context.add_variable_from_value("event", describe(event));
        for (index, field) in self.fields.iter().enumerate() {
            if let Some(value) = field.fetch(event)? {
                context.add_variable_from_value(variable(index), value);
            }
        }
        context.resolve(&self.expression).map_err(|error| {
            let absent = match &error {
                ExecutionError::UndeclaredReference(name) => {
                    self.fields.iter().enumerate().find(|(index, _)| variable(*index) == **name)
                }
                _ => None,
            };
            Error::new(match absent {
                Some((_, field)) => {
                    format!("{}: {} is absent; guard it with has() or .?", event.object(), field.spelling)
                }
                None => format!("{}: {error}", event.object()),
            })
        })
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

fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::default().with_stdlib();
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::lists)?;
    cel::add_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>, id = "matches")?;
    cel::add_member_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>)?;
    Ok(env)
}

/// The interpreter's own takes a regex engine that is larger than all the rest.
fn matches(text: &CelString<'_>, pattern: &CelString<'_>) -> Result<CelBool, ExecutionError> {
    let regex =
        regex_lite::Regex::new(pattern.inner()).map_err(|error| ExecutionError::function_error("matches", error))?;
    Ok(regex.is_match(text.inner()).into())
}

fn placed((line, column): (impl std::fmt::Display, impl std::fmt::Display), message: &str) -> String {
    format!("at {line}:{column}: {message}")
}

/// The line and column of a name. The parser keeps no positions in its tree, so the text is searched, less its strings.
fn position(source: &str, Unknown { name, after, .. }: &Unknown) -> (usize, usize) {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut quote, mut escaped) = (None, false);
    let found = source.char_indices().find(|&(at, c)| {
        match quote {
            Some(_) if escaped => escaped = false,
            Some(_) if c == '\\' => escaped = true,
            Some(open) if c == open => quote = None,
            None if c == '"' || c == '\'' => quote = Some(c),
            _ => {}
        }
        let (before, rest) = source.split_at(at);
        let fits =
            if after.is_empty() { !before.ends_with(|c| is_word(c) || c == '.') } else { before.ends_with(after) };
        quote.is_none() && fits && rest.strip_prefix(name.as_str()).is_some_and(|rest| !rest.starts_with(is_word))
    });
    let before = &source[..found.map_or(0, |(at, _)| at)];
    (before.matches('\n').count() + 1, before.chars().rev().take_while(|&c| c != '\n').count() + 1)
}
