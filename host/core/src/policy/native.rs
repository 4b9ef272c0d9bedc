//! Closures as plugins, for tests of what surrounds the sandbox.

use std::sync::Arc;

use super::*;
use crate::event::{Event, KeyRequest};

struct Native<F>(Arc<F>);

impl<F: Fn(&Event) -> Result<(bool, Vec<KeyRequest>), Fault> + Send + Sync> Plugin for Native<F> {
    fn prepare(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    fn filter(&mut self, event: &Event) -> Result<bool, Fault> {
        Ok(self.0(event)?.0)
    }

    fn requests(&mut self, event: &Event) -> Result<Vec<KeyRequest>, Fault> {
        Ok(self.0(event)?.1)
    }
}

fn factory(answer: impl Fn(&Event) -> Result<(bool, Vec<KeyRequest>), Fault> + Send + Sync + 'static) -> Factory {
    let answer = Arc::new(answer);
    Arc::new(move |_| Box::new(Native(answer.clone())))
}

pub fn predicate(filter: impl Fn(&Event) -> Result<bool, Fault> + Send + Sync + 'static) -> Factory {
    factory(move |event| Ok((filter(event)?, Vec::new())))
}

pub fn mapper(requests: impl Fn(&Event) -> Result<Vec<KeyRequest>, Fault> + Send + Sync + 'static) -> Factory {
    factory(move |event| Ok((true, requests(event)?)))
}

pub fn request(key: &str, event: &Event) -> KeyRequest {
    KeyRequest { key: key.parse().unwrap(), after: std::time::Duration::ZERO, priority: event.priority() }
}

/// The last of `factories` is the mapper. Policies with another `digest` differ.
pub fn policy(watch: &str, digest: &str, tests: Vec<Condition>, factories: Vec<Factory>) -> Arc<Policy> {
    let config =
        |index: usize| PluginConfig { name: format!("p{index}"), digest: digest.into(), ..PluginConfig::default() };
    let predicate = |test| Predicate { test, controller_wide: false, dropped: 0.into() };
    let info = PolicyInfo {
        controller: "test".into(),
        watch: watch.into(),
        api_version: "test/v1".into(),
        kind: "Widget".into(),
        era: Arc::default(),
        predicates: tests.into_iter().map(predicate).collect(),
        plugins: (0..factories.len()).map(|index| config(index).into()).collect(),
        first_mapper: factories.len() - 1,
        wakes_readers: false,
    };
    Arc::new(Policy { info: Arc::new(info), factories, reads: Vec::new() })
}
