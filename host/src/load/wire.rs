//! Joins a configuration's watches to compiled plugins and to caches, and reports all that does not fit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Fetched, Inputs, bundled};
use crate::cache::{Cache, Grant};
use crate::config::{self, Config, Logic, Place, PluginUse, Problem, Problems, Read, no_such};
use crate::event::{Event, Wake};
use crate::object::{Resource, Scope};
use crate::policy::{Factory, Fault, FaultKind, Identity, Outline, Plugin, Policy, Predicate, Purpose, Test, Use};
use crate::sandbox::{Module, Sandbox, Setup};
use crate::watch::{Tuning, WatchPlan};

/// In a problem, a plugin's own words come only after one of these.
pub const REFUSES_SETTINGS: &str = "refuses its settings";
pub const CANNOT_START: &str = "cannot start";

/// A controller as a configuration wants it.
pub struct ControllerPlan {
    pub config: config::Controller,
    /// In the order of the configuration's.
    pub watches: Vec<WatchPlan>,
}

/// Compiles and configures every plugin, so it blocks. `cache` gives the one cache of each resource.
pub fn wire(
    config: &Config,
    inputs: &Inputs,
    sandbox: &Sandbox,
    cache: &mut dyn FnMut(&Resource) -> Arc<Cache>,
) -> Result<Vec<ControllerPlan>, Problems> {
    let mut wiring = Wiring { inputs, modules: BTreeMap::new(), cache, problems: BTreeSet::new(), incomplete: false };
    for (name, (plugin, fetched)) in &inputs.plugins {
        let module = match fetched {
            Fetched::Ready(blob) => sandbox.load(&blob.bytes).map_err(|why| format!("{}: {why}", plugin.source)),
            Fetched::Invalid(why) | Fetched::Unavailable(why) => Err(why.clone()),
            // Another mistake is being told, and this one is not waited for.
            Fetched::Pending => {
                wiring.incomplete = true;
                continue;
            }
        };
        match module {
            Ok(module) => _ = wiring.modules.insert(name, module),
            Err(why) => wiring.problem(&plugin.at, format!("plugin {name:?}: {why}")),
        }
    }
    let plans = config.controllers.iter().map(|controller| wiring.controller(controller)).collect();
    if wiring.problems.is_empty() && !wiring.incomplete {
        Ok(plans)
    } else {
        Err(Problems(wiring.problems.into_iter().collect()))
    }
}

struct Wiring<'a> {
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
    speaker: String,
    plugins: Vec<Use>,
    factories: Vec<Factory>,
}

