//! Works out which reconciles each change requires, and checks that they ran.
//!
//! The journal only tells it which version tried an event, or that the event was given up. Which events there must be,
//! which keys they map to and whether those ran, it knows from outside the host.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use super::history::{Checked, History, Tick};
use super::informer::Change;
use super::logic::{Logic, is_delayed};
use super::server::State;
use crate::event::{EventKind, Occasion};
use crate::journal::{Entry, MapOutcome, Pass, Verdict};
use crate::object::Key;
use crate::queue::{Outcome, Run};
use crate::watch::{OnSwap, SweepReason};

#[derive(Default)]
pub struct Ledger {
    /// One record for each watch, indexed by the watch's number.
    watches: Vec<WatchRecord>,
    required: Vec<RequiredRun>,
    running: HashMap<Key, (Tick, Instant)>,
    last_start: HashMap<Key, Instant>,
    /// The start of each key's last run that needs no retry.
    done: HashMap<Key, (Tick, Instant)>,
    requeues: BTreeMap<Key, Instant>,
    last_sweep: Tick,
    last_automatic_sweep: Option<Instant>,
}

#[derive(Default)]
struct WatchRecord {
    /// Changes that have had no first try.
    waiting: VecDeque<(Change, Tick)>,
    /// Changes that were in a backlog when it overflowed, and so must be discarded.
    overflowed: VecDeque<(Change, Tick)>,
    /// The changes that have had a first try, by the id of their event.
    taken: BTreeMap<u64, Taken>,
    /// The largest backlog that does not overflow.
    backlog: usize,
    /// When the watch last heard of each object.
    heard: HashMap<u32, Tick>,
    listed: Tick,
    /// For each object, whether the mapper failed when a list last brought it.
    stuck: HashMap<Key, bool>,
    last_swap: Tick,
    last_swap_without_catch_up: Tick,
    removed: Option<Tick>,
}

struct Taken {
    change: Change,
    seen: Tick,
    standing: Standing,
}

#[derive(Clone, Copy, Debug)]
enum Standing {
    Decided,
    Retrying,
    Parked(Tick),
    Discarded(Tick),
}

/// A run of `key` must start after `since`, and not fail.
struct RequiredRun {
    key: Key,
    since: Tick,
    /// A sweep after this will do as well.
    or_sweep: bool,
    why: (&'static str, usize, Change),
}

impl Ledger {
    pub fn add_watch(&mut self) -> usize {
        self.watches.push(WatchRecord::default());
        self.watches.len() - 1
    }

    pub fn set_backlog(&mut self, watch: usize, backlog: usize) {
        self.watches[watch].backlog = backlog;
    }

    pub fn removed(&mut self, watch: usize, tick: Tick) {
        self.watches[watch].removed = Some(tick);
    }

    /// Notes that the watch must get its cache as an initial list.
    pub fn listed(&mut self, watch: usize, tick: Tick) {
        self.watches[watch].listed = tick;
    }

    pub fn shown(&mut self, watch: usize, change: Change, tick: Tick) {
        let record = &mut self.watches[watch];
        let is_live = |(change, _): &&(Change, Tick)| !change.found_by_list;
        if !change.found_by_list && record.waiting.iter().filter(is_live).count() >= record.backlog {
            record.overflowed.extend(record.waiting.iter().filter(is_live));
            record.waiting.retain(|(change, _)| change.found_by_list);
        }
        record.waiting.push_back((change, tick));
        record.heard.insert(change.state.name, tick);
    }

    pub fn swapped(&mut self, old: Logic, new: Logic, on_swap: OnSwap, tick: Tick) {
        let record = &mut self.watches[new.watch];
        record.last_swap = tick;
        match on_swap {
            OnSwap::None => record.last_swap_without_catch_up = tick,
            OnSwap::All => {}
            OnSwap::Diff => {
                for Taken { change, .. } in
                    record.taken.values().filter(|t| !matches!(t.standing, Standing::Discarded(_)))
                {
                    let keys = |logic: Logic| if logic.passes(change) { logic.keys(change) } else { Vec::new() };
                    let (known, why) = (keys(old), ("a swap after", new.watch, *change));
                    let fresh = keys(new).into_iter().filter(|(key, _)| known.iter().all(|(other, _)| other != key));
                    self.required.extend(fresh.map(|(key, _)| RequiredRun { key, since: tick, or_sweep: true, why }));
                }
            }
        }
    }

    pub fn swept(&mut self, reason: SweepReason, tick: Tick, now: Instant) -> Checked {
        self.last_sweep = tick;
        let last = reason.is_automatic().then(|| self.last_automatic_sweep.replace(now)).flatten();
        ensure(last.is_none_or(|last| now - last >= Duration::from_secs(60)), || "two sweeps within a minute".into())
    }

