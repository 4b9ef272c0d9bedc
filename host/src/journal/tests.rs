use std::time::Duration;

use serde_json::json;

use super::*;
use crate::event::{Occasion, Version, Wake};
use crate::object::tests::widget;
use crate::policy::{Failure, Fault, FaultKind, Origin, native};
use crate::queue::{Cause, Outcome, Trail};
use crate::time::Moment;

fn outline(watch: &str) -> Arc<Outline> {
    native::policy(watch, "1", vec![], vec![native::mapper(|_| Ok(vec![]))]).outline.clone()
}

fn event(id: u64, key: &str) -> Event {
    Event::from_cache(id, Occasion::Resync, widget(key, 7, json!({})), 2, Moment { unix_ms: id, ..Moment::now() })
}

#[test]
fn a_decision_reads_back_as_it_was_made() {
    let (journal, first, second) = (Journal::default(), outline("first"), outline("second"));
    let opaque = Event { version: Version::new(1, "v\"1"), ..event(2, "a/x") };
    let wake = |key: &str, ms, priority| Wake { key: key.parse().unwrap(), after: Duration::from_millis(ms), priority };
    let failure = Failure { plugin: "p".into(), in_mapper: false, fault: Fault::new(FaultKind::Trap, "broken") };
    let requests = vec![wake("é", u64::MAX, i32::MIN), wake("a/x", 0, 0), wake("a/y", 1500, 3)];
    let passed = Decision { requests: requests.clone(), failures: vec![failure], dropped_by: None };
    journal.decided(
        &event(1, "a/x"),
        &first,
        Pass::First,
        &Decision { dropped_by: Some(3), ..passed.clone() },
        Fate::Mapped,
    );
    journal.decided(&opaque, &second, Pass::Retry, &passed, Fate::Parked);
    journal.discarded(&event(3, "b/x"), &first);

    let [mapped, dropped] = &journal.decisions(0, |_, key| key == "a/x")[..] else { panic!("not two entries") };
    assert!(matches!(dropped.verdict, Verdict::Dropped(3)) && Arc::ptr_eq(&dropped.origin.outline, &first));
    assert_eq!(format!("{:?}", mapped.origin), format!("{:?}", Origin::of(&opaque, &second)));
    let Verdict::Passed(kept) = &mapped.verdict else { panic!("it did not pass") };
    assert_eq!(
        (mapped.pass, &kept.requests(), &kept.error, kept.fate),
        (Pass::Retry, &requests, &passed.error(), Fate::Parked)
    );
    assert!(matches!(journal.decisions(2, |_, _| true)[..], [Entry { verdict: Verdict::Discarded, .. }]));
}

#[test]
fn a_run_reads_back_with_its_causes_and_only_for_its_controller() {
    let (journal, mut trail) = (Journal::default(), Trail::from(Cause::Enqueue));
    trail.merge(Cause::Event(Arc::new(Origin::of(&event(1, "a/x"), &outline("w")))).into());
    trail.merge(Cause::Requeue.into());
    let run = Run { key: "a/y".parse().unwrap(), priority: -100, attempt: 2, waited: Duration::from_micros(7), trail };
    let (took, again_in) = (Duration::from_secs(1), Some(Duration::from_millis(10)));
    let ending = || Ending { took, outcome: Outcome::Failure, error: Some("no".into()), again_in };
    journal.ran("mine", &run, 5, ending());
    journal.ran("other", &run, 6, ending());

    let [kept] = &journal.runs("mine", |_| true)[..] else { panic!("not one run") };
    assert_eq!((&kept.key, kept.started_ms, kept.waited), (&run.key, 5, run.waited));
    assert_eq!((kept.priority, kept.attempt, &kept.ending), (-100, 2, &ending()));
    assert_eq!(format!("{:?}", kept.causes), format!("{:?}", &run.trail.causes[..]));
    assert!(journal.runs("mine", |key| key == "a/x").is_empty());
}

#[test]
fn the_last_hundred_thousand_decisions_are_kept() {
    let (journal, outline, mut event) = (Journal::default(), outline("w"), event(0, "a/x"));
    for id in 1..=110_000 {
        (event.id, event.at.unix_ms) = (id, id);
        journal.discarded(&event, &outline);
    }
    let oldest = journal.decisions(0, |_, _| true).pop().unwrap().origin.id;
    assert!((8000..=10_001).contains(&oldest), "{oldest}");
    assert_eq!(journal.forgotten_until(), (Some(oldest - 1), None));
}
