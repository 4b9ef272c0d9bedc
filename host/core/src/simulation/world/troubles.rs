//! What the cluster and the operator do to a running controller.

use std::time::Duration;

use super::{SimulatedWatch, World};
use crate::cache::{Failure, Grant, Phase};
use crate::controller::{ActiveWatch, Settings};
use crate::event::EventKind;
use crate::simulation::history::Checked;
use crate::simulation::informer::{Change, Informer};
use crate::simulation::logic::Logic;
use crate::simulation::server::NAMESPACES;
use crate::watch::{OnSwap, Role, SweepReason, WatchSettings, WatchSpec};

const MAX_WATCHES: usize = 3;

impl World {
    pub(super) fn cut(&mut self) -> Checked {
        let failure = [Failure::Expired, Failure::Expired, Failure::Broken, Failure::ServerError][self.rng.usize(..4)];
        self.disturb("cut").fail_next(failure);
        Ok(())
    }

    pub(super) fn throttle(&mut self) -> Checked {
        let failure = [Failure::Throttled, Failure::Throttled, Failure::Timeout][self.rng.usize(..3)];
        self.disturb("busy server").fail_next(failure);
        Ok(())
    }

    /// Forbids one of the second informer's namespaces, or allows both again.
    pub(super) fn forbid(&mut self) -> Checked {
        self.informers[1].forbidden = NAMESPACES.get(self.rng.usize(..3)).copied();
        self.history.note("forbidden", format_args!("{:?}", self.informers[1].forbidden));
        Ok(())
    }

    /// Has a gateway answer 404 although the objects exist, or ends that.
    pub(super) fn hide_kind(&mut self) -> Checked {
        self.disturb("kind hidden by a gateway").is_served ^= true;
        Ok(())
    }

    /// Only a relist can find such a change, so the watches expire with it.
    pub(super) fn change_silently(&mut self) -> Checked {
        let mut rng = self.rng.fork();
        let informer = self.disturb("equal version with other content");
        informer.server.change_silently(&mut rng);
        informer.fail_next(Failure::Expired);
        Ok(())
    }

    pub(super) fn restore(&mut self) -> Checked {
        let (what, skipped) = match self.rng.u8(..4) {
            0 => ("restore", 0),
            1 => ("restore that has caught up", 1000),
            _ => {
                self.disturb("backup").server.back_up();
                return Ok(());
            }
        };
        let informer = self.disturb(what);
        informer.server.restore();
        informer.server.skip_versions(skipped);
        informer.go_down();
        Ok(())
    }

    /// Removes the optional kind with its objects, or installs it again. The deletes may not have been sent yet.
    pub(super) fn uninstall(&mut self) -> Checked {
        self.history.note("kind missing", format_args!("informer 1"));
        self.informers[1].is_served ^= true;
        self.informers[1].server.delete_all();
        Ok(())
    }

    /// Picks the informer that `what` happens to.
    fn disturb(&mut self, what: &'static str) -> &mut Informer {
        let informer = self.rng.usize(..2);
        self.history.note(what, format_args!("informer {informer}"));
        &mut self.informers[informer]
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
        let informer = &self.informers[self.watches[watch].informer];
        let Some(state) = self.rng.choice(informer.shown()) else { return Ok(()) };
        let can = self.controller.is_started() && informer.cache.phase() == Phase::Synced;
        match self.controller.trigger(&watch.to_string(), &state.key(), self.now) {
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
    pub(super) fn reload(&mut self, informers: &[usize]) -> Checked {
        let mut specs: Vec<_> =
            self.wanted().into_iter().map(|watch| (watch, self.watches[watch].spec.clone())).collect();
        for &informer in informers {
            let watch = self.ledger.add_watch();
            self.ledger.listed(watch, self.history.note("watch added", format_args!("{watch}, on server {informer}")));
            let role = if watch == 0 { Role::For } else { Role::Watches };
            let spec = WatchSpec {
                name: watch.to_string(),
                source: Grant { cache: self.informers[informer].cache.clone(), optional: informer == 1 },
                policy: Logic { watch, version: self.versions }.policy(&self.injector),
                shadow: None,
                settings: WatchSettings { role, resync: None, backlog: 0, on_swap: OnSwap::Diff, debounce: None },
            };
            specs.push((watch, spec));
        }
        for (watch, WatchSpec { settings, .. }) in &mut specs {
            settings.resync = self.resyncs.then_some(Duration::from_secs(30));
            settings.backlog = if self.small_backlogs { self.rng.usize(1..8) } else { 10_000 };
            settings.debounce = self.pacing.debounce();
            self.ledger.set_backlog(*watch, settings.backlog);
        }
        let settings = Settings { min_interval: self.pacing.min_interval, ..Settings::default() };
        let runners = self.controller.apply(specs.into_iter().map(|(_, spec)| spec).collect(), settings, self.now);
        let watches = self.controller.watches();
        let added = &watches[watches.len() - informers.len()..];
        for ((runner, active), &informer) in runners.into_iter().zip(added).zip(informers) {
            let ActiveWatch { watch, spec } = active.clone();
            let runner = Some(runner);
            self.watches.push(SimulatedWatch { informer, spec, watch, runner, removed: false, on_swap: OnSwap::None });
        }
        self.observe()
    }
}
