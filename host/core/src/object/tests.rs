//! Reads of raw JSON against `serde_json`, on documents spelled in every way that JSON allows.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

/// Seeded, so that every run tries the same cases.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// A `Widget` with the members of `extra`, whose `metadata` is merged in.
pub fn widget(key: &str, version: u64, mut extra: Value) -> Object {
    let key: Key = key.parse().unwrap();
    extra["apiVersion"] = json!("test/v1");
    extra["kind"] = json!("Widget");
    extra["metadata"]["name"] = json!(key.name());
    extra["metadata"]["namespace"] = json!(key.namespace());
    extra["metadata"]["resourceVersion"] = json!(version.to_string());
    Object::parse(extra.to_string()).unwrap()
}

const WORDS: [&str; 12] = [
    "a",
    "b",
    "",
    "0",
    "1",
    "01",
    "x/y",
    "~",
    "é😀",
    "q\"\\",
    "}]\n,",
    "a string that is longer than four words\\\\\" !",
];

fn word() -> impl Strategy<Value = String> {
    prop::sample::select(&WORDS[..]).prop_map(str::to_owned)
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        prop::sample::select(vec![json!(0), json!(-1), json!(2.5), json!(i64::MAX), json!(i64::MAX - 1)]),
        word().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(word(), inner, 0..5).prop_map(|map| map.into_iter().collect()),
        ]
    })
}

fn spell(value: &Value, rng: &mut fastrand::Rng) -> String {
    let space = |rng: &mut fastrand::Rng| *rng.choice(&["", "", " ", "\n\t", "\r\n"]).unwrap();
    let string = |text: &str, rng: &mut fastrand::Rng| match rng.u8(..3) {
        0 => format!("\"{}\"", text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>()),
        1 => json::quote(text).replace('/', "\\/"),
        _ => json::quote(text),
    };
    match value {
        Value::String(text) => string(text, rng),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| [space(rng), &spell(item, rng), space(rng)].concat()).collect();
            format!("[{}{}]", items.join(","), space(rng))
        }
        Value::Object(map) => {
            let mut member = |(name, value): (&String, _)| {
                [space(rng), &string(name, rng), space(rng), ":", space(rng), &spell(value, rng), space(rng)].concat()
            };
            let mut members: Vec<_> = map.iter().map(&mut member).collect();
            rng.shuffle(&mut members);
            format!("{{{}{}}}", members.join(","), space(rng))
        }
        scalar => scalar.to_string(),
    }
}

fn document(body: &Value) -> Value {
    let metadata = json!({"name": "é<", "labels": body, "managedFields": body});
    json!({"apiVersion": "v1", "kind": "K", "metadata": metadata, "spec": body, "other": body})
}

fn spelled(document: &Value, seed: u64) -> Object {
    Object::parse(spell(document, &mut fastrand::Rng::with_seed(seed))).unwrap()
}

/// Every path in `value`, and some beside them.
fn paths(value: &Value, prefix: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().enumerate().for_each(|(i, item)| paths(item, format!("{prefix}/{i}"), all)),
        Value::Object(map) => {
            map.iter().for_each(|(k, item)| paths(item, format!("{prefix}/{}", path::escape(k)), all))
        }
        _ => {}
    }
    all.extend(["", "/a", "/01", "/9", "/-"].map(|suffix| format!("{prefix}{suffix}")));
}

