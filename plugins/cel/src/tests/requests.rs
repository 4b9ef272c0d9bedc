use std::time::Duration;

use kube_rewire_sdk::Request;
use kube_rewire_sdk::testing::{Host, TestEvent, json};

use super::support::{app, filter, keys};
use crate::Cel;

#[test]
fn a_mapper_gives_names_or_references() {
    assert_eq!(keys("object.spec.needs.map(need, need.name)").unwrap(), ["a/db", "a/mq"]);
    assert_eq!(keys("object.spec.needs").unwrap(), ["a/db", "b/mq"]);
    assert_eq!(keys("[{'namespace': null, 'name': 'x'}, {'namespace': '', 'name': 'y'}]").unwrap(), ["x", "y"]);
    assert_eq!(keys("['', 'b/c', {'name': ''}, {'namespace': 'b/c', 'name': 'x'}, 'kept']").unwrap(), ["a/kept"]);
}

#[test]
fn an_answer_of_the_wrong_type_is_an_error() {
    assert!(filter("1", &TestEvent::create(app(1))).unwrap_err().to_string().contains("must give a boolean"));
    for (expression, words) in [
        ("'db'", "must give a list"),
        ("[1]", "must be a name or"),
        ("[{'namespace': 'a'}]", "name must be a string"),
        ("[{'name' + 'pace': 'b', 'name': 'x'}]", "the member namepace"),
        ("[{0 + 1: 'b', 'name': 'x'}]", "the member 1"),
        ("[{'namespace': object.spec.replicas, 'name': 'a'}]", "namespace must be a string"),
        ("[{'name': 'a', 'after': object.spec.replicas}]", "after must be a duration"),
        ("[{'name': 'a', 'after': object.kind}]", "is not a duration"),
        ("[{'name': 'a', 'priority': object.kind}]", "priority must be an integer"),
        ("[{'name': 'a', 'priority': 2147483647 + 1}]", "priority must fit 32 bits"),
        ("[object.metadata]", "the member labels"),
    ] {
        assert!(keys(expression).unwrap_err().to_string().contains(words), "{expression}");
    }
}

#[test]
fn a_request_takes_a_delay_and_a_priority() {
    let plain = || Request::namespaced("a", "x");
    for (members, expected) in [
        ("'after': duration('90s'), 'priority': -5", plain().after(Duration::from_secs(90)).priority(-5)),
        ("'after': '1h30m', 'priority': 7u", plain().after(Duration::from_secs(5400)).priority(7)),
        ("'after': duration('1us'), 'priority': 0", plain().after(Duration::from_millis(1)).priority(0)),
        ("'after': duration('1s') - duration('1h')", plain()),
        ("'after': null, 'priority': null", plain()),
        ("?'after': object.spec.?delay, ?'priority': object.spec.?replicas", plain().priority(1)),
    ] {
        let mapper = Host::new().mapper::<Cel>(json!({"expression": format!("[{{'name': 'x', {members}}}]")})).unwrap();
        assert_eq!(mapper.requests(&TestEvent::create(app(1))).unwrap(), [expected], "{members}");
    }
}
