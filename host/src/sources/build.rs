//! Joins a configuration's watches to compiled plugins and to caches, and reports all that does not fit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube_rewire_core::cache::{Cache, Grant};
use kube_rewire_core::object::Resource;
use kube_rewire_core::policy::{
    Condition, Factory, FaultKind, KeyScope, Mode, PluginConfig, PluginInfo, Policy, PolicyInfo, Predicate,
};
use kube_rewire_core::text::no_such;
use kube_rewire_core::watch::{WatchSettings, WatchSpec};
use kube_rewire_sandbox::{Module, Sandbox, Setup};

use super::{Fetched, Inputs, bundled};
use crate::config;
use crate::config::{Config, Logic, Place, PluginUse, Problem, Problems, Read};

/// A controller as a configuration wants it.
pub struct ControllerSpec {
    pub config: config::Controller,
    /// In the order of the configuration's.
    pub watches: Vec<WatchSpec>,
}

/// Compiles and configures every plugin, so it blocks, unless `is_cancelled`. `cache` gives the one cache of each resource.
pub fn build(
    config: &Config,
    inputs: &Inputs,
    sandbox: &Sandbox,
    is_cancelled: &dyn Fn() -> bool,
    cache: &mut dyn FnMut(&Resource) -> Arc<Cache>,
) -> Result<Vec<ControllerSpec>, Problems> {
    let mut builder =
        Builder { config, inputs, modules: BTreeMap::new(), cache, problems: BTreeSet::new(), incomplete: false };
    for (name, (plugin, fetched)) in &inputs.plugins {
        let module = match fetched {
            Fetched::Ready(blob) => {
                sandbox.load_unless(&blob.bytes, is_cancelled).map_err(|why| format!("{}: {why}", plugin.source))
            }
            Fetched::Invalid(why) | Fetched::Unavailable(why) => Err(why.clone()),
            // Another mistake is being told, and this one is not waited for.
            Fetched::Pending => {
                builder.incomplete = true;
                continue;
            }
        };
        match module {
            Ok(module) => _ = builder.modules.insert(name, module),
            Err(why) => builder.problem(&plugin.at, format!("plugin {name:?}: {why}")),
        }
    }
    let specs = Vec::from_iter(config.controllers.iter().map(|controller| builder.controller(controller)));
    let watches = specs.iter().flat_map(|spec| &spec.watches);
    let policies = watches.flat_map(|watch| std::iter::once(&watch.policy).chain(&watch.shadow));
    let uses = policies.flat_map(|policy| &policy.info.plugins).map(|plugin| plugin.config.limits);
    if let (Err(error), Some(first)) = (sandbox.admit(uses), config.controllers.first()) {
        builder.problem(&Place::whole_file(&first.at.file), error.to_string());
    }
    if builder.problems.is_empty() && !builder.incomplete {
        Ok(specs)
    } else {
        Err(Problems(builder.problems.into_iter().collect()))
    }
}

struct Builder<'a> {
    config: &'a Config,
    inputs: &'a Inputs,
    /// Those that compiled.
    modules: BTreeMap<&'a str, Arc<Module>>,
    cache: &'a mut dyn FnMut(&Resource) -> Arc<Cache>,
    problems: BTreeSet<Problem>,
    incomplete: bool,
}

/// A policy in the making. It is whole only if no problem was noted.
struct Draft<'a> {
    controller: &'a config::Controller,
    watch: &'a config::Watch,
    /// How a problem names it.
    context: String,
    /// How its plugins' logs name it.
    log_name: String,
    plugins: Vec<PluginInfo>,
    factories: Vec<Factory>,
}

