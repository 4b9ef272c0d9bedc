//! Checks the file's types, and turns them into the model with every default filled in.
//!
//! A value that is wrong is reported, and then left out or replaced by its default, so that the checks can go on.
//! The result is therefore of use only while the report is empty.

mod children;
mod reads;
mod resolver;
mod watch;

use std::collections::BTreeMap;
use std::time::Duration;

use kube_rewire_core::policy::Limits;
use kube_rewire_core::queue::Backoff;
use kube_rewire_core::time::YEAR;
use kube_rewire_core::watch::Role;
use kube_rewire_input::document::Mark;

use self::resolver::{MAX_COUNT, Resolver};
use super::field::{Field, Shape};
use super::report::{Report, unknown};
use super::{Config, Controller, Http, Origin, Plugin, Reconciler, file, values};

const POLL_INTERVAL: Duration = Duration::from_secs(60);
const HTTP_TIMEOUT: Duration = Duration::from_secs(30);
const RECONCILERS: &str = "expected `log`, `{http: {url: …}}` or `{plugin: NAME, settings: …}`";
const MAX_WORKERS: usize = 10_000;

pub(super) fn config(root: &Field<file::Config>, origin: &Origin, report: &Report) -> Option<Config> {
    Resolver { origin, report }.config(root.at, root.get()?)
}

