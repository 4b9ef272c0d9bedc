//! Every resource for which a configuration starts an informer.

use kube_rewire_core::object::Resource;

use crate::config::{Config, Place, Read};

/// A watch or a read.
pub struct WatchedResource<'a> {
    pub resource: &'a Resource,
    pub at: &'a Place,
    pub purpose: String,
    /// Whether the controller runs while the kind is missing.
    pub optional: bool,
}

pub fn watched_resources(config: &Config) -> Vec<WatchedResource<'_>> {
    let mut all: Vec<WatchedResource<'_>> = Vec::new();
    for watch in config.controllers.iter().flat_map(|controller| &controller.watches).filter(|it| !it.is_implied) {
        let name = &watch.name;
        let purpose = format!("the watch {name:?}");
        all.push(WatchedResource { resource: &watch.resource, at: &watch.at, purpose, optional: watch.optional });
        for (logic, is_shadow) in [(Some(&watch.logic), false), (watch.shadow.as_ref(), true)] {
            let reads = logic.iter().flat_map(|logic| logic.predicate_reads.iter().chain(&logic.mapper_reads));
            for Read { at, resource, optional } in reads {
                if !all.iter().any(|known| known.at == at && known.resource == resource) {
                    let purpose = format!("a read of the {} {name:?}", if is_shadow { "shadow of" } else { "watch" });
                    all.push(WatchedResource { resource, at, purpose, optional: *optional });
                }
            }
        }
    }
    for controller in &config.controllers {
        for Read { at, resource, optional } in controller.children.iter().flatten().map(|child| &child.read) {
            let purpose = format!("the children of the controller {:?}", controller.name);
            all.push(WatchedResource { resource, at, purpose, optional: *optional });
        }
        for Read { at, resource, optional } in &controller.reads {
            let purpose = format!("a read of the controller {:?}", controller.name);
            all.push(WatchedResource { resource, at, purpose, optional: *optional });
        }
    }
    all
}
