mod cache;
mod compile;
mod escapes;
mod field;
mod json;
mod library;
mod program;
mod projection;
mod requests;

use cel::Value;
use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::Parsed;
use kube_rewire_sdk::{Describe, Description};
use program::Program;

/// Passes events, or makes requests, by a CEL expression.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
struct Cel {
    /// CEL over object, oldObject, event and cache. It gives a boolean, or a list of names or of
    /// {namespace, name, after, priority}.
    #[describe(program(&self.expression))]
    expression: Parsed<Program>,
}

impl Predicate for Cel {
    fn filter(&self, event: &Event) -> Result<bool> {
        match self.expression.run(event)? {
            Value::Bool(passes) => Ok(passes),
            other => Err(failure(event, json::wrong("a predicate's expression must give a boolean", &other))),
        }
    }

    fn validate(&self, grants: &Grants) -> Result<()> {
        self.expression.require(grants)
    }
}

impl Mapper for Cel {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        requests::from_list(event.object(), &self.expression.run(event)?).map_err(|problem| failure(event, problem))
    }

    fn validate(&self, grants: &Grants) -> Result<()> {
        self.expression.require(grants)
    }
}

fn failure(event: &Event, problem: String) -> Error {
    Error::new(format!("{}: {problem}", event.object()))
}

/// Adds an item to those that `#[describe(…)]` takes.
trait DeclareProgram {
    fn program(&mut self, program: &Program);
}

impl DeclareProgram for Description {
    fn program(&mut self, program: &Program) {
        program.declare(self);
    }
}

kube_rewire_sdk::export!(predicate + mapper: Cel);

#[cfg(test)]
mod tests;
