//! What the host owes for all that it was shown, and whether it has paid.
//!
//! The journal only tells it which version tried an event, or that the event was given up. Which events there must be,
//! which keys they map to and whether those ran, it knows from outside the host.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use super::history::{History, Tick};
use super::logic::{Logic, own_key};
use super::server::{Change, State};
use crate::event::{EventKind, Occasion};
use crate::journal::{Entry, MapOutcome, Pass, Verdict};
use crate::object::Key;
use crate::queue::{Outcome, Run};
use crate::simulation::history::Checked;
use crate::watch::{OnSwap, SweepReason};

#[derive(Default)]
pub struct Ledger {
    /// By the number of the watch.
    accounts: Vec<Account>,
    debts: Vec<Debt>,
    running: HashMap<Key, (Tick, Instant)>,
    /// The start of each key's last run that needs no retry.
    done: HashMap<Key, (Tick, Instant)>,
    requeues: BTreeMap<Key, Instant>,
    last_sweep: Tick,
    last_automatic_sweep: Option<Instant>,
}

#[derive(Default)]
struct Account {
    /// Changes that have had no first try.
    waiting: VecDeque<(Change, Tick)>,
    /// The others, by the id of their event.
    taken: BTreeMap<u64, Taken>,
    /// The largest backlog that did not overflow, and the changes that must go with one that did.
    backlog: usize,
    overflowed: usize,
    /// By name: when the watch last heard of the object.
    heard: HashMap<u32, Tick>,
    listed: Tick,
    /// By name: whether the mapper was given up on when a list last brought the object.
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
struct Debt {
    key: Key,
    since: Tick,
    /// A sweep after this will do as well.
    or_sweep: bool,
    why: (&'static str, usize, Change),
}

impl Ledger {
    pub fn open_account(&mut self) -> usize {
        self.accounts.push(Account::default());
        self.accounts.len() - 1
    }

    pub fn set_backlog(&mut self, watch: usize, backlog: usize) {
        self.accounts[watch].backlog = backlog;
    }

    pub fn removed(&mut self, watch: usize, tick: Tick) {
        self.accounts[watch].removed = Some(tick);
    }

    /// The watch is due its cache as an initial list.
    pub fn listed(&mut self, watch: usize, tick: Tick) {
        self.accounts[watch].listed = tick;
    }

    pub fn shown(&mut self, watch: usize, change: Change, tick: Tick) {
        let account = &mut self.accounts[watch];
        if account.waiting.len() - account.overflowed >= account.backlog {
            account.overflowed = account.waiting.len();
        }
        account.waiting.push_back((change, tick));
        account.heard.insert(change.state.name, tick);
    }

