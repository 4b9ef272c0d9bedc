//! Joins a configuration's watches to compiled plugins and to caches, and reports all that does not fit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube_rewire_core::cache::{Cache, Grant};
use kube_rewire_core::controller::apply::{ChildKind, Planner, parents_policy};
use kube_rewire_core::object::Resource;
use kube_rewire_core::policy::{Condition, FaultKind, Mode, PluginConfig};
use kube_rewire_core::reads::{Readers, Tracker};
use kube_rewire_core::text::no_such;
use kube_rewire_core::watch::{WatchSettings, WatchSpec};
use kube_rewire_sandbox::{Component, Module, Sandbox, Setup};

use super::{Blueprint, ControllerSpec, Fetched, Inputs, bundled};
use crate::config;
use crate::config::{Config, Logic, Place, PluginUse, Problem, Problems, Read};

/// Compiles and configures every plugin, so it blocks, unless `is_cancelled`. `cache` gives the one cache of each resource,
/// and `tracker` the read sets of each controller.
pub fn build(
    config: &Config,
    inputs: &Inputs,
    sandbox: &Sandbox,
    is_cancelled: &dyn Fn() -> bool,
    cache: &mut dyn FnMut(&Resource) -> Arc<Cache>,
    tracker: &dyn Fn(&str) -> Arc<Tracker>,
) -> Result<Vec<ControllerSpec>, Problems> {
    let mut builder = Builder {
        config,
        inputs,
        modules: BTreeMap::new(),
        cache,
        tracker,
        problems: BTreeSet::new(),
        incomplete: false,
    };
    for (name, (plugin, fetched)) in &inputs.plugins {
        let module = match fetched {
            Fetched::Ready(blob) => {
                let module = sandbox.load_named(&format!("the plugin {name:?}"), &blob.bytes, is_cancelled);
                module.map_err(|why| format!("{}: {why}", plugin.source))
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
    let specs = Vec::from_iter(config.controllers.iter().filter_map(|controller| builder.controller(controller)));
    let watches = specs.iter().flat_map(|spec| &spec.watches);
    let policies = watches.flat_map(|watch| std::iter::once(&watch.policy).chain(&watch.shadow));
    let uses = policies.flat_map(|policy| &policy.info.plugins).map(|plugin| plugin.config.limits);
    let components =
        specs.iter().filter_map(|spec| Some((spec.component.as_ref()?.config().limits, spec.config.workers)));
    let uses = uses.chain(components.flat_map(|(limits, workers)| std::iter::repeat_n(limits, workers)));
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
    tracker: &'a dyn Fn(&str) -> Arc<Tracker>,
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
    setups: Vec<Setup>,
}

impl Builder<'_> {
    fn controller(&mut self, controller: &config::Controller) -> Option<ControllerSpec> {
        let tracker = (self.tracker)(&controller.name);
        let watch = |watch: &config::Watch| {
            let source = Grant { cache: (self.cache)(&watch.resource), optional: watch.optional };
            if watch.is_of_children {
                let readers = Readers { tracker: tracker.clone(), source: source.cache.clone(), is_for_watch: false };
                let policy = parents_policy(&controller.name, &watch.name, readers, controller.watch_reads);
                return WatchSpec { name: watch.name.clone(), source, policy, shadow: None, settings: settings(watch) };
            }
            let mut spec = self.blueprint(controller, watch, &watch.logic, &tracker, "").watch(&watch.name, source);
            let shadow = watch.shadow.as_ref().map(|it| self.blueprint(controller, watch, it, &tracker, " (shadow)"));
            spec.shadow = shadow.map(|shadow| shadow.policy(&watch.name, &spec.source.cache));
            spec
        };
        let watches = controller.watches.iter().map(watch).collect();
        let implied = controller.any_kind.as_ref().and_then(|any| any.watch.as_ref());
        let child_kind = |config::Child { read, adopt, prune }: &config::Child| ChildKind {
            grant: Grant { cache: (self.cache)(&read.resource), optional: read.optional },
            adopt: *adopt,
            prune: *prune,
        };
        let kinds = controller.children.iter().flatten().map(child_kind).collect();
        let mut spec = ControllerSpec {
            planner: Planner::new(&controller.name, (self.cache)(&controller.watches.first()?.resource), kinds),
            finalizing: controller.finalizing().map(|resource| (self.cache)(&resource)),
            component: None,
            watches,
            reads: self.grants(&controller.reads).to_vec(),
            on_demand: implied.map(|watch| self.blueprint(controller, watch, &watch.logic, &tracker, "")),
            tracker,
            config: Arc::new(controller.clone()),
        };
        if let config::Reconciler::Plugin(used) = &controller.reconciler {
            let (context, watch) = (format!("controller {:?}", controller.name), controller.watches.first()?);
            let draft = Draft { controller, watch, context, log_name: "reconciler".into(), setups: Vec::new() };
            let setup = self.plugin(used, "reconciler", &spec.grants().cloned().collect(), &draft);
            spec.component = setup.map(|setup| Arc::new(Component::new(setup, &controller.name)));
        }
        Some(spec)
    }

    fn blueprint(
        &mut self,
        controller: &config::Controller,
        watch: &config::Watch,
        logic: &Logic,
        tracker: &Arc<Tracker>,
        part: &'static str,
    ) -> Blueprint {
        let (context, log_name) = (format!("watch {:?}{part}", watch.name), format!("{}{part}", watch.name));
        let mut draft = Draft { controller, watch, context, log_name, setups: Vec::new() };
        let (predicate_grants, mapper_grants) = (self.grants(&logic.predicate_reads), self.grants(&logic.mapper_reads));
        let predicates = controller.predicates.iter().chain(&logic.predicates);
        let predicates = predicates.map(|predicate| self.test(predicate, &predicate_grants, &mut draft)).collect();
        for mapper in &logic.mappers {
            draft.add(self.plugin(mapper, "mapper", &mapper_grants, &draft));
        }
        if logic.mappers.is_empty() {
            draft.add(self.default_owner(&mapper_grants, &draft));
        }
        let mut reads = mapper_grants.to_vec();
        reads.extend(predicate_grants.iter().filter(|grant| !mapper_grants.contains(grant)).cloned());
        Blueprint {
            controller: controller.name.clone(),
            part,
            predicates,
            controller_wide: controller.predicates.len(),
            setups: draft.setups,
            reads,
            targets: (self.cache)(&controller.watches.first().unwrap_or(watch).resource),
            stated_scope: controller.scope,
            tracker: tracker.clone(),
            settings: settings(watch),
        }
    }

    fn grants(&mut self, reads: &[Read]) -> Arc<[Grant]> {
        reads.iter().map(|read| Grant { cache: (self.cache)(&read.resource), optional: read.optional }).collect()
    }

    fn test(&mut self, predicate: &config::Predicate, grants: &Arc<[Grant]>, draft: &mut Draft<'_>) -> Condition {
        match predicate {
            config::Predicate::Plugin(plugin) => {
                Condition::Plugin(draft.add(self.plugin(plugin, "predicate", grants, draft)))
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

    /// `role` is the interface that the plugin must export.
    fn plugin(&mut self, used: &PluginUse, role: &str, grants: &Arc<[Grant]>, draft: &Draft<'_>) -> Option<Setup> {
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
        if !module.roles().any(|own| own == role) {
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
        let index_user = Default::default();
        let (is_mapper, reads_any_kind) =
            (role == "mapper", role == "reconciler" && draft.controller.any_kind.is_some());
        let setup =
            Setup { module, config, grants: grants.clone(), index_user, reads_any_kind, is_mapper, readers: None };
        let factory = setup.clone().factory(&draft.controller.name, &draft.log_name);
        if let Err(fault) = factory(Mode::Live).prepare() {
            let what = if fault.kind == FaultKind::Error { "refuses its settings" } else { "cannot start" };
            let message = format!("{context}: the plugin {name:?} {what}");
            self.problems.insert(Problem { at: used.at.clone(), message, plugin_output: Some(fault.to_string()) });
        }
        Some(setup)
    }

    /// The mapper of `owns`. Like any other, it leaves the scope of its keys to the blueprint.
    fn default_owner(&mut self, grants: &Arc<[Grant]>, draft: &Draft<'_>) -> Option<Setup> {
        let owner = &draft.controller.watches.first()?.resource;
        let settings = serde_json::json!({"apiVersion": owner.api_version, "kind": owner.kind, "controllerOnly": true});
        self.plugin(&PluginUse { at: draft.watch.at.clone(), name: "owner".into(), settings }, "mapper", grants, draft)
    }

    fn problem(&mut self, at: &Place, message: String) {
        self.problems.insert(Problem::new(at.clone(), message));
    }
}

fn settings(watch: &config::Watch) -> WatchSettings {
    let config::Watch { role, resync, backlog, on_swap, debounce, .. } = *watch;
    WatchSettings { role, resync, backlog, on_swap, debounce }
}

impl Draft<'_> {
    /// Gives the plugin's index.
    fn add(&mut self, plugin: Option<Setup>) -> usize {
        let index = self.setups.len();
        self.setups.extend(plugin);
        index
    }
}
