//! Input that must be read.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

const POD_YAML: &str = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: é😀\n";

/// Ways to write [`POD`] twice.
fn two_pods() -> Vec<String> {
    let indented = serde_json::to_string_pretty(&serde_json::from_str::<serde_json::Value>(POD).unwrap()).unwrap();
    let item = POD_YAML.replace('\n', "\n  ");
    let item = item.trim_end();
    let bare = r#"{"metadata":{"name":"é😀"}}"#;
    vec![
        format!("{POD}\n\n{POD}\n"),
        format!("{POD}{POD}"),
        format!("{indented}\n\t{indented}"),
        format!("[{POD},\n{POD}]"),
        format!("# one\n{POD} # two\n---\n{POD}\n...\n"),
        format!("// one\n{POD} // two\n{POD}"),
        format!("{POD}\n\u{feff}{POD}"),
        format!("%YAML 1.2\n---\n{POD_YAML}---\n# nothing\n---\nnull\n--- # last\n{POD_YAML}...\n"),
        format!("{POD}\n---\n  {item}"),
        format!("{{apiVersion: v1, kind: Pod, metadata: {{name: é😀}}}}\n--- {POD}"),
        format!("{{\"apiVersion\": \"v1\", # why\n \"kind\": 'Pod', metadata: {{name: é😀}},}}\n---\n{POD_YAML}"),
        format!("- {item}\n- {POD}\n"),
        format!("apiVersion: v1\nitems:\n- &pod\n  {item}\n- <<: *pod\nkind: List\nmetadata:\n  resourceVersion: ''\n"),
        format!("kind: List\nitems: &all\n- {item}\n- {item}\n"),
        format!("apiVersion: v1\nitems:\n- {bare}\n- {bare}\nkind: PodList\n"),
        format!(r#"{{"items":[{bare},{POD}],"apiVersion":"v1","kind":"PodList","metadata":{{}}}}"#),
        format!(r#"{{"kind":"List","items":[{{"apiVersion":"v1","kind":"PodList","items":[{bare}]}},{POD}]}}"#),
        format!(r#"{{"kind":"PodList","items":null}} {POD} {{"kind":"List"}} [] {{"kind":"List","items":[]}} {POD}"#),
        format!("{{\"type\":\"ADDED\",\"object\":{POD}}}\n---\nobject:\n  {item}\ntype: ADDED\n"),
    ]
}

#[test]
fn files_as_people_save_them_give_the_same_objects() {
    for text in two_pods() {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let (front, back) = text.as_bytes().split_at(text.len() / 2);
        let members = [gzip(front), gzip(back)].concat();
        for bytes in [text.clone().into(), marked.into(), gzip(&little), little, big, members] {
            assert_eq!(objects(read(bytes.clone())), [POD, POD], "{text}");
            assert_eq!(objects(reader(Trickle(Cursor::new(bytes)))), [POD, POD], "{text}");
        }
    }
}

#[test]
fn input_with_no_value_has_no_items() {
    for text in ["", "\u{feff}", "\n", "# a", "---", "---\n...\n"] {
        assert_eq!(read(text).count(), 0, "{text:?}");
    }
}

#[test]
fn each_item_knows_the_line_where_it_starts() {
    let text = "\n{}\r\n{\"kind\":\"List\",\n\"items\":[\n{\n},\n{}]}\n---\n# a\nkind: List\nitems:\n- a: 1\n\n- b: 1\n---\nc: 1";
    let places: Vec<_> = read(text).map(|item| item.unwrap().at.to_string()).collect();
    assert_eq!(places, ["in:2", "in:5", "in:7", "in:12", "in:14", "in:16"]);
}

#[test]
fn a_watch_event_is_taken_apart() {
    let text = "type: ODD\ntime: 1970-01-01T01:00:01.5+01:00\nobject: {at: 2026-03-01T12:00:00Z}\nitems: [1]\nnote: a";
    let item = read(text).next().unwrap().unwrap();
    assert_eq!((item.kind.as_deref(), item.time), (Some("ODD"), Some(1500)));
    assert_eq!(item.object.unwrap(), r#"{"at":"2026-03-01T12:00:00Z"}"#);
    assert_eq!(serde_json::Value::from(item.extra), json!({"items": [1], "note": "a"}));

    let item = read(r#"{"type":"BOOKMARK","time":null}"#).next().unwrap().unwrap();
    assert_eq!((item.kind.as_deref(), item.time, item.object), (Some("BOOKMARK"), None, None));
}

#[test]
fn json_values_keep_their_spelling() {
    let object = r#"{"z":"\u003c\ud800","a":[1.10,1e999,123456789012345678901234567890]}"#;
    assert_eq!(objects(read(object)), [object]);
}

#[test]
fn objects_that_resemble_events_lists_and_tables_stay_whole() {
    for object in [
        r#"{"type":"Opaque","apiVersion":"v1","kind":"Secret"}"#,
        r#"{"items":["a",{"b":[1]}],"kind":"AllowList","metadata":{"name":"a"}}"#,
        r#"{"kind":"AllowList","spec":{"items":[1]}}"#,
        r#"{"kind":"Basket","items":[{}]}"#,
        r#"{"apiVersion":"example.com/v1","kind":"Table"}"#,
    ] {
        for text in [object.to_owned(), format!("--- !!map {object}"), format!("[{object}]")] {
            let item = read(text).next().unwrap().unwrap();
            assert_eq!((item.kind, item.object.as_deref()), (None, Some(object)));
        }
    }
}

#[test]
fn an_item_comes_without_waiting_for_what_follows() {
    struct Silence;
    impl Read for Silence {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic!("a live stream would block here")
        }
    }
    for text in [POD.to_owned(), format!("{POD_YAML}---\n")] {
        let item = reader(Cursor::new(text).chain(Silence)).next().unwrap().unwrap();
        assert_eq!(item.object.unwrap(), POD);
    }
}

#[test]
fn a_list_may_be_larger_than_any_object() {
    let item = format!(r#"{{"data":"{}"}}"#, "x".repeat(1 << 20));
    let json = format!(r#"{{"items":[{}],"kind":"BlobList"}}"#, [&*item; 17].join(","));
    let yaml = format!("items:\n{}kind: BlobList", format!("- data: |-\n    {}\n", "x".repeat(1 << 20)).repeat(17));
    let expected = item.replacen('{', r#"{"kind":"Blob","#, 1);
    for text in [json, yaml] {
        assert_eq!(objects(read(text)).iter().filter(|object| **object == expected).count(), 17);
    }
}

fn any_json() -> impl Strategy<Value = serde_json::Value> {
    let leaf = prop_oneof![
        Just(json!(null)),
        any::<bool>().prop_map(Into::into),
        any::<i64>().prop_map(Into::into),
        any::<i16>().prop_map(|number| json!(f64::from(number) / 8.0)),
        "(?s).{0,40}".prop_map(Into::into),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Into::into),
            prop::collection::vec(("(?s).{0,3}", inner), 0..4).prop_map(serde_json::Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn indented_json_comes_out_as_serde_json_would_write_it(value in any_json()) {
        let object = json!({"items": value});
        prop_assert_eq!(objects(read(format!("{object:#}"))), [object.to_string()]);
    }

    #[test]
    fn damaged_json_is_refused_exactly_when_serde_json_refuses_it(
        value in any_json(),
        place in any::<prop::sample::Index>(),
        damage in r#"[\[\]{}",:\\0-9eEu.+ \n-]?"#,
    ) {
        let mut text: Vec<String> = json!([value]).to_string().chars().map(String::from).collect();
        *place.get_mut(&mut text) = damage;
        let text = text.concat();
        let mut rest = super::super::text::Text::whole(&text, 1);
        let outcome = super::super::json::Value::read(&mut rest);
        prop_assume!(!matches!(&outcome, Err(fault) if matches!(fault.cause, Cause::DuplicateKey(_))));
        let is_accepted = outcome.is_ok() && rest.ready().trim_ascii().is_empty();
        prop_assert_eq!(is_accepted, serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok(), "{}", text);
    }
}
