//! Input that must be refused, and the bounds on either side.

use super::*;

#[test]
fn a_refusal_names_the_file_the_line_and_the_cause() {
    let cases: &[(&[u8], &str)] = &[
        (b"{}\n{\"a\":{\"b\":1,\n\"\\u0062\":2}}", "in:3: duplicate key \"b\""),
        (b"{}\n---\na: 1\nb: 2\na: 3", "in:5: duplicate key \"a\""),
        (b"a:\n\tb: 1", "in:2: a tab is used for indentation"),
        (b"a:\n  b: 1\n\tc: 2", "in:3: a tab is used for indentation"),
        (b"\ta: 1\n\tb: 2", "in:2: a tab is used for indentation"),
        (b"a: 'x'\n\tb: 2", "in:2: a tab is used for indentation"),
        (b"a: |\n\tb", "in:2: a tab is used for indentation"),
        (b"{}\n{\"a\":\"caf\xe9\"}", "in:2: invalid UTF-8"),
        (b"a: 1\nb: caf\xe9\n", "in:2: invalid UTF-8"),
        (b"{\0\"\0a\0", "in:1: invalid UTF-8"),
        (b"NAME    READY   STATUS\nweb-0   1/1     Running\n", "in:1: this is a table"),
        (b"web-0   1/1     Running\n", "in:1: expected an object, a List or a watch event, found the text \"web-0"),
        (b"apiVersion: meta.k8s.io/v1\nkind: Table\nrows: []", "in:1: this is a table"),
        (br#"{"type":"ADDED","object":{"kind":"Table","apiVersion":"meta.k8s.io/v1"}}"#, "in:1: this is a table"),
        (b"{}\n{\"a\": tru}\n{}", "in:2: invalid JSON: expected true, found '}'"),
        (b"{\"a\": 1,}\n{\"a\": 1}\n", "in:1: invalid JSON: expected a key in double quotes"),
        (b"{\"a\": \"b\n{\"a\": 1}\n", "in:1: invalid JSON: expected the rest of a string"),
        (b"{}\nError from server\n", "in:2: invalid JSON: expected '{'"),
        (b"{a: 1,\n b: [}\n", "in:2: invalid YAML"),
        (b"a: {{ .Values.a }}", "in:1: a key is a list or a mapping"),
        (b"[{},\n7]", "in:2: expected an object, a List or a watch event, found 7"),
        (b"type: ADDED\nobject: []", "in:1: the watch event's \"object\" must be an object, found a list"),
        (b"type: ADDED\ntime: 2026-03-01 12:00", "in:1: the watch event's \"time\" must be an RFC 3339 time"),
        (b"type: ADDED\ntime: 1969-03-01T12:00:00Z", "in:1: the watch event's \"time\" must be an RFC 3339 time"),
        (include_bytes!("../../../../tests/ui/config/alias-bomb.yaml"), "in:7: aliases expand to too much"),
    ];
    for (input, expected) in cases {
        let error = refusal(read(*input));
        assert!(error.to_string().starts_with(expected) && !error.is_cut_short(), "{error} is not {expected}");
    }
}

#[test]
fn an_object_may_nest_256_levels_wherever_it_stands() {
    let forms: [fn(&str) -> String; 6] = [
        |nest| format!(r#"{{"a":{nest}}}"#),
        |nest| format!(r#"{{"items":{nest}}}"#),
        |nest| format!(r#"{{"type":"ADDED","object":{{"a":{nest}}}}}"#),
        |nest| format!(r#"{{"kind":"PodList","items":[{{"a":{nest}}}]}}"#),
        |nest| format!("items: {nest}"),
        |nest| format!("kind: List\nitems:\n- a:\n  {}1", "- ".repeat(nest.len() / 2)),
    ];
    let nest = |depth: usize| "[".repeat(depth - 1) + &"]".repeat(depth - 1);
    for form in forms {
        assert_eq!(objects(read(form(&nest(256)))).len(), 1);
        for depth in [257, 100_000] {
            assert!(matches!(refusal(read(form(&nest(depth)))).cause, Cause::TooDeep), "{}", form("[]"));
        }
    }
}

#[test]
fn an_object_may_have_16_mib_and_no_more() {
    let event = |bytes: usize| format!(r#"{{"type":"ADDED","object":{{"a":"{}"}}}}"#, "x".repeat(bytes - 8));
    assert_eq!(objects(read(event(16 << 20)))[0].len(), 16 << 20);
    assert_eq!(refusal(read(event((16 << 20) + 1))).to_string(), "in:1: the object is larger than 16 MiB");
}

#[test]
fn an_endless_value_is_refused() {
    for start in ["{\"a\":\"", "a: |\n "] {
        assert!(matches!(refusal(reader(start.as_bytes().chain(io::repeat(b'x')))).cause, Cause::TooLarge));
    }
}

#[test]
fn json_that_ends_at_any_byte_of_a_value_is_cut_short() {
    let value = r#"{"a": [true, -1.5e3, "é\u00e9\n"], "b": null}"#.as_bytes();
    for end in 1..value.len() {
        let mut reader = read([b"{}\n", &value[..end]].concat());
        assert!(reader.next().unwrap().is_ok());
        let error = reader.next().unwrap().unwrap_err();
        assert!(error.is_cut_short() && error.at.line == 2, "{end}: {error}");
        assert!(refusal(read(&value[..end])).is_cut_short(), "{end}");
    }
    assert!(refusal(read("{}\n{\"a\":\"b\n")).is_cut_short());
}

#[test]
fn gzip_that_ends_early_gives_what_it_holds_and_is_cut_short() {
    let lines: Vec<_> = (0..50).map(|number| format!("{{\"n\":{number}}}")).collect();
    let zipped = gzip(lines.join("\n").as_bytes());
    for end in 1..zipped.len() {
        let mut items: Vec<_> = read(&zipped[..end]).collect();
        assert!(items.pop().unwrap().unwrap_err().is_cut_short(), "{end}");
        let found: Vec<_> = items.into_iter().map(|item| item.unwrap().object.unwrap()).collect();
        assert!(lines.starts_with(&found));
        let only_trailer_is_cut = end >= zipped.len() - 8;
        assert!(found.len() == lines.len() || !only_trailer_is_cut, "{end}");
    }
}
