//! The bounds of read sets, and a race between threads. What they wake is checked by the simulation.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::listener::Listener;
use super::sources::kind_of;
use super::*;
use crate::cache::{Cache, Grant, Subscriber};
use crate::event::{Event, Occasion};
use crate::object::tests::widget;
use crate::object::{Key, Resource};
use crate::queue::{Cause, Run};
use crate::time::Moment;

fn key(text: &str) -> Key {
    text.parse().unwrap()
}

/// The readers of a `for` cache that holds these Widgets.
fn readers(names: &[&str]) -> Readers {
    let source = Cache::new(Resource::new("test/v1", "Widget"), tokio::sync::watch::Sender::new(()));
    names.iter().for_each(|name| source.write(Moment::now()).put(widget(name, 1, json!({}))));
    source.write(Moment::now()).synced();
    let (tracker, grant) = (Arc::<Tracker>::default(), Grant { cache: source.clone(), optional: false });
    tracker.rewire(Wiring { sources: vec![grant], waking: vec![source.id], ignore_own_writes: false });
    Readers { tracker, source, is_for_watch: false }
}

fn run(readers: &Readers, name: &str, gets: impl IntoIterator<Item = String>) {
    let session = Session::begin(&readers.tracker, &key(name));
    for get in gets {
        session.read(&mut Read::new("test/v1", "Widget", Target::Get(key(&get)))).unwrap();
    }
    succeed(session);
}

fn succeed(session: Session) {
    let key = session.key.clone();
    let run = Run { key, priority: 0, attempt: 1, waited: Duration::ZERO, causes: Cause::Enqueue.into() };
    session.end(&run, true, Instant::now());
}

fn woken_by(readers: &Readers, name: &str) -> Vec<Key> {
    let object = widget(name, 2, json!({}));
    let mut keys = readers.of(&Event::from_cache(Event::reserve_ids(1), Occasion::Resync, object, 0, Moment::now()));
    keys.dedup();
    keys
}

#[test]
fn a_full_set_widens_to_a_namespace_and_then_to_the_kind() {
    let readers = readers(&["a/reader"]);
    run(&readers, "a/reader", (0..5000).map(|number| format!("b/o{number}")));
    let set = readers.tracker.view(&key("a/reader"), 0).unwrap();
    assert_eq!((set.count, set.is_widened), (1025, true));
    assert_eq!(woken_by(&readers, "b/o4999"), [key("a/reader")]);
    assert!(woken_by(&readers, "c/o1").is_empty());

    run(&readers, "a/reader", (0..5000).map(|number| format!("n{number}/o")));
    assert_eq!(readers.tracker.view(&key("a/reader"), 0).unwrap().count, 2049);
    assert_eq!(woken_by(&readers, "n4999/o"), [key("a/reader")]);
}

#[test]
fn the_set_of_a_deleted_object_goes_once_its_reads_find_nothing() {
    let readers = readers(&["a/child"]);
    run(&readers, "a/gone", ["a/child".into()]);
    assert_eq!(woken_by(&readers, "a/child"), [key("a/gone")]);

    readers.source.write(Moment::now()).delete(widget("a/child", 2, json!({})));
    run(&readers, "a/gone", ["a/child".into()]);
    let totals = readers.tracker.totals();
    assert_eq!((totals.sets, totals.bytes), (0, 0));
}

#[test]
fn a_change_that_a_run_has_seen_does_not_leave_its_key_stale() {
    let readers = readers(&["a/reader", "a/read"]);
    // The informer has numbered its event, and the run begins before the read sets hear of it.
    let event =
        Event::from_cache(Event::reserve_ids(1), Occasion::Live, widget("a/read", 2, json!({})), 0, Moment::now());
    let session = Session::begin(&readers.tracker, &key("a/reader"));
    session.read(&mut Read::new("test/v1", "Widget", Target::Get(key("a/read")))).unwrap();
    let (state, needs_step) = (readers.tracker.state.clone(), Arc::default());
    Listener { cache: readers.source.id, kind: kind_of(&readers.source), state, needs_step }.event(&event);
    succeed(session);

    assert!(readers.of(&event).is_empty());
    assert!(readers.tracker.changes().is_empty());
}

#[test]
fn a_relist_wakes_the_keys_for_which_the_host_has_written_also_if_their_runs_end_after_it() {
    let readers = readers(&[]);
    let begin = |name: &str, is_by_host: bool| {
        let write = Write::new("test/v1", "Widget", key("ns/child"), Written::Created { version: "2".into() }).unwrap();
        let session = Session::begin(&readers.tracker, &key(name));
        session.wrote([if is_by_host { write.by_host() } else { write }]);
        session
    };
    succeed(begin("ns/ended", true));
    succeed(begin("ns/wrote-itself", false));
    let running = begin("ns/running", true);
    readers.source.write(Moment::now()).begin_list(None);
    readers.source.write(Moment::now()).end_list(None, "3");
    assert_eq!(readers.tracker.missed_by_stand_ins(), [key("ns/ended")]);
    succeed(running);
    succeed(begin("ns/later", true));
    assert_eq!(readers.tracker.missed_by_stand_ins(), [key("ns/running")]);
}
