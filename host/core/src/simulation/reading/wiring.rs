//! The ways in which a controller's informers can feed `readers`.

use std::sync::Arc;

use super::bug::Bug;
use super::cluster::{API_VERSION, ITEM, Informer, WIDGET};
use crate::cache::Grant;
use crate::controller::{Controller, Settings};
use crate::event::Event;
use crate::policy::{Factory, native};
use crate::reads::Readers;
use crate::simulation::pacing::Pacing;
use crate::time::Moment;
use crate::watch::{OnSwap, Role, Runner, WatchSettings, WatchSpec};

pub fn informers() -> [Informer; 5] {
    [(WIDGET, "", false), (ITEM, "", false), (ITEM, "", true), (ITEM, "tier=0", false), (ITEM, "tier!=0", false)]
        .map(|(kind, labels, metadata_only)| Informer::new(kind, labels, metadata_only))
}

/// Its numbers are places in [`informers`].
#[derive(Clone, Copy)]
pub struct Wiring {
    pub name: &'static str,
    /// Those that have a watch with `readers`.
    pub waking: &'static [usize],
    /// Those that are only read.
    silent: &'static [usize],
}

pub const WIRINGS: [Wiring; 5] = [
    Wiring { name: "one informer", waking: &[0, 1], silent: &[] },
    Wiring { name: "two informers of one kind", waking: &[0, 1, 2], silent: &[] },
    Wiring { name: "woken by metadata alone", waking: &[0, 2], silent: &[1] },
    Wiring { name: "a kind split by selectors", waking: &[0, 3, 4], silent: &[] },
    Wiring { name: "no readers", waking: &[], silent: &[1] },
];

impl Wiring {
    pub fn apply(
        self,
        to: &Controller,
        informers: &[Informer],
        backlog: usize,
        pacing: &mut Pacing,
        bug: Option<Bug>,
        now: Moment,
    ) -> Vec<Runner> {
        let grant = |index: &usize| Grant { cache: informers[*index].cache.clone(), optional: false };
        let spec = |name: String, source: Grant, role: Role, mapper: Factory| {
            let mut policy = native::policy(&name, "1", Vec::new(), vec![mapper]);
            let info = Arc::get_mut(&mut Arc::get_mut(&mut policy).unwrap().info).unwrap();
            (info.api_version, info.kind) = (API_VERSION.into(), source.cache.resource.kind.clone());
            info.wakes_readers = role != Role::For;
            let settings = WatchSettings { role, resync: None, backlog, on_swap: OnSwap::Diff, debounce: None };
            WatchSpec { name, source, policy, shadow: None, settings }
        };
        let readers = |index: &usize| {
            let source = grant(index);
            let tracker = to.downstream.reads.clone();
            let readers = Readers { tracker, source: source.cache.clone(), is_for_watch: false };
            let mapper = native::mapper(move |event| {
                let old = event.old.clone().filter(|_| bug != Some(Bug::LeavingUnseen));
                let keys = readers.of(&Event { old, ..event.clone() });
                Ok(keys.iter().map(|key| native::request(&key.to_string(), event)).collect())
            });
            spec(format!("reads-{index}"), source, Role::Watches, mapper)
        };
        let own = native::mapper(|event| Ok(vec![native::request(&event.object.key().to_string(), event)]));
        let specs = [spec("for".into(), grant(&0), Role::For, own)].into_iter().chain(self.waking.iter().map(readers));
        let mut specs = Vec::from_iter(specs);
        specs.iter_mut().for_each(|spec| spec.settings.debounce = pacing.debounce());
        let reads = self.silent.iter().map(grant).collect();
        to.apply(specs, Settings { reads, min_interval: pacing.min_interval, ..Settings::default() }, now)
    }
}
