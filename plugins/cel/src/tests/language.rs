use kube_rewire_sdk::testing::{Host, TestEvent};

use super::support::{app, assert_true, filter};

/// An end-to-end test holds the API server to the same lines.
const ANSWERS: &str = include_str!("../../kubernetes.cel");

#[test]
fn macros_and_libraries_answer_as_those_of_kubernetes_do() {
    let lines = ANSWERS.lines().filter(|line| !line.is_empty() && !line.starts_with("//"));
    let is_right = |line: &&str| {
        let answer = filter(line, &TestEvent::create(app(1)));
        if line.ends_with("// fails") { answer.is_err() } else { answer.is_ok_and(|answer| answer) }
    };
    assert_eq!(lines.filter(|line| !is_right(line)).collect::<Vec<_>>(), [""; 0]);
}

/// The API server of the tests refuses these in a rule, as too new or too costly.
#[test]
fn lists_are_sorted_and_reshaped() {
    assert_true(
        &Host::new(),
        &[
            "!['b', 'a'].isSorted() && ['a', 'c', 'b'].max() == 'c' && ['a'].indexOf('b') == -1",
            "['ccc', 'a', 'bb'].sortBy(s, s.size()) == ['a', 'bb', 'ccc'] && [3, 1, 2].sort() == [1, 2, 3]",
            "[[2, 1], [0]].sortBy(l, l.sortBy(x, -x)[0]) == [[0], [2, 1]]",
            "[[1], [2, 2]].flatten().distinct().reverse() == [2, 1] && lists.range(3).slice(1, 3) == [1, 2]",
        ],
    );
}

#[test]
fn a_bound_name_holds_within_its_body_and_hides_an_outer_one() {
    assert_true(
        &Host::new(),
        &[
            "cel.bind(n, object.spec.replicas + 1, n * n) == 4",
            "cel.bind(a, 1, cel.bind(b, a + 1, cel.bind(a, a + b, [a, b])) + [a]) == [3, 2, 1]",
            "cel.bind(a, cel.bind(b, 2, b * b), cel.bind(b, 3, a + b)) == 7",
            "cel.bind(x, 10, [1, 2].map(x, x + 1) + [1, 2].map(y, cel.bind(z, x + y, z))) == [2, 3, 11, 12]",
            "[1].all(x, cel.bind(outer, x, [2].all(x, outer == 1 && x == 2)))",
            "cel.bind(object, {'kind': 'Other'}, object.kind) == 'Other' && cel.bind(event, {'a': 1}, event.a) == 1",
            "[{'get': 1}].all(cache, cache.get == 1) && ['a'].all(sets, sets.contains('a'))",
        ],
    );
}

#[test]
fn a_bound_value_fails_only_where_it_is_used() {
    assert_true(&Host::new(), &["cel.bind(old, oldObject.spec, oldObject == null || old.replicas > 1)"]);
    let error = filter("cel.bind(old, oldObject.spec, old.replicas > 1)", &TestEvent::create(app(1))).unwrap_err();
    assert!(error.to_string().contains("oldObject.spec is absent"), "{error}");
}

#[test]
fn selects_takes_each_form_of_selector() {
    assert_true(
        &Host::new(),
        &[
            "selects({'matchLabels': {'example.com/tier': 'web'}}, object.metadata.labels)",
            "selects({'example.com/tier': 'web'}, object.metadata.labels) && !selects({'a': 'b'}, {'a': 'c'})",
            "selects({'matchExpressions': [{'key': 'a', 'operator': 'NotIn', 'values': ['b']}]}, {'a': 'c'})",
            "selects('a in (b,c),!d', {'a': 'c'})",
        ],
    );
}

#[test]
fn an_absent_selector_matches_nothing_and_absent_labels_are_empty() {
    assert_true(
        &Host::new(),
        &[
            "!selects(null, {}) && !selects(object.spec.nothing, {}) && !selects(object.status.a.selector, {})",
            "!selects(object.spec.?selector, {}) && object.spec.needs.all(n, !selects(n.target['selector'], {}))",
            "selects({}, null) && selects({'matchLabels': {}}, oldObject.metadata.labels)",
            "selects('!a', object.spec.labels) && !selects({'a': ''}, object.spec.labels)",
        ],
    );
    for expression in ["selects(object.spec.needs, {})", "selects({}, object.kind)"] {
        assert!(filter(expression, &TestEvent::create(app(1))).unwrap_err().to_string().contains("a map"));
    }
}
