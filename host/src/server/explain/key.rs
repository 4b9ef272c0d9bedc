//! Explains a key: its runs, its place in the queue, and the events that did not wake it.

use std::collections::HashSet;
use std::sync::Arc;

use kube_rewire_core::journal::{Entry, MapOutcome, Pass, RunEntry, Verdict};
use kube_rewire_core::object::Key;
use kube_rewire_core::queue::{Cause, KeyState};
use kube_rewire_core::time::{Moment, go_duration, millis};
use kube_rewire_core::watch::Role;

use super::mappers::{Answers, Questions};
use super::notes::{horizon, trouble_notes, why_not_cached};
use super::views::{self, WatchSnapshot};
use crate::manager::{Running, Services};
use crate::server::api::{KeyQuestion, KeyStory, Miss, Relevance};
use crate::server::paging::Page;

const USUAL_RUNS: usize = 20;
const USUAL_MISSES: usize = 50;
const USUAL_TIMERS: usize = 50;
const USUAL_READS: usize = 100;

/// What the host knew of a key at one moment.
pub struct Evidence {
    services: Arc<Services>,
    running: Running,
    key: Key,
    now: Moment,
    state: KeyState,
    runs: Vec<RunEntry>,
    /// All of the controller's, newest first.
    entries: Vec<Entry>,
    watches: Vec<WatchSnapshot>,
}

impl Evidence {
    pub fn gather(services: Arc<Services>, running: Running, key: Key) -> Self {
        let controller = running.controller();
        let now = Moment::now();
        let state = controller.downstream.queue.key_state(&key, usize::MAX, now.instant);
        let runs = services.journal.runs(&controller.name, |other| other == key.as_str());
        let entries = services.journal.decisions(0, |info, _| info.controller == *controller.name);
        // The snapshots are taken last, so that they have the event of every entry that is recent enough.
        let watches = WatchSnapshot::of(&running);
        Self { services, running, key, now, state, runs, entries, watches }
    }

    /// The dropped events of each watch. Only its mapper can tell whether they would have woken the key.
    pub fn questions(&self) -> Vec<Questions> {
        let none = |snapshot: &WatchSnapshot| Questions { policy: snapshot.policy.clone(), events: Vec::new() };
        let mut questions = Vec::from_iter(self.watches.iter().map(none));
        for entry in self.entries.iter().filter(|entry| matches!(entry.verdict, Verdict::Dropped(_))) {
            if let Some(index) = self.watches.iter().position(|snapshot| snapshot.saw(&entry.summary)) {
                questions[index].events.extend(self.watches[index].event(&entry.summary));
            }
        }
        questions
    }

    pub fn story(self, answers: &Answers, asked: &KeyQuestion) -> KeyStory {
        let page = |offset, usual| Page::new(offset, asked.limit, usual);
        let reads = page(asked.reads_offset, USUAL_READS);
        let Self { ref services, ref running, ref key, now, state, runs, entries, watches } = self;
        let KeyState { running_for, waiting, is_held, paced_for, timers } = state;
        let controller = running.controller();
        let (misses, unexamined) = misses(key, &entries, &runs, &watches, answers);

        let source = watches.first().map(|snapshot| &snapshot.active.spec.source);
        let cached = source.is_some_and(|source| source.cache.get(key).is_some());
        let mut notes = Vec::from_iter(source.filter(|_| !cached).map(|source| why_not_cached(source, key)));
        if is_held {
            notes.push("it waits for a cache to show its last run's writes, or the events that woke it".into());
        }
        if let Some(left) = paced_for.filter(|_| waiting.is_some()) {
            let interval = go_duration(running.config.min_interval);
            let is_slowed = left > running.config.min_interval;
            let why = if is_slowed {
                "it keeps rewriting its objects".into()
            } else {
                format!("`minInterval` is {interval}")
            };
            notes.push(format!("{why}, so it may start again in {}", go_duration(left)));
        }
        notes.extend(running.applier.hold().map(|hold| hold.advice(&controller.name)));
        if running.spec.planner.parents.get(key).is_some_and(|object| running.spec.planner.is_child(&object)) {
            notes.push("it is a child of this controller, and so never its parent".into());
        }
        if !controller.may_run_keys() {
            notes.push("the controller runs no key until all its watches and reads have synced and are mapped".into());
        }
        if let Some((own, other)) = services.shard.map(|own| (own, own.of(key))).filter(|(own, other)| own != other) {
            notes.push(format!("the key belongs to shard {other}, and this host is shard {own}"));
        } else if !services.leadership.leads() {
            notes.push("this host is a standby and runs no key; ask the leader".into());
        }
        notes.extend(watches.iter().flat_map(trouble_notes));
        let miss = |(entry, relevance): &(&Entry, Relevance)| Miss {
            decision: views::decision(entry, &watches, 0, |_, _| None),
            relevance: *relevance,
        };
        KeyStory {
            controller: controller.name.to_string(),
            key: key.to_string(),
            cached,
            notes,
            running_ms: running_for.map(millis),
            waiting: waiting.map(|waiting| views::waiting(key, &waiting, &watches, now.instant)),
            paced_for_ms: paced_for.map(millis),
            timer_count: timers.len(),
            timers: page(asked.timers_offset, USUAL_TIMERS)
                .of(&timers)
                .map(|timer| views::timer(timer, &watches, now))
                .collect(),
            read_set: controller.downstream.reads.view(key, reads.end()).map(|set| views::read_set(set, reads)),
            run_count: runs.len(),
            runs: page(asked.runs_offset, USUAL_RUNS).of(&runs).map(|run| views::run(run, &watches)).collect(),
            missed_count: misses.len(),
            missed: most_relevant(misses, page(asked.missed_offset, USUAL_MISSES)).iter().map(miss).collect(),
            unexamined,
            horizon: horizon(services, &watches),
        }
    }
}

