//! Warns of configurations that load, and yet will miss reconciles.

mod never;
mod paths;
#[cfg(test)]
mod tests;
mod traps;

use std::fmt;

use kube_rewire_core::object::{Scope, kinds};

use crate::config::{Config, Controller, Place, PluginUse, Predicate, Source, Watch};
use crate::sources::bundled;

/// A trap, what will be missed because of it, and what to do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    pub at: Place,
    /// Names the trap, and never changes.
    pub code: &'static str,
    pub message: String,
    pub remedy: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: warning: {} [{}]", self.at, self.message, self.code)
    }
}

/// Gives the scope of an apiVersion and a kind, where a cluster has told it.
pub type Scopes<'a> = &'a dyn Fn(&str, &str) -> Option<Scope>;

/// In the order of the file.
pub fn warnings(config: &Config, scopes: Scopes<'_>) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for controller in &config.controllers {
        for watch in &controller.watches {
            let subject = Subject { config, controller, watch, scopes };
            warnings.extend(
                traps::all(&subject).into_iter().chain(never::passes(&subject)).chain(paths::removed(&subject)),
            );
        }
    }
    warnings.sort();
    warnings.dedup();
    warnings
}

/// The watch that is being looked at.
struct Subject<'a> {
    config: &'a Config,
    controller: &'a Controller,
    watch: &'a Watch,
    scopes: Scopes<'a>,
}

impl<'a> Subject<'a> {
    /// The bundled plugin behind a use, whatever it is called here. Nothing is known of other plugins.
    fn bundled(&self, used: &'a PluginUse) -> Option<&'a str> {
        match self.config.plugins.get(&used.name).map(|entry| &entry.source) {
            Some(Source::Bundled(name)) => Some(name),
            Some(_) => None,
            None => bundled::get(&used.name).map(|_| used.name.as_str()),
        }
    }

    /// The controller's, then the watch's own.
    fn predicates(&self) -> impl Iterator<Item = &'a Predicate> + Clone + use<'a> {
        self.controller.predicates.iter().chain(&self.watch.logic.predicates)
    }

    fn scope(&self, api_version: &str, kind: &str) -> Option<Scope> {
        let main = &self.controller.watches.first()?.resource;
        let stated = self.controller.scope.filter(|_| main.is(api_version, kind));
        (self.scopes)(api_version, kind).or_else(|| kinds::scope(api_version, kind)).or(stated)
    }

    fn warn(&self, at: &Place, code: &'static str, message: String, remedy: impl Into<String>) -> Warning {
        let message = format!("controller {:?}, watch {:?}: {message}", self.controller.name, self.watch.name);
        Warning { at: at.clone(), code, message, remedy: remedy.into() }
    }
}

/// Every use of a plugin in `predicates`, with whether it stands under an odd number of `not`s.
fn uses<'a>(predicates: impl Iterator<Item = &'a Predicate>) -> Vec<(&'a PluginUse, bool)> {
    fn walk<'a>(predicate: &'a Predicate, negated: bool, found: &mut Vec<(&'a PluginUse, bool)>) {
        match predicate {
            Predicate::Plugin(used) => found.push((used, negated)),
            Predicate::All(inner) | Predicate::Any(inner) => inner.iter().for_each(|inner| walk(inner, negated, found)),
            Predicate::Not(inner) => walk(inner, !negated, found),
        }
    }
    let mut found = Vec::new();
    predicates.for_each(|predicate| walk(predicate, false, &mut found));
    found
}