impl Builder<'_> {
    fn controller(&mut self, controller: &config::Controller) -> ControllerSpec {
        let watches = controller.watches.iter().map(|watch| WatchSpec {
            name: watch.name.clone(),
            source: Grant { cache: (self.cache)(&watch.resource), optional: watch.optional },
            policy: self.policy(controller, watch, &watch.logic, false),
            shadow: (watch.shadow.as_ref()).map(|logic| self.policy(controller, watch, logic, true)),
            settings: WatchSettings {
                role: watch.role,
                resync: watch.resync,
                backlog: watch.backlog,
                on_swap: watch.on_swap,
            },
        });
        ControllerSpec { watches: watches.collect(), config: controller.clone() }
    }

    fn policy(
        &mut self,
        controller: &config::Controller,
        watch: &config::Watch,
        logic: &Logic,
        is_shadow: bool,
    ) -> Arc<Policy> {
        let part = if is_shadow { " (shadow)" } else { "" };
        let (context, log_name) = (format!("watch {:?}{part}", watch.name), format!("{}{part}", watch.name));
        let mut draft = Draft { controller, watch, context, log_name, plugins: Vec::new(), factories: Vec::new() };
        let (predicate_grants, mapper_grants) = (self.grants(&logic.predicate_reads), self.grants(&logic.mapper_reads));
        let predicates =
            controller.predicates.iter().chain(&logic.predicates).enumerate().map(|(index, predicate)| Predicate {
                test: self.test(predicate, &predicate_grants, &mut draft),
                controller_wide: index < controller.predicates.len(),
                dropped: 0.into(),
            });
        let predicates = predicates.collect();
        let mapper = match &logic.mapper {
            Some(mapper) => self.plugin(mapper, true, &mapper_grants, &draft),
            None => self.default_owner(&mapper_grants, &draft),
        };
        let scope = KeyScope {
            targets: (self.cache)(&controller.watches.first().unwrap_or(watch).resource),
            stated: controller.scope,
            source: (self.cache)(&watch.resource),
        };
        draft.add(mapper.map(|(config, factory)| (config, scope.around(factory))));

        let info = PolicyInfo {
            controller: controller.name.clone(),
            watch: watch.name.clone(),
            api_version: watch.resource.api_version.clone(),
            kind: watch.resource.kind.clone(),
            era: (self.cache)(&watch.resource).era.clone(),
            predicates,
            plugins: draft.plugins,
        };
        let mut reads = mapper_grants.to_vec();
        reads.extend(predicate_grants.iter().filter(|grant| !mapper_grants.contains(grant)).cloned());
        Arc::new(Policy { info: Arc::new(info), factories: draft.factories, reads })
    }

    fn grants(&mut self, reads: &[Read]) -> Arc<[Grant]> {
        reads.iter().map(|read| Grant { cache: (self.cache)(&read.resource), optional: read.optional }).collect()
    }

    fn test(&mut self, predicate: &config::Predicate, grants: &Arc<[Grant]>, draft: &mut Draft<'_>) -> Condition {
        match predicate {
            config::Predicate::Plugin(plugin) => {
                Condition::Plugin(draft.add(self.plugin(plugin, false, grants, draft)))
            }
            config::Predicate::All(inner) => {
                Condition::All(inner.iter().map(|p| self.test(p, grants, draft)).collect())
            }
            config::Predicate::Any(inner) => {
                Condition::Any(inner.iter().map(|p| self.test(p, grants, draft)).collect())
            }
            config::Predicate::Not(inner) => Condition::Not(self.test(inner, grants, draft).into()),
        }
    }

    fn plugin(
        &mut self,
        used: &PluginUse,
        is_mapper: bool,
        grants: &Arc<[Grant]>,
        draft: &Draft<'_>,
    ) -> Option<(PluginConfig, Factory)> {
        let (name, context) = (&used.name, &draft.context);
        let Some((entry, _)) = self.inputs.plugins.get(name) else {
            // The entry's own mistake has been reported, and its uses are no further ones.
            if self.config.broken_plugins.contains(name) {
                self.incomplete = true;
                return None;
            }
            let known: BTreeSet<&str> =
                self.inputs.plugins.keys().map(String::as_str).chain(bundled::names()).collect();
            self.problem(&used.at, format!("{context}: {}", no_such("plugin", name, known)));
            return None;
        };
        let module = self.modules.get(name.as_str())?.clone();
        let (role, fits) =
            if is_mapper { ("mapper", module.is_mapper()) } else { ("predicate", module.is_predicate()) };
        if !fits {
            self.problem(
                &used.at,
                format!("{context}: the plugin {name:?} is not a {role}: it does not export rewire:plugin/{role}"),
            );
            return None;
        }
        let config = PluginConfig {
            name: name.clone(),
            digest: module.digest.clone(),
            settings: used.settings.clone(),
            limits: entry.limits,
            fresh_instance: entry.fresh_instance,
        };
        let setup =
            Setup { module, config: config.clone(), grants: grants.clone(), index_user: Default::default(), is_mapper };
        let factory = setup.factory(&draft.controller.name, &draft.log_name);
        if let Err(fault) = factory(Mode::Live).prepare() {
            let what = if fault.kind == FaultKind::Error { "refuses its settings" } else { "cannot start" };
            let message = format!("{context}: the plugin {name:?} {what}");
            self.problems.insert(Problem { at: used.at.clone(), message, plugin_output: Some(fault.to_string()) });
        }
        Some((config, factory))
    }

    /// The mapper of `owns`. Like any other, it leaves the scope of its keys to [`KeyScope`].
    fn default_owner(&mut self, grants: &Arc<[Grant]>, draft: &Draft<'_>) -> Option<(PluginConfig, Factory)> {
        let owner = &draft.controller.watches.first()?.resource;
        let settings = serde_json::json!({"apiVersion": owner.api_version, "kind": owner.kind, "controllerOnly": true});
        self.plugin(&PluginUse { at: draft.watch.at.clone(), name: "owner".into(), settings }, true, grants, draft)
    }

    fn problem(&mut self, at: &Place, message: String) {
        self.problems.insert(Problem::new(at.clone(), message));
    }
}

impl Draft<'_> {
    /// Gives the plugin's index.
    fn add(&mut self, plugin: Option<(PluginConfig, Factory)>) -> usize {
        let index = self.plugins.len();
        if let Some((config, factory)) = plugin {
            self.plugins.push(config.into());
            self.factories.push(factory);
        }
        index
    }
}