    /// Takes in one entry of the journal. `running` is the version that its watch runs.
    pub fn decided(&mut self, entry: &Entry, running: Logic, history: &mut History) -> Checked {
        let (summary, logic) = (&entry.summary, Logic::of(&entry.summary.info));
        let (record, watch) = (&mut self.watches[logic.watch], logic.watch);
        let what = match &entry.verdict {
            _ if entry.pass == Pass::CatchUp => "caught up",
            Verdict::Discarded => "discarded",
            Verdict::Dropped(_) => "dropped",
            Verdict::Passed(passed) if passed.outcome == MapOutcome::Mapped => "mapped",
            Verdict::Passed(passed) if passed.outcome == MapOutcome::ToRetry => "retry",
            Verdict::Passed(_) => "parked",
        };
        let (kind, object, occasion, pass) = (summary.kind, &summary.object, summary.occasion, entry.pass);
        let tick = history.note(what, format_args!("{occasion:?} {kind:?} of {object}, {pass:?}, by {logic:?}"));
        if pass == Pass::CatchUp {
            return Ok(());
        }
        ensure(logic == running, || format!("{logic:?} tried an event while {running:?} runs"))?;
        if occasion != Occasion::Live {
            *record.stuck.entry(object.clone()).or_default() = matches!(what, "retry" | "parked");
            return Ok(());
        }
        if pass == Pass::First {
            let has_overflowed = !record.overflowed.is_empty();
            let due = if has_overflowed { &mut record.overflowed } else { &mut record.waiting };
            // The objects that one list finds come in any order. Each object's own events do not.
            let next = due.iter().position(|(change, _)| change.state.key() == *object);
            let in_order = |at: &usize| due[*at].1 == due[0].1 && due[*at].0.kind == kind;
            let Some((change, seen)) = next.filter(in_order).and_then(|at| due.remove(at)) else {
                let due = due.front().map_or("nothing".into(), |(change, _)| change.to_string());
                return Err(format!("watch {watch} was due {due}, and took the {} of {object}", kind.as_str()));
            };
            let may_discard = has_overflowed || record.removed.is_some();
            ensure(what != "discarded" || may_discard, || {
                format!("watch {watch} discarded {change} with room to spare")
            })?;
            ensure(what == "discarded" || !has_overflowed, || format!("watch {watch} outgrew its backlog"))?;
            record.taken.insert(summary.id, Taken { change, seen, standing: Standing::Retrying });
        }
        let Taken { change, seen, standing } = record.taken.get_mut(&summary.id).ok_or("a retry had no first try")?;
        let mut require =
            |key| self.required.push(RequiredRun { key, since: *seen, or_sweep: false, why: (what, watch, *change) });
        *standing = match what {
            "retry" => Standing::Retrying,
            "parked" => Standing::Parked(tick),
            "discarded" => Standing::Discarded(tick),
            _ => Standing::Decided,
        };
        match what {
            "mapped" => logic.keys(change).into_iter().for_each(|(key, _)| require(key)),
            "parked" | "discarded" if watch == 0 => require(change.state.key()),
            _ => {}
        }
        ensure(what != "dropped" || !logic.passes(change), || format!("{logic:?} passes {change}, and it was dropped"))
    }

    pub fn started(&mut self, run: &Run, min_interval: Duration, tick: Tick, now: Instant) -> Checked {
        let is_early = self.last_start.insert(run.key.clone(), now).is_some_and(|last| now < last + min_interval);
        ensure(!is_early, || format!("{} starts twice within {min_interval:?}", run.key))?;
        ensure(self.running.insert(run.key.clone(), (tick, now)).is_none(), || {
            format!("{} runs twice at a time", run.key)
        })
    }

    pub fn finished(&mut self, run: &Run, outcome: Outcome, now: Instant) {
        let start = self.running.remove(&run.key).filter(|_| outcome != Outcome::Failure);
        self.done.extend(start.map(|start| (run.key.clone(), start)));
        if let Outcome::RequeueAfter(delay) = outcome {
            self.requeues.insert(run.key.clone(), now + delay);
        }
    }

    /// Requires, once all is at rest, that each cached object of a watch has been through the version that it runs now.
    pub fn expect_converged(&mut self, logic: Logic, cached: impl Iterator<Item = State>) {
        let record = &self.watches[logic.watch];
        for state in cached {
            let (change, heard) = (Change::new(EventKind::Create, state), record.heard.get(&state.name));
            let since = record.listed.max(self.last_sweep).max(heard.copied().unwrap_or(0));
            let excused = record.last_swap_without_catch_up > since || record.stuck.get(&state.key()) == Some(&true);
            if !excused && logic.passes(&change) {
                let why = ("the cached state of", logic.watch, change);
                let keys = logic.keys(&change).into_iter();
                self.required.extend(keys.map(|(key, _)| RequiredRun { key, since, or_sweep: false, why }));
            }
        }
    }

    /// Checks, once all is at rest, that every change was handled and every required run happened.
    pub fn settle(&mut self) -> Checked {
        for (watch, record) in self.watches.iter().enumerate() {
            if let Some((change, _)) = record.waiting.front().or(record.overflowed.front()) {
                return Err(format!("watch {watch} never took {change}"));
            }
            for Taken { change, standing, .. } in record.taken.values() {
                let covered = match (*standing, record.removed) {
                    (Standing::Decided, _) => true,
                    (Standing::Retrying, removed) => removed.is_some_and(|removed| self.last_sweep > removed),
                    (Standing::Parked(at), removed) => {
                        self.last_sweep > at && (record.last_swap < at || removed.is_some())
                    }
                    (Standing::Discarded(at), _) => self.last_sweep > at,
                };
                ensure(covered, || format!("watch {watch} left {change} as {standing:?}, with no sweep or new try"))?;
            }
        }
        for RequiredRun { key, since, or_sweep, why: (what, watch, change) } in self.required.drain(..) {
            let ran =
                self.done.get(&key).is_some_and(|(start, _)| *start > since) || (or_sweep && self.last_sweep > since);
            // The timers of a removed watch are cancelled.
            let ran = ran || self.watches[watch].removed.is_some() && is_delayed(&key);
            ensure(ran, || format!("{key} has not run since step {since}, for watch {watch}: {what} {change}"))?;
        }
        for (key, due) in std::mem::take(&mut self.requeues) {
            ensure(self.done[&key].1 >= due, || format!("{key} asked to run again, and has not"))?;
        }
        Ok(())
    }
}

fn ensure(holds: bool, broken: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(broken()) }
}
