use super::*;

const LIMITS: Limits = Limits { bytes: 1 << 20, depth: 8 };

/// The first document as JSON, or the line and the cause of its error.
fn load(yaml: &str) -> String {
    match Loader::new(yaml.chars(), LIMITS).document() {
        Ok(root) => serde_json::to_string(&root).unwrap(),
        Err(error) => format!("{}: {}", error.at.line, error.cause),
    }
}

#[test]
fn only_true_and_false_are_booleans_and_timestamps_are_text() {
    assert_eq!(
        load("[true, False, no, on, y, ~, 'true', 2026-03-01T12:00:00Z, 2026-03-01, 1:30]"),
        r#"[true,false,"no","on","y",null,"true","2026-03-01T12:00:00Z","2026-03-01","1:30"]"#
    );
}

#[test]
fn numbers_are_read_as_far_as_json_can_hold_them() {
    assert_eq!(
        load("[0, -7, +3, 0644, 0o17, 0x1f, 1.5, 1e3, 18446744073709551615, .inf, nan, 12e4567, 0x+1, 1.2.3]"),
        r#"[0,-7,3,420,15,31,1.5,1000.0,18446744073709551615,".inf","nan","12e4567","0x+1","1.2.3"]"#
    );
}

#[test]
fn standard_tags_are_followed_and_others_refused() {
    assert_eq!(load("[!!str 1, !!int '2', !!binary aGk=, ! 3]"), r#"["1",2,"aGk=","3"]"#);
    assert!(load("selector: !legacy").contains("unknown YAML tag \"!legacy\""));
}

#[test]
fn own_keys_beat_merged_ones_and_earlier_sources_beat_later_ones() {
    assert_eq!(
        load("- &a {p: 1, q: 1}\n- &b {q: 2, r: 2}\n- {z: 0, <<: [*a, *b], p: 3, '<<': 4}"),
        r#"[{"p":1,"q":1},{"q":2,"r":2},{"z":0,"q":1,"r":2,"p":3,"<<":4}]"#
    );
    assert!(load("a: 1\n<<: 2").starts_with("2: the merge key"));
}

#[test]
fn an_alias_cannot_name_what_encloses_it() {
    assert_eq!(load("a: &a\n  b: *a"), "2: an alias stands inside the anchor that it names");
}

#[test]
fn aliases_count_towards_the_depth() {
    assert!(load("- &a [[[[1]]]]\n- [[[*a]]]").starts_with("[["));
    assert_eq!(load("- &a [[[[1]]]]\n- [[[[*a]]]]"), "2: the nesting is too deep");
}

#[test]
fn split_items_cannot_multiply_an_anchor_without_bound() {
    let yaml = format!("- &a {}\n{}", "x".repeat(20_000), "- *a\n".repeat(5000));
    let error = Loader::new(yaml.chars(), LIMITS).splitting_items(&mut drop).document().unwrap_err();
    assert!(matches!(error.cause, Cause::AliasBomb), "{error:?}");
}

#[test]
fn split_items_cannot_pile_up_anchors_without_bound() {
    let yaml = format!("- &a {}\n", "x".repeat(100_000)).repeat(11);
    let error = Loader::new(yaml.chars(), LIMITS).splitting_items(&mut drop).document().unwrap_err();
    assert!(matches!(error.cause, Cause::Anchors), "{error:?}");
}
