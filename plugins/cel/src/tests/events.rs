use std::time::{Duration, UNIX_EPOCH};

use kube_rewire_sdk::testing::{TestEvent, json};

use super::support::{app, filter};
use crate::program::Program;

#[test]
fn an_expression_sees_both_objects_and_the_event() {
    let update = TestEvent::update(app(1), app(2)).at(UNIX_EPOCH + Duration::from_secs(7200));
    for expression in [
        "object.spec.replicas == oldObject.spec.replicas + 1",
        "object.spec != oldObject.spec && object.status == oldObject.status && object != oldObject",
        "oldObject != null && null != object",
        "event.kind == 'update' && !event.initialList && !event.resync",
        "event.now - timestamp(object.status.lastScanTime) == duration('2h')",
        "object.metadata.labels['example.com/tier'] == 'web' && object.metadata.labels['*'] == 'star'",
        "object.spec.needs[1].name == 'mq' && object.spec.needs[object.spec.replicas - 2].name == 'db'",
        "object.spec.needs.exists(object, object.name == 'db')",
        "object.metadata.name.matches('^sh') && object.metadata.name.split('o') == ['sh', 'p']",
        "type(object.spec.replicas) == int && optional.of(1).hasValue()",
    ] {
        assert!(filter(expression, &update).unwrap(), "{expression}");
        assert!(!filter(&format!("!({expression})"), &update).unwrap(), "{expression}");
    }
    assert!(filter("event.initialList && event.kind == 'create'", &TestEvent::initial_list(app(1))).unwrap());
    assert!(filter("event.resync", &TestEvent::resync(app(1))).unwrap());
}

#[test]
fn the_old_object_is_null_except_on_updates() {
    for event in [TestEvent::create(app(1)), TestEvent::delete(app(1)), TestEvent::generic(app(1))] {
        assert!(filter("oldObject == null && [oldObject] == [null] && !has(oldObject.spec)", &event).unwrap());
        assert!(filter("oldObject == null || oldObject.spec.replicas > 5", &event).unwrap());
        assert!(filter("oldObject.spec.replicas > 5", &event).is_err());
    }
}

#[test]
fn an_absent_field_is_an_error_only_where_it_is_not_guarded() {
    let event = TestEvent::create(app(1));
    assert!(!filter("has(object.spec.a.b) && object.spec.a.b > 1", &event).unwrap());
    assert!(filter("has(object.spec.replicas) && !has(object.spec.nothing)", &event).unwrap());
    assert!(filter("object.?spec.?a.b.orValue(7) + object.spec.?replicas.orValue(7) == 8", &event).unwrap());
    assert!(filter("object.metadata.?annotations[?'a/b'].orValue('none') == 'none'", &event).unwrap());
    assert!(filter("object.spec.a > 1 || true", &event).unwrap());
    assert_eq!(
        filter("object.spec.a > 1", &event).unwrap_err().to_string(),
        "App a/shop: object.spec.a is absent; guard it with has() or .?"
    );
}

#[test]
fn the_escapes_of_kubernetes_work_after_a_dot_and_not_in_an_index() {
    let spec = json!({"a-b.c/d__e": 1, "if": 2, "a__b": 3, "__if__": 4, "list": [{"in": 5}]});
    let event = TestEvent::create(json!({"metadata": {"namespace": "a", "name": "x"}, "spec": spec}));
    for expression in [
        "object.metadata.__namespace__ == 'a' && has(object.metadata.__namespace__)",
        "object.spec.a__dash__b__dot__c__slash__d__underscores__e == 1",
        "object.spec.?__if__.orValue(0) == 2 && object.spec.a__b == 3 && object.spec['__if__'] == 4",
        "object.spec.list.exists(item, has(item.__in__) && item.__in__ == 5 && item.?__in__.orValue(0) == 5)",
    ] {
        assert!(filter(expression, &event).unwrap(), "{expression}");
    }
}

#[test]
fn only_the_fields_that_are_named_are_fetched() {
    let expression = "oldObject != null && object.spec.replicas > oldObject.spec.replicas \
                      && object.spec.replicas < 9 && object.spec.needs.all(object, object.name != '')";
    let program: Program = expression.parse().unwrap();
    let fields: Vec<_> =
        program.uses.fields.iter().map(|field| format!("{} {:?}", field.spelling, field.wanted)).collect();
    assert_eq!(
        fields,
        [
            "oldObject Presence",
            "object.spec.replicas Value",
            "oldObject.spec.replicas Value",
            "object.spec.needs Value"
        ]
    );
}
