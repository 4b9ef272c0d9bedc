//! What must hold for any input to each parser. `cargo xtask fuzz` runs these, and the tests run them on `corpus/`.

use kube_rewire_core::cache::Query;
use kube_rewire_core::object::{self, FieldSelector, Object, Path, Resource, Selector, json};
use kube_rewire_core::reads::protocol::{Objects, Reply, Route, reveals_secret_data};
use kube_rewire_core::reads::{Read, Target as ReadTarget};
use kube_rewire_input as input;
use serde_json::Value;

/// Panics if the parser is wrong about the input.
pub type Target = fn(&[u8]);

/// Each with its name, which is also that of its folder in `corpus/`.
pub const TARGETS: [(&str, Target); 6] = [
    ("json", scan),
    ("path", path),
    ("selector", selector),
    ("duration", duration),
    ("input", input),
    ("reads", reads),
];

const DOCUMENT: &str = r#"{"apiVersion":"v1","kind":"K","metadata":{"name":"n","labels":{"a":"1","a/b":"x","~":""}},
    "spec": {"": [0, {"a": "b"}, ["c", null]], "0": 1.5, "é": {"01": true}}, "status": []}"#;

/// On any text the scan ends, and on well-formed JSON it agrees with serde_json.
fn scan(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let start = json::skip_space(&text, 0);
    let (end, members) = (json::value_end(&text, start), json::members(&text[start..]));
    let whole = Resource::new("v1", "K");
    let admitted =
        [false, true].map(|metadata_only| Object::admit(&text, &Resource { metadata_only, ..whole.clone() }));
    for (object, _) in admitted.iter().flatten() {
        _ = (object.labels().count(), object.annotation("a"), object.redacted(), object.uid());
        admitted.iter().flatten().for_each(|(other, _)| drop(object::changed_paths(object, other, 8)));
    }

    let Ok(value) = serde_json::from_str::<Value>(&text) else { return };
    assert_eq!(end, Some(text.trim_end().len()));
    if let Value::Object(map) = &value {
        let decoded = members.iter().map(|(name, value)| (name.to_string(), serde_json::from_str(value).unwrap()));
        assert_eq!(&decoded.collect::<serde_json::Map<_, _>>(), map);
    }
    for (object, _) in admitted.iter().flatten() {
        let kept: Value = serde_json::from_str(object.text()).expect("what is cached is JSON");
        assert_eq!(kept["kind"].as_str().unwrap_or_default(), object.kind());
        assert_eq!(kept["apiVersion"].as_str().unwrap_or_default(), object.api_version());
    }
}

/// A path reads what a JSON pointer does, and dropping it leaves JSON.
fn path(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let Ok(path) = Path::parse(&*text) else { return };
    let (object, value) = (Object::parse(DOCUMENT).unwrap(), serde_json::from_str::<Value>(DOCUMENT).unwrap());
    object.strings(&path, |string| assert!(DOCUMENT.contains(&*string)));
    assert!(path.covers(&path));
    if Path::parse_exact(&*text).is_ok() {
        let read = object.field(&path).map(|field| serde_json::from_str::<Value>(field).unwrap());
        assert_eq!(read.as_ref(), value.pointer(&text));
    }
    if let Ok((kept, _)) = Object::admit(DOCUMENT, &Resource { drop: [path].into(), ..Resource::new("v1", "K") }) {
        serde_json::from_str::<Value>(kept.text()).expect("what is cached is JSON");
    }
}

/// What is sent to the server means what was written.
fn selector(data: &[u8]) {
    let (text, object) = (String::from_utf8_lossy(data), Object::parse(DOCUMENT).unwrap());
    if let Ok(labels) = text.parse::<Selector>() {
        assert_eq!(labels.to_string().parse::<Selector>().ok().as_ref(), Some(&labels));
        labels.matches(|key| object.label(key));
    }
    if let Ok(fields) = text.parse::<FieldSelector>() {
        assert_eq!(fields.to_string().parse::<FieldSelector>().as_ref(), Ok(&fields));
        fields.matches(&object);
    }
}

/// A duration's parts add up.
fn duration(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let Ok(duration) = object::duration::parse(&text) else { return };
    assert_eq!(object::duration::parse(&format!("{}ns", duration.as_nanos())), Ok(duration));
    if text.trim_start_matches('+') != "0" {
        let longer = object::duration::parse(&format!("{text}1ns")).unwrap();
        assert_eq!(longer.as_nanos(), (duration.as_nanos() + 1).min(u64::MAX.into()));
    }
}

/// Every object that is read is one well-formed JSON object, which the scan can be trusted with.
fn input(data: &[u8]) {
    for item in input::Reader::of_stream("input".into(), std::io::Cursor::new(data.to_vec())).take(1000) {
        let Ok(input::Item { object: Some(text), .. }) = item else { continue };
        serde_json::from_str::<serde::de::IgnoredAny>(&text).expect("an object is JSON");
        assert!(text.starts_with('{'));
        assert_eq!(json::value_end(&text, 0), Some(text.len()));
        _ = Object::parse(text);
    }
}

/// Takes the text as a reconciler's reply, and as the URL of a read. What a read selects is what the object has there,
/// and a read that is allowed without `includeSecretData` shows nothing of a Secret's data.
fn reads(data: &[u8]) {
    if let Ok(reply) = Reply::parse(data) {
        assert!(reply.error.is_none() || reply.requeue_after.is_none());
        assert!(reply.error.is_some() || !reply.is_terminal);
    }
    let text = String::from_utf8_lossy(data);
    let (path, query) = text.split_once('?').unwrap_or((&text, ""));
    let segments = Vec::from_iter(path.split('/').filter(|segment| !segment.is_empty()));
    let parameters = Vec::from_iter(query.split('&').filter_map(|parameter| parameter.split_once('=')));
    let Ok(Route::Objects(Objects { target, select, .. })) = Route::parse(&segments, &parameters) else { return };

    let selected: Value = serde_json::from_str(&object::select(DOCUMENT, &select)).expect("a selection is JSON");
    let whole: Value = serde_json::from_str(DOCUMENT).unwrap();
    for (path, value) in select.iter().filter_map(|path| Some((path, whole.pointer(path.as_str())?))) {
        assert_eq!(selected.pointer(path.as_str()), Some(value));
    }

    let read = Read { paths: (!select.is_empty()).then_some(select), ..Read::new("v1", "Secret", target) };
    if !reveals_secret_data(&read) {
        let [one, other] = ["a", "b"].map(|value| {
            let data = format!(r#""data":{{"a":"{value}"}},"stringData":{{"a":"{value}"}}"#);
            let secret = format!(r#"{{"apiVersion":"v1","kind":"Secret","metadata":{{"name":"n"}},{data}}}"#);
            let is_listed = |query: &Query| query.matches(&Object::parse(secret.clone()).unwrap());
            let is_found = if let ReadTarget::List(query) = &read.target { is_listed(query) } else { true };
            (is_found, object::select(&secret, read.paths.as_deref().unwrap_or_default()))
        });
        assert_eq!(one, other);
    }
}
