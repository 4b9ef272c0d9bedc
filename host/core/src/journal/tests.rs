use std::time::Duration;

use serde_json::json;

use super::*;
use crate::event::{KeyRequest, Occasion, Version};
use crate::object::tests::widget;
use crate::policy::{EventSummary, Failure, Fault, FaultKind, native};
use crate::queue::{Cause, Causes, Outcome};
use crate::time::Moment;

fn info(watch: &str) -> Arc<PolicyInfo> {
    native::policy(watch, "1", vec![], vec![native::mapper(|_| Ok(vec![]))]).info.clone()
}

fn event(id: u64, key: &str) -> Event {
    Event::from_cache(id, Occasion::Resync, widget(key, 7, json!({})), 2, Moment { unix_ms: id, ..Moment::now() })
}

#[test]
fn a_decision_reads_back_as_it_was_made() {
    let (journal, first, second) = (Journal::default(), info("first"), info("second"));
    let opaque = Event { version: Version::new(1, "v\"1"), ..event(2, "a/x") };
    let request =
        |key: &str, ms, priority| KeyRequest { key: key.parse().unwrap(), after: Duration::from_millis(ms), priority };
    let failure = Failure { plugin: "p".into(), in_mapper: false, fault: Fault::new(FaultKind::Trap, "broken") };
    let requests = vec![request("é", u64::MAX, i32::MIN), request("a/x", 0, 0), request("a/y", 1500, 3)];
    let passed = Decision { requests: requests.clone(), failures: vec![failure], dropped_by: None };
    journal.decided(
        &event(1, "a/x"),
        &first,
        Pass::First,
        &Decision { dropped_by: Some(3), ..passed.clone() },
        MapOutcome::Mapped,
    );
    journal.decided(&opaque, &second, Pass::Retry, &passed, MapOutcome::Parked);
    journal.discarded(&event(3, "b/x"), &first);

    let [mapped, dropped] = &journal.decisions(0, |_, key| key == "a/x")[..] else { panic!("not two entries") };
    assert!(matches!(dropped.verdict, Verdict::Dropped(3)) && Arc::ptr_eq(&dropped.summary.info, &first));
    assert_eq!(format!("{:?}", mapped.summary), format!("{:?}", EventSummary::of(&opaque, &second)));
    let Verdict::Passed(kept) = &mapped.verdict else { panic!("it did not pass") };
    assert_eq!(
        (mapped.pass, &kept.requests(), &kept.error, kept.outcome),
        (Pass::Retry, &requests, &passed.error(), MapOutcome::Parked)
    );
    assert!(matches!(journal.decisions(2, |_, _| true)[..], [Entry { verdict: Verdict::Discarded, .. }]));
}

#[test]
fn a_run_reads_back_with_its_causes_and_only_for_its_controller() {
    let (journal, mut causes) = (Journal::default(), Causes::from(Cause::Enqueue));
    causes.merge(Cause::Event(Arc::new(EventSummary::of(&event(1, "a/x"), &info("w")))).into());
    causes.merge(Cause::Requeue.into());
    let run = Run { key: "a/y".parse().unwrap(), priority: -100, attempt: 2, waited: Duration::from_micros(7), causes };
    let (took, again_in) = (Duration::from_secs(1), Some(Duration::from_millis(10)));
    let ending = || RunEnd {
        took,
        outcome: Outcome::Failure,
        error: Some("no".into()),
        again_in,
        change_count: 0,
        changes: Vec::new(),
    };
    journal.ran("mine", &run, 5, ending());
    journal.ran("other", &run, 6, ending());

    let [kept] = &journal.runs("mine", |_| true)[..] else { panic!("not one run") };
    assert_eq!((&kept.key, kept.started_ms, kept.waited), (&run.key, 5, run.waited));
    assert_eq!((kept.priority, kept.attempt, &kept.ending), (-100, 2, &ending()));
    assert_eq!(format!("{:?}", kept.causes), format!("{:?}", &run.causes.list[..]));
    assert!(journal.runs("mine", |key| key == "a/x").is_empty());
}

#[test]
fn the_last_hundred_thousand_decisions_are_kept() {
    let (journal, info, mut event) = (Journal::default(), info("w"), event(0, "a/x"));
    for id in 1..=110_000 {
        (event.id, event.at.unix_ms) = (id, id);
        journal.discarded(&event, &info);
    }
    let oldest = journal.decisions(0, |_, _| true).pop().unwrap().summary.id;
    assert!((8000..=10_001).contains(&oldest), "{oldest}");
    assert_eq!(journal.forgotten_until(), (Some(oldest - 1), None));
}