impl Wiring<'_> {
    fn controller(&mut self, controller: &config::Controller) -> ControllerPlan {
        let watches = controller.watches.iter().map(|watch| WatchPlan {
            name: watch.name.clone(),
            source: Grant { cache: (self.cache)(&watch.resource), optional: watch.optional },
            policy: self.policy(controller, watch, &watch.logic, false),
            shadow: (watch.shadow.as_ref()).map(|logic| self.policy(controller, watch, logic, true)),
            tuning: Tuning { role: watch.role, resync: watch.resync, backlog: watch.backlog, on_swap: watch.on_swap },
        });
        ControllerPlan { watches: watches.collect(), config: controller.clone() }
    }

    fn policy(
        &mut self,
        controller: &config::Controller,
        watch: &config::Watch,
        logic: &Logic,
        is_shadow: bool,
    ) -> Arc<Policy> {
        let part = if is_shadow { " (shadow)" } else { "" };
        let (context, speaker) = (format!("watch {:?}{part}", watch.name), format!("{}{part}", watch.name));
        let mut draft = Draft { controller, watch, context, speaker, plugins: Vec::new(), factories: Vec::new() };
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
        draft.add(mapper);

        let outline = Outline {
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
        Arc::new(Policy { outline: Arc::new(outline), factories: draft.factories, reads })
    }

    fn grants(&mut self, reads: &[Read]) -> Arc<[Grant]> {
        reads.iter().map(|read| Grant { cache: (self.cache)(&read.resource), optional: read.optional }).collect()
    }

    fn test(&mut self, predicate: &config::Predicate, grants: &Arc<[Grant]>, draft: &mut Draft<'_>) -> Test {
        match predicate {
            config::Predicate::Plugin(plugin) => Test::Plugin(draft.add(self.plugin(plugin, false, grants, draft))),
            config::Predicate::All(inner) => Test::All(inner.iter().map(|p| self.test(p, grants, draft)).collect()),
            config::Predicate::Any(inner) => Test::Any(inner.iter().map(|p| self.test(p, grants, draft)).collect()),
            config::Predicate::Not(inner) => Test::Not(self.test(inner, grants, draft).into()),
        }
    }

    fn plugin(
        &mut self,
        used: &PluginUse,
        is_mapper: bool,
        grants: &Arc<[Grant]>,
        draft: &Draft<'_>,
    ) -> Option<(Identity, Factory)> {
        let (name, context) = (&used.name, &draft.context);
        let Some((entry, _)) = self.inputs.plugins.get(name) else {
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
        let identity = Identity {
            name: name.clone(),
            digest: module.digest.clone(),
            settings: used.settings.clone(),
            limits: entry.limits,
            fresh_instance: entry.fresh_instance,
        };
        let setup = Setup { module, identity: identity.clone(), grants: grants.clone(), is_mapper };
        let factory = setup.factory(&draft.controller.name, &draft.speaker);
        if let Err(fault) = factory(Purpose::Real).prepare() {
            let what = if fault.kind == FaultKind::Error { REFUSES_SETTINGS } else { CANNOT_START };
            self.problem(&used.at, format!("{context}: the plugin {name:?} {what}: {fault}"));
        }
        Some((identity, factory))
    }

    /// The mapper of `owns`. Its `scope` is the `for` kind's, which discovery may find only later.
    fn default_owner(&mut self, grants: &Arc<[Grant]>, draft: &Draft<'_>) -> Option<(Identity, Factory)> {
        let owner = &draft.controller.watches.first()?.resource;
        let [namespaced, cluster] = [Scope::Namespaced, Scope::Cluster].map(|scope| {
            let settings = serde_json::json!({
                "apiVersion": owner.api_version, "kind": owner.kind, "controllerOnly": true, "scope": scope,
            });
            self.plugin(&PluginUse { at: draft.watch.at.clone(), name: "owner".into(), settings }, true, grants, draft)
        });
        let ((mut identity, namespaced), (_, cluster)) = namespaced.zip(cluster)?;
        identity.settings.as_object_mut()?.remove("scope");
        let (owners, stated) = ((self.cache)(owner), draft.controller.scope.unwrap_or_default());
        let factory = move |purpose| -> Box<dyn Plugin> {
            Box::new(ByScope {
                owners: owners.clone(),
                stated,
                namespaced: namespaced(purpose),
                cluster: cluster(purpose),
            })
        };
        Some((identity, Arc::new(factory)))
    }

    fn problem(&mut self, at: &Place, message: String) {
        self.problems.insert(Problem { at: at.clone(), message });
    }
}

impl Draft<'_> {
    /// Gives the plugin's index.
    fn add(&mut self, plugin: Option<(Identity, Factory)>) -> usize {
        let index = self.plugins.len();
        if let Some((identity, factory)) = plugin {
            self.plugins.push(identity.into());
            self.factories.push(factory);
        }
        index
    }
}

/// Calls one of two configurations of a plugin, by the scope of the owners' kind. The other is never instantiated.
struct ByScope {
    owners: Arc<Cache>,
    stated: Scope,
    namespaced: Box<dyn Plugin>,
    cluster: Box<dyn Plugin>,
}

impl ByScope {
    fn chosen(&mut self) -> &mut dyn Plugin {
        match self.owners.scope().unwrap_or(self.stated) {
            Scope::Namespaced => &mut *self.namespaced,
            Scope::Cluster => &mut *self.cluster,
        }
    }
}

impl Plugin for ByScope {
    fn prepare(&mut self) -> Result<(), Fault> {
        self.chosen().prepare()
    }

    fn filter(&mut self, event: &Event) -> Result<bool, Fault> {
        self.chosen().filter(event)
    }

    fn requests(&mut self, event: &Event) -> Result<Vec<Wake>, Fault> {
        self.chosen().requests(event)
    }
}
