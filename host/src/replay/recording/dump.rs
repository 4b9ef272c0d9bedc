//! A running host's caches and recent events, as a recording that starts ahead of those events and ends at the present.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use kube_rewire_core::cache::{Cache, Cached, Phase};
use kube_rewire_core::event::{Event, EventKind};
use kube_rewire_core::object::Key;
use kube_rewire_core::policy::PolicyInfo;
use kube_rewire_core::time::Moment;

use super::{CacheState, Record, Wiring};

/// Each watch comes with its cache and its recent events, which must have been taken before this call.
pub fn dump(
    caches: &[Arc<Cache>],
    watches: &[(Arc<PolicyInfo>, Arc<Cache>, Vec<Event>)],
    out: &mut dyn Write,
) -> io::Result<()> {
    // Watches that share a cache share its events.
    let mut events = BTreeMap::new();
    for (info, cache, recent) in watches {
        events.extend(recent.iter().map(|event| (event.id, (event, cache.id, info))));
    }
    let now = Moment::now();
    let start = events.values().next().map_or(now.unix_ms, |(event, ..)| event.at.unix_ms);
    let wired = watches.iter().map(|(info, cache, _)| (info.controller.as_str(), info.watch.as_str(), cache));
    Record::Header.write(start, out)?;
    Wiring::new(caches.iter(), wired).record().write(start, out)?;

    let mut unmapped = Vec::new();
    for cache in caches {
        let informer = cache.id;
        let snapshot = cache.snapshot(usize::MAX, now);
        let mut objects: BTreeMap<Key, Cached> =
            snapshot.objects().iter().map(|o| (o.key().clone(), o.clone())).collect();
        let own = || {
            events.values().filter(|(event, of, _)| *of == informer && event.kind != EventKind::Generic).map(|e| e.0)
        };
        let last: BTreeMap<&Key, &Event> = own().map(|event| (event.object.key(), event)).collect();
        unmapped.extend(last.into_iter().filter_map(|(key, last)| step_to_present(informer, last, objects.get(key))));
        for event in own().rev() {
            let key = event.object.key().clone();
            match event.kind {
                EventKind::Create => objects.remove(&key),
                _ => objects.insert(key, Cached::Plain(event.old.as_ref().unwrap_or(&event.object).clone())),
            };
        }
        match snapshot.phase {
            Phase::Listing => {}
            Phase::Missing => Record::State { informer, state: CacheState::Missing }.write(start, out)?,
            Phase::Synced => Record::List { informer, objects: objects.into_values().collect(), scope: snapshot.scope }
                .write(start, out)?,
        }
    }
    watches.iter().try_for_each(|(info, ..)| Record::Pass { to: info.clone(), sweep: false }.write(start, out))?;
    for (event, informer, info) in events.into_values() {
        let record = match event.kind {
            EventKind::Generic => Record::Generic { to: info.clone(), object: event.object.clone() },
            _ => Record::change(informer, event),
        };
        record.write(event.at.unix_ms, out)?;
    }
    unmapped.iter().try_for_each(|record| record.write(now.unix_ms, out))
}

/// The cache is ahead of an object's last recent event while a later one waits in a backlog.
fn step_to_present(informer: u64, last: &Event, cached: Option<&Cached>) -> Option<Record> {
    let cached = cached.map(Cached::to_object);
    let (kind, object) = match (last.kind, &cached) {
        (EventKind::Delete, None) => return None,
        (EventKind::Delete, Some(cached)) => (EventKind::Create, cached),
        (_, None) => (EventKind::Delete, &last.object),
        (_, Some(cached)) if cached.equals(&last.object) => return None,
        (_, Some(cached)) => (EventKind::Update, cached),
    };
    Some(Record::Change { informer, kind, object: object.clone() })
}
