//! Resolves what the host may write for a reconciler, and adds the watches that `children` implies.

use kube_rewire_core::object::{Path, Resource};

use super::reads::implied;
use super::resolver::{MAX_COUNT, Resolver};
use crate::config::field::Field;
use crate::config::{Child, Read, ServiceAccount, Watch, file, implied_name, values};

const DELETE_BUDGET: usize = 100;

impl Resolver<'_> {
    pub(super) fn children(&self, controller: &file::Controller, watches: &mut Vec<Watch>) -> Option<Vec<Child>> {
        let resolve = |entry: &Field<file::Child>| {
            let (at, child) = (entry.at, entry.get()?);
            let optional = child.optional.value.unwrap_or(false);
            let read = Read { at: self.report.place(at), resource: self.resource(at, child.resource())?, optional };
            if let Some(path) = dropped(&read.resource, "/metadata/ownerReferences") {
                self.report
                    .add(child.drop.at, format!("without {path} the host could not tell whose child an object is"));
            }
            Some(Child { read, adopt: child.adopt.value.unwrap_or(false), prune: child.prune.value.unwrap_or(true) })
        };
        let children = Vec::from_iter(controller.children.get()?.iter().filter_map(resolve));
        if let Some((stated, parents)) = controller.r#for.get().zip(watches.first())
            && let Some(path) = dropped(&parents.resource, "/metadata/finalizers")
        {
            let why = "the host could not keep its finalizer beside others, nor tell a parent from a child";
            self.report.add(stated.drop.at, format!("with `children`, {path} must stay: without it {why}"));
        }
        for Child { read: Read { at, resource, optional }, .. } in children.clone() {
            let name = implied_name("children", &resource.kind, |name| watches.iter().any(|watch| watch.name == name));
            watches.push(Watch { is_of_children: true, ..implied(name, "parent", at, resource, optional) });
        }
        Some(children)
    }

    pub(super) fn service_account(&self, entry: &Field<String>) -> Option<ServiceAccount> {
        let Some((namespace, name)) = entry.get()?.split_once('/') else {
            return self.report.refuse(entry.at, "write it as NAMESPACE/NAME, as in ops/mirror");
        };
        let namespace = values::namespace(namespace).map_err(|error| self.report.add(entry.at, error)).ok()?;
        if !name.split('.').all(|part| values::namespace(part).is_ok()) {
            return self
                .report
                .refuse(entry.at, "a ServiceAccount's name has lower-case letters, digits, hyphens and dots");
        }
        Some(ServiceAccount { at: self.report.place(entry.at), namespace, name: name.to_owned() })
    }

    pub(super) fn delete_budget(&self, controller: &file::Controller) -> usize {
        let budget = &controller.delete_budget;
        if budget.is_stated && !controller.children.is_stated {
            self.report
                .add(budget.at, "it limits the prunes of `children`, which is not set; set that, or remove this");
        }
        if budget.value == Some(0) { 0 } else { self.count(budget, MAX_COUNT).unwrap_or(DELETE_BUDGET) }
    }
}

/// A path in `drop` that takes away some of the labels, the annotations or `also`. kubectl's annotation may go.
fn dropped<'a>(resource: &'a Resource, also: &str) -> Option<&'a Path> {
    let mut paths = resource.drop.iter().filter(|path| !path.as_str().ends_with("last-applied-configuration"));
    paths.find(|path| ["/metadata/labels", "/metadata/annotations", also].iter().any(|kept| path.overlaps(kept)))
}
