use kube_rewire_sdk::testing::{Host, TestEvent, Value, json};

use super::*;

const HOUR: Duration = Duration::from_secs(3600);
/// The time of every event is noon on the first day of 1970.
const NOON: Duration = Duration::from_secs(12 * 3600);

fn scan(time: impl Into<Value>, generation: i64, observed: impl Into<Value>) -> Value {
    json!({"metadata": {"name": "a", "generation": generation}, "at": time.into(), "seen": observed.into()})
}

fn passes(time: impl Into<Value>) -> bool {
    let plugin = Host::new().predicate::<RescanDue>(json!({"timestamp": "/at", "interval": "3h"})).unwrap();
    plugin.filter(&TestEvent::resync(scan(time, 1, 1)).at(UNIX_EPOCH + NOON)).unwrap()
}

fn delays(event: TestEvent) -> Vec<Duration> {
    let settings = json!({"timestamp": "/at", "interval": "3h", "observedGeneration": "/seen"});
    let requests = Host::new().mapper::<RescanDue>(settings).unwrap().requests(&event.at(UNIX_EPOCH + NOON));
    requests.unwrap().iter().map(|request| request.after).collect()
}

#[test]
fn the_predicate_needs_a_timestamp_strictly_older_than_the_interval() {
    assert!(passes("1970-01-01T08:59:59.9999Z"));
    assert!(passes("0001-01-01T00:00:00Z"));
    assert!(!passes("1970-01-01T09:00:00Z"));
    assert!(!passes("1970-01-01T08:00:00-02:00"));
    assert!(!passes(Value::Null));
    assert!(!passes("yesterday"));
}

#[test]
fn the_delay_is_what_remains_of_the_interval() {
    for (time, delay) in [
        ("1970-01-01T11:00:00Z", 2 * HOUR),
        ("1970-01-01T09:00:00.0001Z", Duration::from_millis(1)),
        ("1969-01-01T00:00:00Z", Duration::ZERO),
        ("9999-01-01T00:00:00Z", 3 * HOUR),
    ] {
        assert_eq!(delays(TestEvent::create(scan(time, 1, 1))), [delay], "{time}");
    }
}

#[test]
fn an_object_with_no_readable_timestamp_is_due() {
    for time in [json!(null), json!("yesterday"), json!(7)] {
        assert_eq!(delays(TestEvent::create(scan(time, 1, 1))), [Duration::ZERO]);
    }
}

#[test]
fn an_edited_object_is_due() {
    let time = "1970-01-01T11:00:00Z";
    assert_eq!(delays(TestEvent::update(scan(time, 1, 1), scan(time, 2, 2))), [Duration::ZERO]);
    for observed in [json!(1), json!(null), json!("2")] {
        assert_eq!(delays(TestEvent::create(scan(time, 2, observed))), [Duration::ZERO]);
    }
}

#[test]
fn a_delete_requests_nothing() {
    assert!(delays(TestEvent::delete(scan(Value::Null, 1, 1))).is_empty());
}

#[test]
fn an_interval_that_is_zero_or_not_a_duration_is_refused() {
    for interval in ["0s", "1d", "-1h"] {
        let error = Host::new().mapper::<RescanDue>(json!({"timestamp": "/at", "interval": interval})).unwrap_err();
        assert!(error.to_string().starts_with("setting interval: "), "{error}");
    }
}