fn children(value: &Value) -> Vec<&Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values())).collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_path_reads_what_serde_json_reads(body in value(), seed: u64) {
        let (document, mut all) = (document(&body), Vec::new());
        let object = spelled(&document, seed);
        paths(&document, String::new(), &mut all);
        for path in all {
            let read = object.field(&Path::parse(&path).unwrap()).map(|text| serde_json::from_str::<Value>(text).unwrap());
            prop_assert_eq!(read.as_ref(), document.pointer(&path), "{}", path);
        }
        for key in WORDS {
            let label = object.label(key);
            prop_assert_eq!(label.as_deref(), body.get(key).and_then(Value::as_str));
        }
    }

    #[test]
    fn a_wildcard_reads_every_string_in_order(body in value()) {
        let object = Object::parse(document(&body).to_string()).unwrap();
        let mut found = Vec::new();
        object.strings(&Path::parse("/spec/*/*").unwrap(), |text| found.push(text.into_owned()));
        let wanted: Vec<_> = children(&body).into_iter().flat_map(children).filter_map(Value::as_str).collect();
        prop_assert_eq!(found, wanted);
    }

    #[test]
    fn a_change_is_one_of_decoded_values(body in value(), patch in value(), place: prop::sample::Index, seed: u64) {
        let (old, mut all) = (document(&body), Vec::new());
        paths(&old["spec"], "/spec".into(), &mut all);
        let mut new = old.clone();
        if let Some(target) = new.pointer_mut(place.get(&all).as_str()) {
            *target = patch;
        }
        paths(&new, String::new(), &mut all);
        let (before, after) = (spelled(&old, seed), spelled(&new, !seed));
        for path in all {
            let wanted = old.pointer(&path).unwrap_or(&Value::Null) != new.pointer(&path).unwrap_or(&Value::Null);
            prop_assert_eq!(after.differs(&before, &Path::parse(&path).unwrap()), wanted, "{}", path);
        }
    }

    #[test]
    fn admitting_drops_what_the_resource_says(body in value(), seed: u64, typed: bool, metadata_only: bool, more: bool) {
        let mut resource = Resource { metadata_only, ..Resource::new("v1", "K") };
        let (mut sent, mut wanted) = (document(&body), document(&body));
        sent.as_object_mut().unwrap().retain(|name, _| typed || !["apiVersion", "kind"].contains(&name.as_str()));
        wanted["metadata"].as_object_mut().unwrap().remove("managedFields");
        if more {
            resource.drop.insert(Path::parse("/other").unwrap());
        }
        wanted.as_object_mut().unwrap().retain(|name, _| match name.as_str() {
            "spec" => !metadata_only,
            "other" => !metadata_only && !more,
            _ => true,
        });
        let text = spell(&sent, &mut fastrand::Rng::with_seed(seed));
        let (object, end) = Object::admit(&format!("{text},{{}}"), &resource).unwrap();
        prop_assert_eq!(end, text.len());
        prop_assert_eq!(serde_json::from_str::<Value>(object.text()).unwrap(), wanted.clone());
        let mut all = Vec::from(["/spec", "/status", "/metadata/labels"].map(String::from));
        paths(&wanted, String::new(), &mut all);
        for path in all {
            let read = object.field(&Path::parse(&path).unwrap()).map(|text| serde_json::from_str::<Value>(text).unwrap());
            prop_assert_eq!(read.as_ref(), wanted.pointer(&path));
        }
        prop_assert_eq!([object.api_version(), object.kind(), object.key().name().into()], ["v1", "K", "é<"]);
    }

    #[test]
    fn an_object_that_is_cut_short_is_refused(body in value(), seed: u64, cut: prop::sample::Index) {
        let text = spell(&document(&body), &mut fastrand::Rng::with_seed(seed));
        let end = text.floor_char_boundary(cut.index(text.len()));
        prop_assert!(Object::admit(&text[..end], &Resource::new("v1", "K")).is_err());
    }

    #[test]
    fn a_selector_means_what_its_requirements_do(
        terms in prop::collection::vec(("[a-c]|x\\.io/a|in", 0..9usize, "[1-3]", "[1-3]|in"), 0..4),
        labels in prop::collection::btree_map("[a-c]|x\\.io/a|in", "[1-3]|in|", 0..5),
        space in " {0,2}",
    ) {
        let (mut texts, mut wanted) = (Vec::new(), true);
        for (key, form, one, other) in &terms {
            let value = labels.get(key);
            let among = value == Some(one) || value == Some(other);
            let order = value.and_then(|value| value.parse::<u8>().ok()).map(|n| n.cmp(&one.parse().unwrap()));
            let (text, holds) = [
                (format!("{key}_=_{one}"), value == Some(one)),
                (format!("{key}==_{one}"), value == Some(one)),
                (format!("{key}_!={one}"), value != Some(one)),
                (format!("{key} in_(_{one}_,{other})"), among),
                (format!("{key} notin_({one},_{other}_)"), !among),
                (format!("_{key}_"), value.is_some()),
                (format!("!_{key}"), value.is_none()),
                (format!("{key}_>{one}"), order.is_some_and(|order| order.is_gt())),
                (format!("{key}=_"), value.is_some_and(String::is_empty)),
            ][*form].clone();
            texts.push(text.replace('_', &space));
            wanted &= holds;
        }
        let selector: Selector = texts.join(",").parse().unwrap();
        prop_assert_eq!(selector.matches(|key| labels.get(key)), wanted);
        prop_assert_eq!(selector.to_string().parse::<Selector>().unwrap(), selector);
    }
}

