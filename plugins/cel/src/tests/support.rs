use kube_rewire_sdk::Result;
use kube_rewire_sdk::testing::{Host, TestEvent, Value, json};

use crate::Cel;

pub fn app(replicas: u32) -> Value {
    json!({
        "kind": "App",
        "metadata": {"namespace": "a", "name": "shop", "labels": {"example.com/tier": "web", "*": "star"}},
        "spec": {"replicas": replicas, "needs": [{"name": "db"}, {"name": "mq", "namespace": "b"}], "nothing": null},
        "status": {"lastScanTime": "1970-01-01T00:00:00Z"},
    })
}

pub fn filter(expression: &str, event: &TestEvent) -> Result<bool> {
    Host::new().predicate::<Cel>(json!({"expression": expression})).unwrap().filter(event)
}

pub fn keys(expression: &str) -> Result<Vec<String>> {
    Host::new().mapper::<Cel>(json!({"expression": expression})).unwrap().keys(&TestEvent::create(app(1)))
}

pub fn refusal(expression: &str) -> String {
    Host::new().predicate::<Cel>(json!({"expression": expression})).unwrap_err().to_string()
}

/// Asserts that each expression is true, and that its negation is false.
pub fn assert_true(host: &Host, expressions: &[&str]) {
    let answer =
        |expression: &str| host.predicate::<Cel>(json!({"expression": expression}))?.filter(&TestEvent::create(app(1)));
    for expression in expressions {
        assert_eq!(answer(expression).map_err(|error| error.to_string()), Ok(true), "{expression}");
        assert!(!answer(&format!("!({expression})")).unwrap(), "{expression}");
    }
}
