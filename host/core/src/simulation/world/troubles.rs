//! What the cluster and the operator do to a running controller.

use std::time::Duration;

use super::{SimulatedWatch, World};
use crate::cache::{Grant, Phase};
use crate::controller::ActiveWatch;
use crate::event::EventKind;
use crate::queue::Backoff;
use crate::simulation::history::Checked;
use crate::simulation::logic::{Logic, own_key};
use crate::simulation::server::Change;
use crate::watch::{OnSwap, Role, SweepReason, WatchSettings, WatchSpec};

const MAX_WATCHES: usize = 3;

impl World {
    pub(super) fn cut(&mut self) -> Checked {
        let server = self.rng.usize(..2);
        self.history.note("cut", format_args!("server {server}"));
        self.servers[server].cut();
        Ok(())
    }

    pub(super) fn restore(&mut self) -> Checked {
        let server = self.rng.usize(..2);
        if self.rng.bool() {
            self.servers[server].back_up();
        } else {
            self.history.note("restore", format_args!("server {server}"));
            self.servers[server].restore(self.now);
        }
        Ok(())
    }

    pub(super) fn uninstall(&mut self) -> Checked {
        self.history.note("kind missing", format_args!("server 1"));
        let changes = self.servers[1].uninstall(self.now);
        self.show(&self.watching(1), &changes)
    }

    pub(super) fn swap(&mut self) -> Checked {
        let Some(watch) = self.rng.choice(self.wanted()) else { return Ok(()) };
        self.versions += 1;
        let version = self.versions;
        let simulated = &mut self.watches[watch];
        let on_swap = [OnSwap::Diff, OnSwap::Diff, OnSwap::Diff, OnSwap::All, OnSwap::None][self.rng.usize(..5)];
        simulated.spec.policy = Logic { watch, version }.policy(&self.injector);
        simulated.spec.settings.on_swap = on_swap;
        if self.controller.is_started() && on_swap != OnSwap::None && simulated.on_swap != OnSwap::All {
            simulated.on_swap = on_swap;
        }
        self.history.note("reload", format_args!("watch {watch} gets version {version}, {on_swap:?}"));
        self.reload(&[])
    }

    /// Removes a watch, adds one, or does both at once.
    pub(super) fn rewire(&mut self) -> Checked {
        let wanted = self.wanted();
        let full = wanted.len() == MAX_WATCHES;
        if let Some(&watch) = self.rng.choice(&wanted[1..]).filter(|_| full || self.rng.bool()) {
            self.watches[watch].removed = true;
            self.ledger.removed(watch, self.history.note("watch removed", format_args!("{watch}")));
        }
        let added = Vec::from_iter(self.rng.choice([0, 1, 1]).filter(|_| self.rng.bool()));
        self.reload(&added)
    }

    pub(super) fn trigger(&mut self) -> Checked {
        let Some(watch) = self.rng.choice(self.wanted()) else { return Ok(()) };
        let server = &self.servers[self.watches[watch].server];
        let Some(&state) = self.rng.choice(server.shown.values()) else { return Ok(()) };
        let can = self.controller.is_started() && server.cache.phase() == Phase::Synced;
        match self.controller.trigger(&watch.to_string(), &own_key(state), self.now) {
            Ok(()) => self.show(&[watch], &[Change::new(EventKind::Generic, state)]),
            Err(error) if can => Err(format!("a trigger was refused: {error}")),
            Err(_) => Ok(()),
        }
    }

    pub(super) fn sweep(&mut self) -> Checked {
        self.controller.sweep(SweepReason::Operator, self.now);
        Ok(())
    }

    /// Applies the specs of the remaining watches with new settings, and adds a watch on each of `servers`.
    pub(super) fn reload(&mut self, servers: &[usize]) -> Checked {
        let mut specs: Vec<_> =
            self.wanted().into_iter().map(|watch| (watch, self.watches[watch].spec.clone())).collect();
        for &server in servers {
            let watch = self.ledger.add_watch();
            self.ledger.listed(watch, self.history.note("watch added", format_args!("{watch}, on server {server}")));
            let role = if watch == 0 { Role::For } else { Role::Watches };
            let spec = WatchSpec {
                name: watch.to_string(),
                source: Grant { cache: self.servers[server].cache.clone(), optional: server == 1 },
                policy: Logic { watch, version: self.versions }.policy(&self.injector),
                shadow: None,
                settings: WatchSettings { role, resync: None, backlog: 0, on_swap: OnSwap::Diff },
            };
            specs.push((watch, spec));
        }
        for (watch, WatchSpec { settings, .. }) in &mut specs {
            settings.resync = self.resyncs.then_some(Duration::from_secs(30));
            settings.backlog = if self.small_backlogs { self.rng.usize(1..8) } else { 10_000 };
            self.ledger.set_backlog(*watch, settings.backlog);
        }
        let runners =
            self.controller.apply(specs.into_iter().map(|(_, spec)| spec).collect(), Backoff::default(), self.now);
        let watches = self.controller.watches();
        let added = &watches[watches.len() - servers.len()..];
        for ((runner, active), &server) in runners.into_iter().zip(added).zip(servers) {
            let ActiveWatch { watch, spec } = active.clone();
            let runner = Some(runner);
            self.watches.push(SimulatedWatch { server, spec, watch, runner, removed: false, on_swap: OnSwap::None });
        }
        self.observe()
    }
}