#[test]
fn a_bad_selector_names_the_place() {
    for (text, column) in [("a in b", 6), ("a=b,", 5), ("a b", 3), ("-a", 1), ("a=b c", 5), ("a>x", 3), ("!a=b", 3)] {
        let error = text.parse::<Selector>().unwrap_err().to_string();
        assert!(error.contains(&format!("character {column}:")), "{text}: {error}");
    }
}

#[test]
fn a_field_selector_takes_an_absent_field_for_empty() {
    let object = widget("a/b", 1, json!({"spec": {"node": "x,y", "size": 3}}));
    for (text, wanted) in [
        ("metadata.name=b,spec.size==3", true),
        ("spec.node=x\\,y", true),
        ("spec.node!=x\\,y", false),
        ("status.phase=", true),
        ("status.phase!=Failed", true),
        ("status.phase=Failed", false),
    ] {
        let selector: FieldSelector = text.parse().unwrap();
        assert_eq!(selector.matches(&object), wanted, "{text}");
        assert_eq!(selector.to_string().parse(), Ok(selector));
    }
    assert!("spec.node".parse::<FieldSelector>().is_err());
}

#[test]
fn durations_are_read_as_go_reads_them() {
    for (text, millis) in [("0", 0), ("90s", 90_000), ("1h30m", 5_400_000), ("1.5s", 1_500), (".5m", 30_000)] {
        assert_eq!(duration::parse(text).unwrap().as_millis(), millis, "{text}");
    }
    for text in ["", "30", "1d", "-1s", "s", "1.2.3s", "1 s"] {
        assert!(duration::parse(text).is_err(), "{text}");
    }
    assert_eq!(duration::parse(&format!("{}h", "9".repeat(60))).unwrap().as_nanos(), u64::MAX.into());
}

#[test]
fn a_member_of_a_long_object_is_found_however_its_name_is_spelled() {
    for (spelling, found) in [("wanted", Some("1")), (r"w\u0061nted", Some("1")), ("other", None)] {
        let spec = format!(r#"{{"filling":"{}","{spelling}":1}}"#, "x".repeat(2000));
        let text = format!(r#"{{"apiVersion":"v1","kind":"K","metadata":{{"name":"n"}},"spec":{spec}}}"#);
        assert_eq!(Object::parse(text).unwrap().field(&Path::parse("/spec/wanted").unwrap()), found);
    }
}

#[test]
fn numbers_compare_by_value() {
    assert!(json::equal("[1,2.50,1e2]", "[1.0,2.5,100]"));
    assert!(!json::equal("9007199254740993", "9007199254740992"));
}

#[test]
fn a_secret_is_redacted_and_nothing_else_is() {
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": "hush", "note": "kept"});
    let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "hush"}, "stringData": {"b": "hush"},
        "metadata": {"name": "s", "annotations": annotations}});
    let redacted = Object::parse(secret.to_string()).unwrap().redacted().into_owned();
    assert!(!redacted.contains("hush"));
    assert_eq!(Object::parse(redacted).unwrap().annotation("note").unwrap(), "kept");
    secret["kind"] = json!("ConfigMap");
    assert_eq!(Object::parse(secret.to_string()).unwrap().redacted(), secret.to_string());
}
