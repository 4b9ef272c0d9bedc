//! A watch whose plugins are ready, and which has yet to get its name and its cache.

use std::sync::Arc;

use kube_rewire_core::cache::{Cache, Grant};
use kube_rewire_core::object::Scope;
use kube_rewire_core::policy::{Condition, KeyScope, Policy, PolicyInfo, Predicate};
use kube_rewire_core::reads::{Readers, Tracker};
use kube_rewire_core::watch::{Role, WatchSettings, WatchSpec};
use kube_rewire_sandbox::Setup;

pub struct Blueprint {
    pub(super) controller: String,
    /// What follows the watch's name in its plugins' logs.
    pub(super) part: &'static str,
    pub(super) predicates: Vec<Condition>,
    /// How many of the predicates are the controller's.
    pub(super) controller_wide: usize,
    /// Every use of a plugin. The mappers come last.
    pub(super) setups: Vec<Setup>,
    pub(super) reads: Vec<Grant>,
    /// The `for` cache.
    pub(super) targets: Arc<Cache>,
    pub(super) stated_scope: Option<Scope>,
    pub(super) tracker: Arc<Tracker>,
    pub(super) settings: WatchSettings,
}

impl Blueprint {
    pub fn watch(&self, name: &str, source: Grant) -> WatchSpec {
        let policy = self.policy(name, &source.cache);
        WatchSpec { name: name.to_owned(), source, policy, shadow: None, settings: self.settings }
    }

    pub(super) fn policy(&self, name: &str, source: &Arc<Cache>) -> Arc<Policy> {
        let is_for_watch = self.settings.role == Role::For;
        let readers = Readers { tracker: self.tracker.clone(), source: source.clone(), is_for_watch };
        let scope = KeyScope { targets: self.targets.clone(), stated: self.stated_scope, source: source.clone() };
        let factory = |setup: &Setup| {
            let own = Setup { readers: Some(readers.clone()), ..setup.clone() };
            let factory = own.factory(&self.controller, &format!("{name}{}", self.part));
            if setup.is_mapper { scope.clone().around(factory) } else { factory }
        };
        let predicate = |(index, test): (usize, &Condition)| Predicate {
            test: test.clone(),
            controller_wide: index < self.controller_wide,
            dropped: 0.into(),
        };
        let info = PolicyInfo {
            controller: self.controller.clone(),
            watch: name.to_owned(),
            api_version: source.resource.api_version.clone(),
            kind: source.resource.kind.clone(),
            era: source.era.clone(),
            predicates: self.predicates.iter().enumerate().map(predicate).collect(),
            plugins: self.setups.iter().map(|setup| setup.config.clone().into()).collect(),
            first_mapper: self.setups.iter().filter(|setup| !setup.is_mapper).count(),
            wakes_readers: self.setups.iter().any(|setup| setup.is_mapper && setup.module.asks_for_readers),
        };
        let factories = self.setups.iter().map(factory).collect();
        Arc::new(Policy { info: Arc::new(info), factories, reads: self.reads.clone() })
    }
}
