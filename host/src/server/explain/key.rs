//! From a key's end: its runs, its place in the queue, and the events that did not wake it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use kube_rewire_core::journal::{Entry, MapOutcome, Pass, RunEntry, Verdict};
use kube_rewire_core::object::Key;
use kube_rewire_core::policy::{Evaluator, Mode};
use kube_rewire_core::queue::{Cause, KeyState};
use kube_rewire_core::time::{Moment, millis};
use kube_rewire_core::watch::Role;

use super::views::{self, WatchSnapshot};
use super::{absence, hindrances, horizon};
use crate::manager::{Running, Services};
use crate::server::api::{KeyStory, Miss, Relevance};

const MAX_RUNS: usize = 20;
const MAX_MISSES: usize = 50;
const MAX_TIMERS: usize = 50;
/// For asking the mappers about dropped events.
const BUDGET: Duration = Duration::from_secs(5);

pub fn key(services: &Services, running: &Running, key: &Key) -> KeyStory {
    let (controller, now) = (running.controller(), Moment::now());
    let KeyState { running_for, waiting, timers } = controller.downstream.queue.key_state(key, MAX_TIMERS, now.instant);
    let runs: Vec<RunEntry> = services.journal.runs(&controller.name, |other| other == key.as_str());
    let entries = services.journal.decisions(0, |info, _| info.controller == *controller.name);
    // Taken last, so that it has the event of every entry that is recent enough.
    let kept = WatchSnapshot::of(running);
    let (misses, unexamined) = misses(key, &entries, &runs, &kept);

    let source = kept.first().map(|kept| &kept.active.spec.source);
    let cached = source.is_some_and(|source| source.cache.get(key).is_some());
    let mut notes = Vec::from_iter(source.filter(|_| !cached).map(|source| absence(source, key)));
    if !controller.is_open() {
        notes.push("the controller runs no key until all its watches and reads have synced and are mapped".into());
    }
    if let Some((own, other)) = services.shard.map(|own| (own, own.of(key))).filter(|(own, other)| own != other) {
        notes.push(format!("the key belongs to shard {other}, and this host is shard {own}"));
    } else if !services.leadership.leads() {
        notes.push("this host is a standby and runs no key; ask the leader".into());
    }
    notes.extend(kept.iter().flat_map(hindrances));
    let miss = |(entry, relevance): &(&Entry, Relevance)| Miss {
        decision: views::decision(entry, &kept, |_, _| None),
        relevance: *relevance,
    };
    KeyStory {
        controller: controller.name.to_string(),
        key: key.to_string(),
        cached,
        notes,
        running_ms: running_for.map(millis),
        waiting: waiting.map(|waiting| views::waiting(key, &waiting, &kept, now.instant)),
        timers: timers.iter().map(|timer| views::timer(timer, &kept, now)).collect(),
        run_count: runs.len(),
        runs: runs.iter().take(MAX_RUNS).map(|run| views::run(run, &kept)).collect(),
        missed_count: misses.len(),
        missed: select(misses).iter().map(miss).collect(),
        unexamined,
        horizon: horizon(services, &kept),
    }
}

/// The entries, which are newest first, that did not wake `key` and may concern it; and how many nobody can tell of.
fn misses<'a>(
    key: &Key,
    entries: &'a [Entry],
    runs: &'a [RunEntry],
    kept: &[WatchSnapshot],
) -> (Vec<(&'a Entry, Relevance)>, usize) {
    let subject = |entry: &'a Entry| (entry.summary.info.watch.as_str(), &entry.summary.object);
    let summaries = runs
        .iter()
        .flat_map(|run| &run.causes)
        .filter_map(|cause| if let Cause::Event(summary) = cause { Some(summary) } else { None });
    let mut related: HashSet<(&str, &Key)> =
        summaries.map(|summary| (summary.info.watch.as_str(), &summary.object)).collect();
    let mut mappers: Vec<Option<Evaluator>> =
        kept.iter().map(|kept| Some(Evaluator::new(&kept.policy, Mode::DryRun))).collect();
    let (deadline, mut settled, mut candidates) = (Instant::now() + BUDGET, HashSet::new(), Vec::new());

    for entry in entries {
        let Some(index) = kept.iter().position(|kept| kept.saw(&entry.summary)) else { continue };
        let wakes = matches!(&entry.verdict, Verdict::Passed(passed) if passed.may_request(key));
        // An event's latest try stands for it. A catch-up that gave other keys says nothing of this one.
        let is_latest = (wakes || entry.pass != Pass::CatchUp) && settled.insert((index, entry.summary.id));
        if wakes {
            related.insert(subject(entry));
        } else if is_latest {
            let would_wake = match &entry.verdict {
                Verdict::Dropped(_) => ask(&mut mappers[index], &kept[index], entry, key, deadline),
                _ => Some(false),
            };
            related.extend((would_wake == Some(true)).then(|| subject(entry)));
            candidates.push((entry, would_wake, kept[index].active.spec.settings.role));
        }
    }

    let (mut misses, mut unexamined) = (Vec::new(), 0);
    for (entry, would_wake, role) in candidates {
        let unanswered = match &entry.verdict {
            Verdict::Passed(passed) => passed.outcome != MapOutcome::Mapped,
            Verdict::Discarded => true,
            Verdict::Dropped(_) => false,
        };
        let relevance = match would_wake {
            Some(true) => Relevance::WouldWake,
            _ if role == Role::For && entry.summary.object == *key => Relevance::OwnObject,
            _ if related.contains(&subject(entry)) => Relevance::RelatedObject,
            _ if unanswered => Relevance::Unknown,
            _ => {
                unexamined += usize::from(would_wake.is_none());
                continue;
            }
        };
        misses.push((entry, relevance));
    }
    (misses, unexamined)
}

/// Whether the mapper gives `key` for an event that it never saw. One that runs out of time is not asked again.
fn ask(
    mapper: &mut Option<Evaluator>,
    kept: &WatchSnapshot,
    entry: &Entry,
    key: &Key,
    deadline: Instant,
) -> Option<bool> {
    let evaluator = mapper.as_mut().filter(|_| Instant::now() < deadline)?;
    let decision = evaluator.map(&kept.event(&entry.summary)?);
    if decision.timed_out() {
        *mapper = None;
    }
    (!decision.mapper_failed()).then(|| decision.request(key).is_some())
}

/// The newest, but those that are known to concern the key ahead of a flood of others.
fn select(misses: Vec<(&Entry, Relevance)>) -> Vec<(&Entry, Relevance)> {
    let mut ranked: Vec<_> = misses.into_iter().enumerate().collect();
    ranked.sort_by_key(|(age, (_, relevance))| (*relevance as u8, *age));
    ranked.truncate(MAX_MISSES);
    ranked.sort_by_key(|(age, _)| *age);
    ranked.into_iter().map(|(_, miss)| miss).collect()
}
