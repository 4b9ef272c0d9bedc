//! What `#[derive(Describe)]` makes of a settings struct.

#![allow(dead_code, reason = "the settings are only described")]

use std::collections::BTreeMap;

use kube_rewire_sdk::__private::{Probe, Undescribed};
use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::{FieldPath, WildPath};
use kube_rewire_sdk::testing::{Value, json};

/// Follows "references"
/// over two lines.
///
/// This paragraph is for the source's readers.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[describe(looks_at("/metadata/labels"), compares(self.strict))]
struct Follow {
    /// Where the names are, as in C:\names.
    name_paths: Vec<WildPath>,
    #[describe(reads("v1", "Pod", &self.in_pods))]
    in_pods: FieldPath,
    #[serde(default)]
    strict: bool,
    r#type: Option<Mode>,
    #[serde(default, rename = "by")]
    rules: BTreeMap<String, Rule>,
    extra: Option<Value>,
    #[serde(skip)]
    scratch: u8,
}

#[derive(Deserialize, Describe)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    OldAndNew,
    #[serde(rename(deserialize = "latest"))]
    New,
}

#[derive(Deserialize, Describe)]
struct Rule {
    when: Option<FieldPath>,
    unless: Option<Box<Rule>>,
}

#[derive(Deserialize)]
struct Plain {}

fn described(settings: Option<Value>) -> Value {
    let settings = settings.map(|settings| settings.to_string());
    serde_json::from_str(&<Probe<Follow>>::describe(settings.as_deref().map(str::as_bytes))).unwrap()
}

#[test]
fn the_purpose_and_the_schema_come_from_the_struct_and_its_comments() {
    let any = json!({"$comment": "the plugin does not describe this value"});
    let path = json!({"type": "string", "format": "json-pointer"});
    let rule = json!({"type": "object", "properties": {"when": path, "unless": any}, "required": []});
    let properties = json!({
        "namePaths": {"description": r"Where the names are, as in C:\names", "type": "array", "items": path},
        "inPods": path,
        "strict": {"type": "boolean"},
        "type": {"enum": ["old-and-new", "latest"]},
        "by": {"type": "object", "additionalProperties": rule},
        "extra": any,
    });
    let expected = json!({
        "purpose": "Follows \"references\" over two lines",
        "settings": {
            "type": "object",
            "properties": properties,
            "required": ["namePaths", "inPods"],
            "additionalProperties": false,
        },
        "paths": [{"path": "/metadata/labels"}],
    });
    assert_eq!(described(None), expected);
    assert_eq!(described(Some(json!({"unknown": 1}))), expected);
}

#[test]
fn settings_that_are_paths_count_as_looked_at() {
    let settings = json!({"namePaths": ["/a/*", "/\"\n"], "inPods": "/b", "by": {"x": {"when": "/c"}}, "strict": true});
    let description = described(Some(settings));
    let in_pods = json!({"path": "/b", "of": {"apiVersion": "v1", "kind": "Pod"}});
    assert_eq!(
        description["paths"],
        json!([{"path": "/metadata/labels"}, in_pods, {"path": "/a/*"}, {"path": "/\"\n"}, {"path": "/c"}])
    );
    assert_eq!((&description["strict"], &description["passes"]["resync"]), (&json!(true), &json!(false)));
}

#[test]
fn a_plugin_without_the_derive_has_an_empty_description() {
    assert_eq!(<Probe<Plain>>::describe(Some(b"{}")), "{}");
}

#[test]
fn a_unit_struct_is_described_as_taking_no_settings() {
    #[derive(Deserialize, Describe)]
    struct Users;

    let description: Value = serde_json::from_str(&<Probe<Users>>::describe(Some(b"{}"))).unwrap();
    let schema = json!({"type": "object", "properties": {}, "required": [], "additionalProperties": false});
    assert_eq!(description["settings"], schema);
}
