//! The example's two configurations, and what the tests change in them.

use std::path::PathBuf;
use std::sync::LazyLock;

use kube_rewire_sdk::testing::yaml;
use rewire_harness::repository;
use rewire_tests::{guest, merged};
use serde_json::{Value, json};

use super::{items, text};

static PLUGIN: LazyLock<PathBuf> =
    LazyLock::new(|| guest::build(&repository().join("examples/policy-propagator/plugin"), "bound-subjects"));

pub struct Wiring(Value);

/// A watch of the hand-written wiring.
pub struct Watch {
    /// As `controller/watch`.
    pub name: String,
    pub kind: String,
    /// The controller's place in the configuration.
    pub controller: usize,
    /// The place among `watches`. `for` has none.
    index: Option<usize>,
}

impl Wiring {
    pub fn hand_written() -> Self {
        let config = yaml(include_str!("../../../examples/policy-propagator/rewire.yaml"));
        Self(merged(config, json!({"plugins": {"bound-subjects": {"source": *PLUGIN}}})))
    }

    pub fn readers() -> Self {
        Self(yaml(include_str!("../../../examples/policy-propagator/readers.yaml")))
    }

    pub fn watches(&self) -> Vec<Watch> {
        let mut watches = Vec::new();
        for (number, controller) in items(&self.0["controllers"]).enumerate() {
            let all = [&controller["for"]].into_iter().chain(items(&controller["watches"]));
            watches.extend(all.enumerate().map(|(place, watch)| Watch {
                name: format!("{}/{}", text(&controller["name"]), text(&watch["name"])),
                kind: text(&watch["kind"]),
                controller: number,
                index: place.checked_sub(1),
            }));
        }
        watches
    }

    /// The reconciler may still read the watch's objects. A `for` cannot be removed, so it drops every event.
    pub fn without(mut self, watch: &Watch) -> Self {
        const RESOURCE: [&str; 4] = ["apiVersion", "kind", "labelSelector", "optional"];
        let controller = &mut self.0["controllers"][watch.controller];
        match watch.index {
            None => controller["for"]["predicates"] = json!([{"any": []}]),
            Some(index) => {
                let mut read = controller["watches"].as_array_mut().unwrap().remove(index);
                read.as_object_mut().unwrap().retain(|key, _| RESOURCE.contains(&key.as_str()));
                controller["reads"] = json!([read]);
            }
        }
        self
    }

    /// The configuration, kept to these namespaces and with resync off. An implied watch never has one.
    pub fn text(&self, namespaces: &Value) -> String {
        let confine_reads = |reader: &mut Value| {
            members(reader, "reads").for_each(|read| read["namespaces"] = namespaces.clone());
        };
        let confine = |watch: &mut Value| {
            watch["namespaces"] = namespaces.clone();
            watch["resync"] = json!("0");
            confine_reads(watch);
        };
        let mut config = self.0.clone();
        for controller in members(&mut config, "controllers") {
            confine(&mut controller["for"]);
            members(controller, "watches").for_each(confine);
            confine_reads(controller);
        }
        config.to_string()
    }
}

fn members<'a>(parent: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
    parent.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
}
