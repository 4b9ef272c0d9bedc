use kube_rewire_sdk::testing::{Host, TestEvent};

use super::support::{app, assert_true, filter, refusal};

#[test]
fn a_bad_expression_is_refused_with_its_position() {
    for (expression, start) in [
        ("object.spec.replicas > > 1", "at 1:24: "),
        ("true &&\n  (1 <", "at 2:7: "),
        ("", "at 1:1: "),
        ("'objet' == object.objet ||\n objet.spec", "at 2:2: no variable is named objet"),
        ("[1].all(x, x > 0) && y", "at 1:22: no variable is named y"),
        ("object.type == event.type", "at 1:22: event has no type"),
        ("lenght(object.spec) > 1", "at 1:1: no function is named lenght"),
        ("object.kind.startWith('A')", "at 1:13: no method is named startWith"),
        ("object.sise() > 1", "at 1:8: no method is named sise"),
    ] {
        let refusal = refusal(expression);
        assert!(refusal.starts_with(&format!("setting expression: {start}")), "{expression}: {refusal}");
    }
}

#[test]
fn an_expression_that_is_too_deep_or_too_long_is_refused() {
    let sum = |terms: usize| format!("1{}", " + 1".repeat(terms));
    for expression in [format!("{}1{}", "[".repeat(500), "]".repeat(500)), sum(200), sum(5000)] {
        assert!(refusal(&expression).contains("exceed"), "{}", refusal(&expression));
    }
    // Alternatives are not a chain: the parser balances them.
    let alternatives = format!("{} true", "false || ".repeat(500));
    assert!(filter(&alternatives, &TestEvent::create(app(1))).unwrap());
}

/// Each expression has a `^` ahead of its fault, which the message must give as the place.
fn assert_refused(cases: &[(&str, &str)]) {
    for (marked, words) in cases {
        let (before, _) = marked.split_once('^').unwrap();
        let line = before.split('\n').count();
        let column = before.rsplit('\n').next().unwrap().chars().count() + 1;
        let refusal = refusal(&marked.replace('^', ""));
        let start = format!("setting expression: at {line}:{column}: ");
        assert!(refusal.starts_with(&start) && refusal.contains(words), "{marked}: {refusal}");
    }
}

#[test]
fn a_malformed_literal_is_refused_at_its_place() {
    assert_refused(&[
        ("duration('1h') > duration(^'1 day')", "duration"),
        ("'é' == 'ü' || // a comment's quote\n event.now > timestamp(^'today')", "timestamp"),
        ("quantity(^'1GB').sign() > 0", "\"1GB\" is not a quantity"),
        ("semver(^'1.2') == semver('1.2', true)", "is not a version"),
        ("url(^'a/b').getHost() == ''", "is not an absolute URL"),
        ("cidr('10.0.0.0/8').containsIP(ip(^'10.0.0'))", "10.0.0"),
        ("object.kind.matches(^'(')", "bad regex"),
        ("matches(object.kind, ^'[')", "bad regex"),
        ("object.kind.findAll(^'(', 1) == []", "bad regex"),
        ("selects(^{'matchExpressions': [{'key': 'a', 'operator': 'Is'}]}, {})", "matchExpressions/0/operator"),
        ("selects(^{'a': 'b c'}, {})", "no label can have"),
        ("selects(^1, {})", "expected a map"),
    ]);
}

#[test]
fn a_malformed_read_is_refused_at_its_place() {
    assert_refused(&[
        ("cache.get(^'a/b/c', 'Pod', '', 'x')", "is not an apiVersion"),
        ("cache.get('v1', ^'', '', 'x')", "is not a kind"),
        ("cache.get('v1', 'Pod', '', ^1)", "the name of a read must be a string"),
        ("cache.find('v1', 'Pod', '', ^'a=b')", "must be a map"),
        ("cache.find('v1', 'Pod', '', {^'label': object.kind})", "has no option label"),
        ("cache.find('v1', 'Pod', '', {'labels': ^'a in b'})", "selector"),
        ("cache.find('v1', 'Pod', '', {'fields': {^'spec.nodeName': object.kind}})", "is not a path"),
        ("cache.find('v1', 'Pod', '', {'fields': {'/spec/replicas': ^1}})", "must be a string"),
        ("cache.find('v1', 'Pod', '', {'fields': ^['/spec']})", "fields must be a map"),
        ("cache.^list('v1', 'Pod', '')", "no function is named cache.list"),
        ("size(^cache)", "only the functions get and find"),
        (
            "true &&\n cache.^get('v1', 'Pod', '', 'x') != null",
            "add {apiVersion: v1, kind: Pod} to the watch's `reads`",
        ),
    ]);
}

#[test]
fn a_wrong_number_of_arguments_is_refused_at_its_place() {
    assert_refused(&[
        ("cache.^get('v1', 'Pod', 'x')", "cache.get takes 4 arguments, and has 3"),
        ("cache.^find('v1', 'Pod')", "cache.find takes 3 or 4 arguments, and has 2"),
        ("!^selects({})", "selects takes 2 arguments, and has 1"),
        ("^quantity('1', '2')", "quantity takes 1 argument, and has 2"),
        ("'a'.^startsWith()", "startsWith takes 1 argument, and has 0"),
        ("cel.^bind(x, 1)", "cel.bind takes 3 arguments, and has 2"),
        ("[1].^map(x)", "map takes 2 or 3 arguments, and has 1"),
        ("[1].^transformList(i, x)", "transformList takes 3 or 4 arguments, and has 2"),
    ]);
}

#[test]
fn a_macro_needs_simple_names_that_end_with_it() {
    assert_refused(&[
        ("cel.bind(^'x', 1, true)", "simple name"),
        ("[1].all(x, ^x, true)", "both variables are named x"),
        ("cel.bind(x, ^x, true)", "no variable is named x"),
        ("cel.bind(x, true, x) && ^x", "no variable is named x"),
    ]);
}

#[test]
fn a_request_that_is_written_out_is_checked_wherever_it_is() {
    assert_refused(&[
        ("[{^'namepace': 'b', 'name': 'x'}]", "the member namepace"),
        ("[{^1: 'b', 'name': 'x'}]", "the member 1"),
        ("[{'namespace': ^1, 'name': 'a'}]", "namespace must be a string"),
        ("object.spec.needs.map(n, {'name': n.name, ^'delay': n.delay})", "the member delay"),
        ("event.resync ? [] : ['a'] + [{'name': 'x', 'after': ^'soon'}]", "is not a duration"),
        ("cel.bind(r, {'name': 'x', 'priority': ^1.5}, [[r]].flatten())", "priority must be an integer"),
        ("[{'name': 'x', 'after': ^30}].filter(r, true)", "after must be a duration"),
    ]);
    assert_true(&Host::new(), &["[{'other': 1}].map(m, {'name': m.other}) == [{'name': 1}]"]);
}
