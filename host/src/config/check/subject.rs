//! The watch that is being checked, with what its plugins declare.

use std::fmt;

use kube_rewire_core::object::{Scope, kinds};
use kube_rewire_sandbox::{DescribeError, Description};

use crate::config::{Controller, Place, PluginUse, Predicate, Watch};

/// Asks a plugin for its description under one use's settings. A plugin that cannot be loaded has an empty one.
pub type Describe<'a> = &'a dyn Fn(&PluginUse) -> Result<Description, DescribeError>;

/// A trap, what will be missed because of it, and what to do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    pub at: Place,
    /// Names the trap. Scripts match on it, so it never changes.
    pub code: &'static str,
    pub message: String,
    pub remedy: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: warning: {} [{}]", self.at, self.message, self.code)
    }
}

/// Gives the scope of an apiVersion and a kind, if a cluster was asked.
pub type Scopes<'a> = &'a dyn Fn(&str, &str) -> Option<Scope>;

pub struct Subject<'a> {
    pub controller: &'a Controller,
    pub watch: &'a Watch,
    pub scopes: Scopes<'a>,
    /// Each use of a plugin whose description could be read, the mapper included.
    pub described: Vec<(&'a PluginUse, Description)>,
}

impl<'a> Subject<'a> {
    pub fn description(&self, used: &PluginUse) -> Option<&Description> {
        self.described.iter().find(|(other, _)| std::ptr::eq(*other, used)).map(|(_, description)| description)
    }

    /// The controller's predicates, then the watch's own.
    pub fn predicates(&self) -> impl Iterator<Item = &'a Predicate> + use<'a> {
        self.controller.predicates.iter().chain(&self.watch.logic.predicates)
    }

    pub fn scope(&self, api_version: &str, kind: &str) -> Option<Scope> {
        let main = &self.controller.watches.first()?.resource;
        let stated = self.controller.scope.filter(|_| main.is(api_version, kind));
        (self.scopes)(api_version, kind).or_else(|| kinds::scope(api_version, kind)).or(stated)
    }

    pub fn warn(&self, at: &Place, code: &'static str, message: String, remedy: impl Into<String>) -> Warning {
        let message = format!("controller {:?}, watch {:?}: {message}", self.controller.name, self.watch.name);
        Warning { at: at.clone(), code, message, remedy: remedy.into() }
    }
}
