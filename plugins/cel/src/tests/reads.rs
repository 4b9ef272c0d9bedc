use kube_rewire_sdk::CacheErrorKind;
use kube_rewire_sdk::testing::{Host, TestEvent, Value, json};

use super::support::{app, assert_true};
use crate::Cel;
use crate::program::Program;

const PODS: &str = "cache.find('v1', 'Pod', '')";
const ONE: &str = "cache.get('v1', 'Pod', 'a', 'one')";
const NONE: &str = "cache.get('v1', 'Pod', 'a', 'none')";

fn pod(namespace: &str, name: &str, tier: &str, spec: Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": name, "labels": {"example.com/tier": tier, "*": "star"}});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

fn host() -> Host {
    (Host::new().grant("v1", "Pod").grant("v1", "Node"))
        .object(pod("a", "one", "web", json!({"nodeName": "n", "volumes": [{"secret": "tls"}], "nothing": null})))
        .object(pod("a", "two", "db", json!({"selector": {"example.com/tier": "web"}})))
        .object(pod("b", "three", "web", json!({"nodeName": "n", "volumes": [{"secret": "db"}, {"secret": "tls"}]})))
        .object(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}, "spec": {"zone": "east"}}))
}

fn spelled(expression: &str) -> String {
    expression.replace("PODS", PODS).replace("NONE", NONE).replace("ONE", ONE)
}

fn assert_all(expressions: &[&str]) {
    expressions.iter().for_each(|expression| assert_true(&host(), &[&spelled(expression)]));
}

fn failure(host: &Host, expression: &str) -> String {
    let predicate = host.predicate::<Cel>(json!({"expression": spelled(expression)})).unwrap();
    predicate.filter(&TestEvent::create(app(1))).unwrap_err().to_string()
}

#[test]
fn get_gives_the_object_or_null() {
    assert_all(&[
        "ONE.spec.nodeName == 'n' && ONE != null && NONE == null && null == NONE",
        "cache.get('v1', 'Node', '', ONE.spec.nodeName).spec.zone == 'east'",
        "cache.get('v1', 'Node', null, 'n') != null && cache.get('v1', 'Pod', 'a', '') == null",
        "cache.get('v' + '1', ONE.kind, object.metadata.namespace, 'two').metadata.name == 'two'",
    ]);
}

#[test]
fn find_narrows_by_namespace_labels_and_fields() {
    for (arguments, names) in [
        ("''", &["a/one", "a/two", "b/three"][..]),
        ("'a', {}", &["a/one", "a/two"]),
        ("'', {'labels': 'example.com/tier in (web)'}", &["a/one", "b/three"]),
        ("'', {'labels': {'matchLabels': {'example.com/tier': 'db'}}}", &["a/two"]),
        ("'a', {'labels': {'example.com/tier': object.metadata.labels['example.com/tier']}}", &["a/one"]),
        ("'b', {'labels': {}}", &["b/three"]),
        ("'', {'labels': null}", &[]),
        ("'', {'labels': {'example.com/tier': 'web' + ',example.com/tier'}}", &[]),
        ("'', {'fields': {'/spec/volumes/*/secret': 'tls'}}", &["a/one", "b/three"]),
        ("'', {'fields': {'/spec/volumes/*/secret': 'db', '/spec/nodeName': 'n'}, 'labels': '!a'}", &["b/three"]),
    ] {
        let expression = format!(
            "cache.find('v1', 'Pod', {arguments}).map(p, {{'namespace': p.metadata.namespace, 'name': p.metadata.name}})"
        );
        let mapper = host().mapper::<Cel>(json!({"expression": expression})).unwrap();
        assert_eq!(mapper.keys(&TestEvent::create(app(1))).unwrap(), names, "{arguments}");
    }
}

#[test]
fn a_path_from_a_cached_object_follows_the_rules_of_one_from_the_object() {
    assert_all(&[
        "!has(ONE.status.a.b) && !has(ONE.spec.nothing) && !has(NONE.spec) && has(ONE.spec)",
        "NONE.?spec.nodeName.orValue('-') == '-' && ONE.status.?phase.orValue('-') == '-'",
        "ONE.spec.volumes[0].secret == 'tls' && !has(ONE.spec.volumes[1].a.b) && ONE.metadata.labels['*'] == 'star'",
        "ONE.metadata.__namespace__ == 'a' && ONE.metadata.labels['example.com/tier'] == 'web'",
        "PODS.filter(p, selects(p.spec.selector, object.metadata.labels)).map(p, p.metadata.name) == ['two']",
        "PODS.first().spec.nodeName == optional.of('n') && !PODS[?7].spec.hasValue()",
    ]);
    assert_eq!(
        failure(&host(), "PODS.all(p, p.spec.nodeName == 'n')"),
        "App a/shop: p.spec.nodeName is absent; guard it with has() or .?"
    );
    assert!(failure(&host(), "NONE.spec.nodeName == 'n'").contains("cache.get(…).spec.nodeName is absent"));
}

