//! Resolves a watch: its resource, its reads, its plugins and its shadow.

use std::time::Duration;

use kube_rewire_core::object::{Resource, Selector};
use kube_rewire_core::queue::Debounce;
use kube_rewire_core::time::{YEAR, go_duration};
use kube_rewire_core::watch::Role;
use kube_rewire_input::document::Mark;

use super::resolver::{MAX_COUNT, Resolver};
use crate::config::field::{Field, List, Shape};
use crate::config::{Logic, PluginUse, Predicate, Read, Watch, file, values};

const FOR_RESYNC: Duration = Duration::from_secs(10 * 60 * 60);
/// The default of `maxWait`, in multiples of `debounce`.
const MAX_WAIT_FACTOR: u32 = 10;
pub(super) const BACKLOG: usize = 10_000;

/// A watch's name, unchecked. `None` where a mistake hides it.
pub(super) fn name(watch: &file::Watch) -> Option<String> {
    if watch.name.is_stated { watch.name.value.clone() } else { watch.kind.get().map(|kind| kind.to_lowercase()) }
}

impl Resolver<'_> {
    pub(super) fn watch(&self, entry: &Field<file::Watch>, role: Role) -> Option<Watch> {
        let watch = entry.get()?;
        if role != Role::For && watch.scope.is_stated {
            self.report.add(watch.scope.at, "only `for` takes a scope; remove it");
        }
        let logic = self.logic(entry.at, watch, role);
        let resource = self.resource(entry.at, watch.resource());
        let resync = self.parsed(&watch.resync, values::duration).or((role == Role::For).then_some(FOR_RESYNC));
        Some(Watch {
            at: self.report.place(entry.at),
            role,
            optional: watch.optional.value.unwrap_or(false),
            resync: resync.filter(|period| !period.is_zero()),
            debounce: self.debounce(watch),
            shadow: watch.shadow.get().map(|shadow| self.shadow(shadow, &logic)),
            logic,
            backlog: self.count(&watch.backlog, MAX_COUNT).unwrap_or(BACKLOG),
            on_swap: watch.on_swap.value.unwrap_or_default(),
            is_implied: false,
            name: self.parsed(&watch.name, values::name).or_else(|| name(watch))?,
            resource: resource?,
        })
    }

    fn debounce(&self, watch: &file::Watch) -> Option<Debounce> {
        let max_wait = self.parsed(&watch.max_wait, values::positive_duration);
        if watch.max_wait.is_stated && !watch.debounce.is_stated {
            self.report
                .add(watch.max_wait.at, "it limits the wait of `debounce`, which is not set; set that, or remove this");
        }
        let quiet = self.parsed(&watch.debounce, values::duration).filter(|quiet| !quiet.is_zero())?.min(YEAR);
        let max_wait = max_wait.unwrap_or(MAX_WAIT_FACTOR * quiet).min(YEAR);
        if max_wait < quiet {
            self.report.add(
                watch.max_wait.at,
                format!("it is shorter than `debounce`; make it at least {}", go_duration(quiet)),
            );
        }
        Some(Debounce { quiet, max_wait })
    }

    fn logic(&self, at: Mark, watch: &file::Watch, role: Role) -> Logic {
        if role == Role::Watches {
            self.required(at, &watch.mapper, "mapper", "self");
        }
        let mut mappers = self.mappers(&watch.mapper);
        if mappers.is_empty() && role == Role::For {
            mappers.extend(self.plugin_use(at, "self", None));
        }
        let reads = self.reads(&watch.reads);
        Logic {
            predicates: self.predicates(watch.predicates.items()),
            mappers,
            predicate_reads: reads.clone(),
            mapper_reads: reads,
        }
    }

    fn shadow(&self, shadow: &file::Shadow, live: &Logic) -> Logic {
        let mut logic = live.clone();
        let reads = self.reads(&shadow.reads);
        if shadow.predicates.is_stated {
            logic.predicates = self.predicates(shadow.predicates.items());
        }
        if shadow.mapper.is_stated {
            logic.mappers = self.mappers(&shadow.mapper);
        }
        if shadow.predicates.is_stated || shadow.reads.is_stated {
            logic.predicate_reads = reads.clone();
        }
        if shadow.mapper.is_stated || shadow.reads.is_stated {
            logic.mapper_reads = reads;
        }
        logic
    }

    pub(super) fn resource(&self, at: Mark, keys: file::Resource<'_>) -> Option<Resource> {
        let api_version = self.parsed(self.required(at, keys.api_version, "apiVersion", "v1"), values::api_version);
        let kind = self.required(at, keys.kind, "kind", "ConfigMap");
        let kind = self.parsed(kind, |text| values::kind(text, api_version.as_deref()));
        let namespaces =
            keys.namespaces.items().iter().filter_map(|item| self.parsed(item, values::namespace)).collect();
        let mut namespace_labels: Selector = self.parsed(keys.namespace_selector, str::parse).unwrap_or_default();
        let mut labels: Selector = self.parsed(keys.label_selector, str::parse).unwrap_or_default();
        let fields = self.parsed(keys.field_selector, str::parse).unwrap_or_default();
        let drop = keys.drop.items().iter().filter_map(|item| self.parsed(item, values::dropped_path)).collect();

        let whole = Resource::new(&api_version?, &kind?);
        let drop = if keys.drop.is_stated { drop } else { whole.drop.clone() };
        let metadata_only = keys.metadata_only.value.unwrap_or(false);
        // As for a webhook, a Namespace is selected by its own labels.
        if whole.is("v1", "Namespace") {
            let both = format!("{labels},{}", std::mem::take(&mut namespace_labels));
            labels = both.trim_matches(',').parse().ok()?;
        }
        Some(Resource { namespaces, namespace_labels, labels, fields, metadata_only, drop, ..whole })
    }

    fn reads(&self, list: &List<file::Read>) -> Vec<Read> {
        let entries = || list.items().iter().filter_map(|entry| Some((entry.at, entry.get()?)));
        let kinds =
            entries().filter_map(|(at, read)| Some((at, format!("{} {}", read.api_version.get()?, read.kind.get()?))));
        self.unique(kinds, |kind, line| {
            format!("{kind} is read on line {line} too, and a plugin asks by kind alone; join the two entries")
        });
        let resolve = |(at, read): (Mark, &file::Read)| {
            let resource = self.resource(at, read.resource())?;
            Some(Read { at: self.report.place(at), resource, optional: read.optional.value.unwrap_or(false) })
        };
        entries().filter_map(resolve).collect()
    }

    fn mappers(&self, entry: &Field<Shape<file::Mapper>>) -> Vec<PluginUse> {
        let Some(Shape::List(list)) = entry.get() else { return Vec::from_iter(self.mapper(entry)) };
        if list.is_empty() {
            self.report.add(entry.at, "the list is empty, so the watch would wake nothing; name a mapper");
        }
        list.iter().filter_map(|entry| self.mapper(entry)).collect()
    }

    fn mapper(&self, entry: &Field<Shape<file::Mapper>>) -> Option<PluginUse> {
        match entry.get()? {
            Shape::Name(name) => self.plugin_use(entry.at, name, None),
            Shape::List(_) => self.report.refuse(entry.at, "a list of mappers cannot hold a list; join the two"),
            Shape::Full(file::Mapper { plugin, settings }) => {
                self.plugin_use(plugin.at, self.required(entry.at, plugin, "plugin", "owner").get()?, settings.get())
            }
        }
    }

    pub(super) fn predicates(&self, list: &[Field<Shape<file::Predicate>>]) -> Vec<Predicate> {
        list.iter().filter_map(|entry| self.predicate(entry.at, entry.get()?)).collect()
    }

    fn predicate(&self, at: Mark, shape: &Shape<file::Predicate>) -> Option<Predicate> {
        let file::Predicate { plugin, settings, all, any, not } = match shape {
            Shape::Name(name) => return self.plugin_use(at, name, None).map(Predicate::Plugin),
            Shape::List(list) => return Some(Predicate::All(self.predicates(list))),
            Shape::Full(full) => full,
        };
        match [plugin.is_stated, all.is_stated, any.is_stated, not.is_stated].iter().filter(|is| **is).count() {
            0 => self
                .report
                .add(at, "a predicate is NAME, {plugin: NAME, settings: …}, {all: […]}, {any: […]} or {not: …}"),
            1 if settings.is_stated && !plugin.is_stated => {
                self.report.add(settings.at, "only a plugin takes settings; move them beside its `plugin` key");
            }
            1 => {}
            _ => self.report.add(at, "a predicate has one of plugin, all, any and not; make each an entry of its own"),
        }
        // Each form is resolved, for the mistakes that it may hold.
        let forms = [
            plugin.get().and_then(|name| self.plugin_use(plugin.at, name, settings.get())).map(Predicate::Plugin),
            all.get().map(|list| Predicate::All(self.predicates(list))),
            any.get().map(|list| Predicate::Any(self.predicates(list))),
            not.get().and_then(|inner| self.predicate(not.at, inner)).map(|inner| Predicate::Not(Box::new(inner))),
        ];
        forms.into_iter().flatten().next()
    }

    fn plugin_use(&self, at: Mark, name: &str, settings: Option<&file::Settings>) -> Option<PluginUse> {
        let name = values::name(name).map_err(|error| self.report.add(at, error)).ok()?;
        Some(PluginUse { at: self.report.place(at), name, settings: settings.cloned().unwrap_or_default().into() })
    }
}
