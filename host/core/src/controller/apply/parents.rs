//! The mapper of the watches that `children` implies. It is part of the host, so that no plugin can hide a child.

use std::sync::Arc;
use std::time::Duration;

use super::mark::Mark;
use crate::event::{Event, KeyRequest};
use crate::object::changed_paths;
use crate::policy::{Fault, Plugin, PluginConfig, Policy, PolicyInfo};
use crate::reads::Readers;

/// An update with more changed paths than this is taken to change more than the status.
const MAX_COMPARED: usize = 64;

#[derive(Clone)]
struct Parents {
    controller: String,
    readers: Readers,
    watch_reads: bool,
}

/// Wakes the parent that a child's mark names, and the keys that have read the child or conflict with it.
///
/// With `watch_reads`, a change to a child's status alone wakes only those that have read it.
pub fn parents_policy(controller: &str, watch: &str, readers: Readers, watch_reads: bool) -> Arc<Policy> {
    let source = &readers.source;
    let info = PolicyInfo {
        controller: controller.into(),
        watch: watch.into(),
        api_version: source.resource.api_version.clone(),
        kind: source.resource.kind.clone(),
        era: source.era.clone(),
        plugins: vec![
            PluginConfig {
                name: "parent".into(),
                digest: "built-in".into(),
                settings: watch_reads.into(),
                ..PluginConfig::default()
            }
            .into(),
        ],
        wakes_readers: watch_reads,
        ..PolicyInfo::default()
    };
    let parents = Parents { controller: controller.into(), readers, watch_reads };
    Arc::new(Policy {
        info: Arc::new(info),
        factories: vec![Arc::new(move |_| Box::new(parents.clone()))],
        reads: Vec::new(),
    })
}

impl Plugin for Parents {
    fn prepare(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    fn filter(&mut self, _: &Event) -> Result<bool, Fault> {
        Ok(true)
    }

    fn requests(&mut self, event: &Event) -> Result<Vec<KeyRequest>, Fault> {
        let marks = std::iter::once(&event.object).chain(&event.old).filter_map(Mark::of);
        let mut keys = Vec::from_iter(
            marks.filter(|mark| mark.controller == self.controller).filter_map(|mark| mark.parent.key()),
        );
        if !keys.is_empty() && self.watch_reads && self.changes_only_status(event) {
            keys.clear();
        }
        keys.extend(self.readers.of(event));
        Ok(keys.into_iter().map(|key| KeyRequest { key, after: Duration::ZERO, priority: event.priority() }).collect())
    }
}

impl Parents {
    fn changes_only_status(&self, event: &Event) -> bool {
        let cache = &self.readers.source;
        let Some(old) = event.old.as_ref().filter(|_| cache.has_status() && cache.resource.is_whole()) else {
            return false;
        };
        let paths = changed_paths(old, &event.object, MAX_COMPARED);
        (1..MAX_COMPARED).contains(&paths.len()) && paths.iter().all(|path| path.split('/').nth(1) == Some("status"))
    }
}