#[test]
fn only_the_fields_that_are_named_are_fetched_and_the_answer_is_that_of_the_whole() {
    for (expression, paths) in [
        ("ONE.spec.nodeName == 'n'", &["/spec/nodeName"][..]),
        ("PODS.exists(p, p.?spec.?nodeName == optional.of('n') && has(p.kind))", &["/kind", "/spec/nodeName"]),
        (
            "cel.bind(p, ONE, p != null && cel.bind(s, p.spec, !has(s.a) && s.?b.orValue(1) == 1))",
            &["/spec/a", "/spec/b"],
        ),
        ("cel.bind(all, PODS, size(all) == 3 && (all + all)[size(all)].kind == 'Pod')", &["/kind"]),
        (
            "PODS.map(p, p.metadata).filter(m, m.name != 'one').map(m, m.namespace) == ['a', 'b']",
            &["/metadata/name", "/metadata/namespace"],
        ),
        ("PODS.sortBy(p, p.metadata.name).reverse()[0].kind == 'Pod'", &["/kind", "/metadata/name"]),
        ("[1, 2].map(i, PODS).flatten().transformList(i, p, i > 4, p.spec)[0].nodeName == 'n'", &["/spec/nodeName"]),
        ("PODS.last().optMap(p, p.spec).optFlatMap(s, s.?nodeName).orValue('') == 'n'", &["/spec/nodeName"]),
        (
            "cel.bind(p, ONE, (event.resync ? p.status : p.spec).nodeName == 'n')",
            &["/spec/nodeName", "/status/nodeName"],
        ),
        ("ONE.spec.volumes.exists(v, v.secret == 'tls')", &["/spec/volumes"]),
        ("cel.bind(p, ONE, size(p.metadata) == 3 && p.metadata.name == 'one')", &["/metadata"]),
        ("cel.bind(m, ONE.metadata, m['na' + 'me'] == 'one')", &["/metadata"]),
        ("ONE.exists(key, key == 'spec')", &[""]),
        ("{'p': ONE}.p.kind == 'Pod'", &[""]),
        ("size(PODS.distinct()) == 3", &[""]),
        ("cel.bind(all, PODS, all[0] != all[1] && all[0] in all)", &[""]),
    ] {
        let program: Program = spelled(expression).parse().unwrap();
        assert_eq!(program.uses.reads[0].projection.paths(), paths, "{expression}");
        assert_all(&[expression]);
    }
}

#[test]
fn a_value_with_very_many_origins_is_fetched_whole() {
    let binds = (0..30).map(|level| format!("cel.bind(v{}, true ? v{level}.a : v{level}.b, ", level + 1));
    let expression = format!("cel.bind(v0, {ONE}, {}has(v30.c){})", binds.collect::<String>(), ")".repeat(30));
    let program: Program = expression.parse().unwrap();
    assert_eq!(program.uses.reads[0].projection.paths().len(), 128);
}

#[test]
fn a_failed_read_fails_the_call_even_where_an_error_is_absorbed() {
    for reason in [CacheErrorKind::Unavailable, CacheErrorKind::KindMissing, CacheErrorKind::Other] {
        let host = host().failing("v1", "Pod", reason);
        for expression in [
            "ONE == null || true",
            "size(PODS) > 0 && false",
            "[1, 2].exists(i, i == 2 || has(ONE.spec))",
            "ONE.?spec.hasValue()",
            "cache.find('v1', 'Pod', '', {'labels': null}) == []",
        ] {
            assert!(failure(&host, expression).starts_with("App a/shop: cannot read v1 Pod"), "{expression}");
        }
        assert_true(&host, &[&spelled("cel.bind(p, ONE, true || p == null)")]);
    }
}

#[test]
fn a_computed_argument_that_is_wrong_fails_the_call() {
    for (read, words) in [
        ("cache.get('v1', object.kind, 'a', 'x')", "cannot read v1 App in the namespace a: it is not granted"),
        ("cache.get('v1', 'Pod', 'a', object.spec.replicas)", "the name of a read must be a string"),
        ("cache.find('v1', 'Pod', '', {'labels': 'a in ' + 'b'})", "selector"),
        ("cache.find('v1', 'Pod', '', {'fields': {object.kind: 'x'}})", "is not a path"),
        ("cache.find('v1', 'Pod', '', {object.kind: 'x'})", "has no option App"),
    ] {
        assert!(failure(&host(), &format!("{read} == null || true")).contains(words), "{read}");
    }
}