    pub fn swapped(&mut self, old: Logic, new: Logic, on_swap: OnSwap, tick: Tick) {
        let account = &mut self.accounts[new.watch];
        account.last_swap = tick;
        match on_swap {
            OnSwap::None => account.last_swap_without_catch_up = tick,
            OnSwap::All => {}
            OnSwap::Diff => {
                for Taken { change, .. } in
                    account.taken.values().filter(|t| !matches!(t.standing, Standing::Discarded(_)))
                {
                    let keys = |logic: Logic| if logic.passes(change) { logic.keys(change) } else { Vec::new() };
                    let (known, why) = (keys(old), ("a swap after", new.watch, *change));
                    let fresh = keys(new).into_iter().filter(|(key, _)| known.iter().all(|(other, _)| other != key));
                    self.debts.extend(fresh.map(|(key, _)| Debt { key, since: tick, or_sweep: true, why }));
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
        let (account, watch) = (&mut self.accounts[logic.watch], logic.watch);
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
            *account.stuck.entry(object.clone()).or_default() = matches!(what, "retry" | "parked");
            return Ok(());
        }
        if pass == Pass::First {
            // Objects that one list finds gone come in any order. Each object's own events do not.
            let next = account.waiting.iter().position(|(change, _)| own_key(change.state) == *object);
            let in_order =
                |at: &usize| account.waiting[*at].1 == account.waiting[0].1 && account.waiting[*at].0.kind == kind;
            let Some((change, seen)) = next.filter(in_order).and_then(|at| account.waiting.remove(at)) else {
                let due = account.waiting.front().map_or("nothing".into(), |(change, _)| change.to_string());
                return Err(format!("watch {watch} was due {due}, and took the {} of {object}", kind.as_str()));
            };
            let may_discard = account.overflowed > 0 || account.removed.is_some();
            ensure(what != "discarded" || may_discard, || {
                format!("watch {watch} discarded {change} with room to spare")
            })?;
            ensure(what == "discarded" || account.overflowed == 0, || format!("watch {watch} outgrew its backlog"))?;
            account.overflowed = account.overflowed.saturating_sub(1);
            account.taken.insert(summary.id, Taken { change, seen, standing: Standing::Retrying });
        }
        let Taken { change, seen, standing } = account.taken.get_mut(&summary.id).ok_or("a retry had no first try")?;
        let mut owe = |key| self.debts.push(Debt { key, since: *seen, or_sweep: false, why: (what, watch, *change) });
        *standing = match what {
            "retry" => Standing::Retrying,
            "parked" => Standing::Parked(tick),
            "discarded" => Standing::Discarded(tick),
            _ => Standing::Decided,
        };
        match what {
            "mapped" => logic.keys(change).into_iter().for_each(|(key, _)| owe(key)),
            "parked" | "discarded" if watch == 0 => owe(own_key(change.state)),
            _ => {}
        }
        ensure(what != "dropped" || !logic.passes(change), || format!("{logic:?} passes {change}, and it was dropped"))
    }

    pub fn started(&mut self, run: &Run, tick: Tick, now: Instant) -> Checked {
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

    /// With all at rest: whatever a watch has in its cache has been through the version that it runs now.
    pub fn expect_converged(&mut self, logic: Logic, cached: impl Iterator<Item = State>) {
        let account = &self.accounts[logic.watch];
        for state in cached {
            let (change, heard) = (Change::new(EventKind::Create, state), account.heard.get(&state.name));
            let since = account.listed.max(self.last_sweep).max(heard.copied().unwrap_or(0));
            let excused =
                account.last_swap_without_catch_up > since || account.stuck.get(&own_key(state)) == Some(&true);
            if !excused && logic.passes(&change) {
                let why = ("the cached state of", logic.watch, change);
                self.debts.extend(logic.keys(&change).into_iter().map(|(key, _)| Debt {
                    key,
                    since,
                    or_sweep: false,
                    why,
                }));
            }
        }
    }

    /// With all at rest: nothing is owed.
    pub fn settle(&mut self) -> Checked {
        for (watch, account) in self.accounts.iter().enumerate() {
            if let Some((change, _)) = account.waiting.front() {
                return Err(format!("watch {watch} never took {change}"));
            }
            for Taken { change, standing, .. } in account.taken.values() {
                let covered = match (*standing, account.removed) {
                    (Standing::Decided, _) => true,
                    (Standing::Retrying, removed) => removed.is_some_and(|removed| self.last_sweep > removed),
                    (Standing::Parked(at), removed) => {
                        self.last_sweep > at && (account.last_swap < at || removed.is_some())
                    }
                    (Standing::Discarded(at), _) => self.last_sweep > at,
                };
                ensure(covered, || format!("watch {watch} left {change} as {standing:?}, with no sweep or new try"))?;
            }
        }
        for Debt { key, since, or_sweep, why: (what, watch, change) } in self.debts.drain(..) {
            let paid =
                self.done.get(&key).is_some_and(|(start, _)| *start > since) || (or_sweep && self.last_sweep > since);
            ensure(paid, || format!("{key} has not run since step {since}, for watch {watch}: {what} {change}"))?;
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
