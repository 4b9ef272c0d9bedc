//! Refuses the arguments and members that are written out and malformed, ahead of the first event.

use cel::common::ast::CallExpr;
use cel::{Context, IdedExpr, Value};
use kube_rewire_sdk::settings::{ApiVersion, Kind, WildPath};

use super::tree::{self, At, Problem};
use crate::cache::{self, FindOption, Options, Read};
use crate::json::wrong;
use crate::library::{self, regex, selectors};
use crate::projection::Projection;
use crate::requests;

/// The functions that parse their first argument.
const PARSERS: [&str; 7] = ["cidr", "duration", "ip", "quantity", "semver", "timestamp", "url"];

/// Works out constants, with a context that has the functions and no variable.
pub struct Literals<'a>(pub Context<'a, 'a>);

impl Literals<'_> {
    pub fn check_call(&self, name: &str, call: &CallExpr) -> Result<(), Problem> {
        match (name, &call.target, &call.args[..]) {
            ("matches", _, [.., pattern]) | ("find" | "findAll", Some(_), [pattern, ..]) => {
                let compiled = tree::text(pattern).map(regex::compile).transpose();
                compiled.map(drop).map_err(|error| Problem::new(pattern.id, library::message(error)))
            }
            ("selects", None, [selector, _]) => self.check(selector, selectors::check).map(drop),
            (_, None, args @ [text, ..]) if PARSERS.contains(&name) && args.iter().all(tree::is_constant) => {
                let call = At(text.id).call(name, args.to_vec());
                let parsed = Value::resolve_val(&call, &self.0);
                parsed.map(drop).map_err(|error| Problem::new(text.id, library::message(error)))
            }
            _ => Ok(()),
        }
    }

    /// What is known of a read from its arguments. Nothing is used of its objects yet.
    pub fn check_read(&self, id: u64, is_find: bool, args: &[IdedExpr]) -> Result<Read, Problem> {
        let (texts, options) = args.split_at(if is_find { 3 } else { 4 });
        let mut written = Vec::new();
        for (index, argument) in texts.iter().enumerate() {
            written.push(self.check(argument, |value| {
                let text = cache::argument(index, value)?;
                match index {
                    0 => drop(text.parse::<ApiVersion>()?),
                    1 => drop(text.parse::<Kind>()?),
                    _ => {}
                }
                Ok(text.to_owned())
            })?);
        }
        let indexed = options.first().map_or(Ok(Vec::new()), |options| self.check_options(options))?;
        let kind = written[0].take().zip(written[1].take());
        Ok(Read { id, is_find, kind, indexed, projection: Projection::default() })
    }

    /// Returns the paths of `fields`.
    fn check_options(&self, options: &IdedExpr) -> Result<Vec<String>, Problem> {
        let mut paths = Vec::new();
        for (key, value) in tree::entries(options).into_iter().flatten() {
            match self.check(key, cache::option)? {
                Some(FindOption::Labels) => drop(self.check(value, selectors::check)?),
                Some(FindOption::Fields) => {
                    for (path, text) in tree::entries(value).into_iter().flatten() {
                        paths.extend(self.check(path, wild_path)?);
                        self.check(text, cache::field_text)?;
                    }
                    self.check(value, |fields| cache::entries(fields, cache::FIELDS_RULE).map(drop))?;
                }
                None => {}
            }
        }
        self.check(options, Options::parse)?;
        Ok(paths)
    }

    /// Checks a map as a request, and says whether it has a delay.
    pub fn check_request(&self, map: &IdedExpr) -> Result<bool, Problem> {
        let mut delays = false;
        for (key, value) in tree::entries(map).into_iter().flatten() {
            let known = self.check(key, |key| requests::check_member(key, None).map(|()| key.clone()))?;
            if let Some(known) = known {
                self.check(value, |value| requests::check_member(&known, Some(value)))?;
            }
            delays |= tree::text(key) == Some("after");
        }
        Ok(delays)
    }

    /// Applies `rule` to a constant. Anything else is left for the run.
    fn check<T>(&self, node: &IdedExpr, rule: impl FnOnce(&Value) -> Result<T, String>) -> Result<Option<T>, Problem> {
        let value = tree::is_constant(node).then(|| self.0.resolve(node).map_err(library::message));
        value.map(|value| rule(&value?)).transpose().map_err(|message| Problem::new(node.id, message))
    }
}

fn wild_path(value: &Value) -> Result<String, String> {
    match value {
        Value::String(path) => path.parse::<WildPath>().map(|_| path.to_string()),
        other => Err(wrong("each key of fields must be a path", other)),
    }
}