/// The entries (newest first) that did not wake `key` but may concern it, and how many could not be examined.
fn misses<'a>(
    key: &Key,
    entries: &'a [Entry],
    runs: &'a [RunEntry],
    watches: &[WatchSnapshot],
    answers: &Answers,
) -> (Vec<(&'a Entry, Relevance)>, usize) {
    let watch_and_object = |entry: &'a Entry| (entry.summary.info.watch.as_str(), &entry.summary.object);
    let causes = runs.iter().flat_map(|run| &run.causes);
    let summaries = causes.filter_map(|cause| if let Cause::Event(summary) = cause { Some(summary) } else { None });
    let mut related: HashSet<(&str, &Key)> =
        summaries.map(|summary| (summary.info.watch.as_str(), &summary.object)).collect();
    let mut seen = HashSet::new();
    let mut candidates = Vec::new();

    for entry in entries {
        let Some(index) = watches.iter().position(|snapshot| snapshot.saw(&entry.summary)) else { continue };
        let wakes = matches!(&entry.verdict, Verdict::Passed(passed) if passed.may_request(key));
        // An event's latest try stands for it. A catch-up that gave other keys says nothing of this one.
        let is_latest = (wakes || entry.pass != Pass::CatchUp) && seen.insert((index, entry.summary.id));
        if wakes {
            related.insert(watch_and_object(entry));
        } else if is_latest {
            let would_wake = match &entry.verdict {
                Verdict::Dropped(_) => answers.get(&(index, entry.summary.id)).copied(),
                _ => Some(false),
            };
            related.extend((would_wake == Some(true)).then(|| watch_and_object(entry)));
            candidates.push((entry, would_wake, watches[index].active.spec.settings.role));
        }
    }

    let mut misses = Vec::new();
    let mut unexamined = 0;
    for (entry, would_wake, role) in candidates {
        let unanswered = match &entry.verdict {
            Verdict::Passed(passed) => passed.outcome != MapOutcome::Mapped,
            Verdict::Discarded => true,
            Verdict::Dropped(_) => false,
        };
        let relevance = match would_wake {
            Some(true) => Relevance::WouldWake,
            _ if role == Role::For && entry.summary.object == *key => Relevance::OwnObject,
            _ if related.contains(&watch_and_object(entry)) => Relevance::RelatedObject,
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

/// Keeps a page of misses, in their order. The most relevant are chosen first, and among equals the newest.
fn most_relevant(misses: Vec<(&Entry, Relevance)>, page: Page) -> Vec<(&Entry, Relevance)> {
    let mut ranked: Vec<_> = misses.into_iter().enumerate().collect();
    ranked.sort_by_key(|(age, (_, relevance))| (*relevance as u8, *age));
    let mut ranked = Vec::from_iter(page.of(ranked));
    ranked.sort_by_key(|(age, _)| *age);
    ranked.into_iter().map(|(_, miss)| miss).collect()
}