impl Resolver<'_> {
    fn config(&self, at: Mark, config: &file::Config) -> Option<Config> {
        if let Some(version) = self.required(at, &config.version, "version", "1").get().filter(|version| **version != 1)
        {
            self.report.add(config.version.at, format!("this release reads version 1, not {version}"));
        }
        let entries = config.plugins.get().into_iter().flatten();
        let plugins: BTreeMap<_, _> =
            entries.clone().filter_map(|(name, plugin)| Some((name.clone(), self.plugin(name, plugin)?))).collect();
        let broken_plugins = entries.map(|(name, _)| name.clone()).filter(|name| !plugins.contains_key(name)).collect();

        let listed = self.required(at, &config.controllers, "controllers", "[{name: …, for: …}]").get()?;
        if listed.is_empty() {
            self.report.add(config.controllers.at, "the list is empty; add a controller");
        }
        let names = listed.iter().filter_map(Field::get).filter_map(|c| Some((c.name.at, c.name.get()?.clone())));
        self.unique(names, |name, line| format!("the controller on line {line} is named {name} too; rename one"));
        let controllers = listed.iter().filter_map(|entry| self.controller(entry)).collect();
        Some(Config { plugins, broken_plugins, controllers })
    }

    fn plugin(&self, name: &str, entry: &Field<file::Plugin>) -> Option<Plugin> {
        if let Err(error) = values::name(name) {
            self.report.add(entry.at, error);
        }
        let plugin = entry.get()?;
        let source = self.required(entry.at, &plugin.source, "source", "./plugin.wasm");
        let keys = &plugin.public_keys;
        if keys.get().is_some_and(Vec::is_empty) {
            self.report.add(keys.at, "the list is empty, so no signature could be valid; name a key, or remove this");
        } else if keys.is_stated && source.get().is_some_and(|source| !source.starts_with("oci://")) {
            self.report.add(keys.at, "only a plugin from an oci:// source has signatures; pin this one with `sha256`");
        }
        Some(Plugin {
            public_keys: keys
                .items()
                .iter()
                .filter_map(|key| self.parsed(key, |text| values::file(text, self.origin)))
                .collect(),
            at: self.report.place(source.at),
            sha256: self.parsed(&plugin.sha256, values::sha256),
            poll_interval: self.parsed(&plugin.poll_interval, values::positive_duration).unwrap_or(POLL_INTERVAL),
            limits: plugin.limits.get().map(|limits| self.limits(limits)).unwrap_or_default(),
            fresh_instance: plugin.fresh_instance.value.unwrap_or(false),
            source: self.parsed(source, |text| values::source(text, self.origin))?,
        })
    }

    fn limits(&self, limits: &file::Limits) -> Limits {
        let default = Limits::default();
        Limits {
            time: self.parsed(&limits.time, values::positive_duration).unwrap_or(default.time),
            memory: self.parsed(&limits.memory, values::size).unwrap_or(default.memory),
            requests: self.count(&limits.requests, MAX_COUNT).unwrap_or(default.requests),
        }
    }

    fn controller(&self, entry: &Field<file::Controller>) -> Option<Controller> {
        let controller = entry.get()?;
        let main = self.required(entry.at, &controller.r#for, "for", "{apiVersion: v1, kind: ConfigMap}");
        let watches: Vec<_> = std::iter::once((main, Role::For))
            .chain(controller.owns.items().iter().map(|watch| (watch, Role::Owns)))
            .chain(controller.watches.items().iter().map(|watch| (watch, Role::Watches)))
            .collect();
        self.unique(
            watches.iter().filter_map(|(watch, _)| Some((watch.at, watch::name(watch.get()?)?))),
            |name, line| format!("the watch on line {line} is named {name} too; set `name` on one of them"),
        );
        let mut watches = watches.into_iter().filter_map(|(watch, role)| self.watch(watch, role)).collect();
        let reconciler = self.reconciler(&controller.reconciler).unwrap_or(Reconciler::Log);
        let is_component = matches!(reconciler, Reconciler::Plugin(_));
        if is_component && controller.watch_reads.value == Some(false) {
            self.report.add(controller.watch_reads.at, "it is always on for a reconciler that is a plugin; remove it");
        }
        let watch_reads = is_component || controller.watch_reads.value.unwrap_or(false);
        let children = self.children(controller, &mut watches);
        let (reads, any_kind) = self.reconciler_reads(controller, watch_reads, &mut watches);
        Some(Controller {
            at: self.report.place(entry.at),
            workers: self.count(&controller.workers, MAX_WORKERS).unwrap_or(1),
            backoff: self.backoff(&controller.backoff).unwrap_or_default(),
            min_interval: self.parsed(&controller.min_interval, values::duration).unwrap_or_default().min(YEAR),
            reconciler,
            predicates: self.predicates(controller.predicates.items()),
            scope: main.get().and_then(|watch| watch.scope.value),
            watches,
            reads,
            any_kind,
            watch_reads,
            children,
            service_account: self.service_account(&controller.service_account),
            delete_budget: self.delete_budget(controller),
            ignore_own_writes: controller.ignore_own_writes.value.unwrap_or(false),
            name: self.parsed(self.required(entry.at, &controller.name, "name", "my-controller"), values::name)?,
        })
    }

    fn backoff(&self, entry: &Field<file::Backoff>) -> Option<Backoff> {
        let backoff = entry.get()?;
        let default = Backoff::default();
        let wait = |field: &Field<String>, default| {
            if field.is_stated { self.parsed(field, values::positive_duration) } else { Some(default) }
        };
        let (initial, max) = wait(&backoff.initial, default.initial).zip(wait(&backoff.max, default.max))?;
        if initial > max {
            self.report.add(entry.at, format!("initial ({initial:?}) is longer than max ({max:?}); raise max"));
        }
        Some(Backoff { initial, max })
    }

    fn reconciler(&self, entry: &Field<Shape<file::Reconciler>>) -> Option<Reconciler> {
        let problem = match entry.get()? {
            Shape::Name(name) if name == "log" => return Some(Reconciler::Log),
            Shape::Name(name) if name != "http" => {
                format!("{} (for a plugin, write `{{plugin: NAME}}`)", unknown("reconciler", name, &["log", "http"]))
            }
            Shape::Full(file::Reconciler { log, http, plugin, settings }) => {
                match [log.is_stated, http.is_stated, plugin.is_stated, settings.is_stated] {
                    [true, false, false, false] => return Some(Reconciler::Log),
                    [false, true, false, false] => return self.http(http).map(Reconciler::Http),
                    [false, false, true, _] => {
                        return self.plugin_use(plugin.at, plugin.get()?, settings.get()).map(Reconciler::Plugin);
                    }
                    _ => RECONCILERS.into(),
                }
            }
            _ => RECONCILERS.into(),
        };
        self.report.refuse(entry.at, problem)
    }

    fn http(&self, entry: &Field<file::Http>) -> Option<Http> {
        let http = entry.get()?;
        Some(Http {
            timeout: self.parsed(&http.timeout, values::positive_duration).unwrap_or(HTTP_TIMEOUT),
            ca_file: self.parsed(&http.ca_file, |text| values::file(text, self.origin)),
            bearer_token_file: self.parsed(&http.bearer_token_file, |text| values::token_file(text, self.origin)),
            cache: http.cache.value.unwrap_or(false),
            include_secret_data: http.include_secret_data.value.unwrap_or(false),
            url: self.parsed(self.required(entry.at, &http.url, "url", "http://127.0.0.1:9000"), values::url)?,
        })
    }
}
