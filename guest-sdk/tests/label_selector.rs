//! Selectors as objects hold them.

use kube_rewire_sdk::syntax::label_selector::LabelSelector;
use serde_json::{Value, json};

fn parse(selector: &Value) -> LabelSelector {
    LabelSelector::from_json(selector.to_string().as_bytes()).unwrap().unwrap()
}

fn expression(key: &str, operator: &str, values: Value) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
}

#[test]
fn each_form_matches_as_in_apimachinery() {
    let labels = json!({"app": "web", "blank": "", "matchLabels": "odd"});
    for (selector, expected) in [
        (json!({"app": "web"}), true),
        (json!({"app": "web", "tier": "front"}), false),
        (json!({"app": "not a label"}), false),
        (json!({"matchLabels": "odd"}), true),
        (json!({"matchLabels": {"app": "web"}, "matchExpressions": null, "kind": "Pod"}), true),
        (json!({"matchLabels": {"blank": null}}), true),
        (json!({"matchLabels": {"tier": ""}}), false),
        (json!({"matchLabels": {"app": "web"}, "matchExpressions": [{"key": "tier", "operator": "Exists"}]}), false),
        (expression("app", "In", json!(["db", "web"])), true),
        (expression("tier", "In", json!([""])), false),
        (expression("app", "NotIn", json!(["web"])), false),
        (expression("tier", "NotIn", json!(["front"])), true),
        (expression("blank", "Exists", json!(null)), true),
        (expression("blank", "DoesNotExist", json!([])), false),
        (expression("tier", "DoesNotExist", json!(null)), true),
    ] {
        assert_eq!(parse(&selector).matches(|key| labels[key].as_str()), expected, "{selector}");
    }
}

#[test]
fn null_is_absent_and_a_selector_with_no_requirement_is_empty() {
    assert_eq!(LabelSelector::from_value(&Value::Null), Ok(None));
    for empty in [json!({}), json!({"matchLabels": {}}), json!({"matchLabels": null, "matchExpressions": []})] {
        assert!(parse(&empty).is_empty() && parse(&empty).matches(|_| None::<&str>), "{empty}");
    }
}

#[test]
fn a_malformed_selector_is_an_error_with_its_place() {
    for (selector, expected) in [
        (json!("app=web"), ": expected a map"),
        (json!({"matchLabel": {"app": "web"}}), " at matchLabel: expected a string"),
        (json!({"matchLabels": []}), " at matchLabels: expected a map"),
        (json!({"matchLabels": {"port": 80}}), " at matchLabels/port: expected a string"),
        (json!({"matchLabels": {"app": "a b"}}), " at matchLabels/app: expected a label's value"),
        (json!({"matchExpressions": {}}), " at matchExpressions: expected a list"),
        (json!({"matchExpressions": [null]}), " at matchExpressions/0: expected a map"),
        (expression("", "Exists", json!(null)), " at matchExpressions/0: expected a label's key"),
        (expression("app", "in", json!(["web"])), " at matchExpressions/0/operator: expected In, NotIn"),
        (expression("app", "In", json!([])), " at matchExpressions/0/values: expected at least one"),
        (expression("app", "Exists", json!(["web"])), " at matchExpressions/0/values: expected no values"),
        (expression("app", "In", json!([1])), " at matchExpressions/0/values/0: expected a string"),
    ] {
        let error = LabelSelector::from_value(&selector).unwrap_err().to_string();
        assert!(error.starts_with(&format!("bad label selector{expected}")), "{error}");
    }
}
