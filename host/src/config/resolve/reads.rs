//! Resolves what a reconciler may read, and adds the watches that `watchReads` implies.

use kube_rewire_core::object::Resource;
use kube_rewire_core::watch::{OnSwap, Role};
use kube_rewire_input::document::Mark;

use super::resolver::Resolver;
use super::watch::BACKLOG;
use crate::config::{AnyKind, Logic, Place, PluginUse, Read, Watch, file, implied_name};

const READERS: &str = "readers";

impl Resolver<'_> {
    pub(super) fn reconciler_reads(
        &self,
        controller: &file::Controller,
        watches: &mut Vec<Watch>,
    ) -> (Vec<Read>, Option<AnyKind>) {
        let watch_reads = controller.watch_reads.value.unwrap_or(false);
        let (mut reads, mut silent, mut any_kind) = (Vec::new(), Vec::new(), None);
        for (at, entry) in controller.reads.items().iter().filter_map(|entry| Some((entry.at, entry.get()?))) {
            let wakes = watch_reads && entry.wake.value.unwrap_or(true);
            if entry.wake.value == Some(true) && !watch_reads {
                self.report.add(entry.wake.at, "only `watchReads: true` on the controller makes a read wake a key");
            }
            if entry.kind.get().is_some_and(|kind| kind == "*") {
                self.check_any_kind(at, entry, any_kind.is_some());
                let main = watches.first().filter(|_| wakes).map(|main| main.resource.clone());
                let watch = main.map(|resource| implied("reads-*".into(), self.report.place(at), resource, true));
                any_kind = Some(AnyKind { at: self.report.place(at), watch });
            } else if let Some(resource) = self.resource(at, entry.resource()) {
                silent.extend((!wakes).then(|| resource.clone()));
                reads.push(Read {
                    at: self.report.place(at),
                    resource,
                    optional: entry.optional.value.unwrap_or(false),
                });
            }
        }
        let has_readers = |watch: &&Watch| watch.logic.mapper_names().contains(&READERS);
        silent.extend(watches.iter().filter(has_readers).map(|watch| watch.resource.clone()));
        let needs = watches.iter().flat_map(|watch| {
            let own = Read { at: watch.at.clone(), resource: watch.resource.clone(), optional: watch.optional };
            std::iter::once(own).chain(watch.logic.mapper_reads.clone())
        });
        for Read { at, resource, optional } in Vec::from_iter(needs.chain(reads.clone()).filter(|_| watch_reads)) {
            if !silent.contains(&resource) {
                silent.push(resource.clone());
                let name = implied_name(&resource.kind, |name| watches.iter().any(|watch| watch.name == name));
                watches.push(implied(name, at, resource, optional));
            }
        }
        (reads, any_kind)
    }

    fn check_any_kind(&self, at: Mark, entry: &file::ReconcilerRead, is_repeated: bool) {
        let stated = [
            entry.api_version.is_stated,
            entry.namespaces.is_stated,
            entry.namespace_selector.is_stated,
            entry.label_selector.is_stated,
            entry.field_selector.is_stated,
            entry.metadata_only.is_stated,
            entry.drop.is_stated,
            entry.optional.is_stated,
        ];
        if stated.contains(&true) {
            self.report.add(at, "the kind \"*\" takes no key but `wake`; it has the namespaces of `for`");
        } else if is_repeated {
            self.report.add(at, "the kind \"*\" is read twice; remove one entry");
        }
    }
}

fn implied(name: String, at: Place, resource: Resource, optional: bool) -> Watch {
    let mappers = vec![PluginUse { at: at.clone(), name: READERS.into(), settings: serde_json::json!({}) }];
    Watch {
        at,
        name,
        role: Role::Watches,
        resource,
        optional,
        resync: None,
        debounce: None,
        logic: Logic { predicates: Vec::new(), mappers, predicate_reads: Vec::new(), mapper_reads: Vec::new() },
        shadow: None,
        backlog: BACKLOG,
        on_swap: OnSwap::default(),
        is_implied: true,
    }
}
