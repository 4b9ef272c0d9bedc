use kube_rewire_sandbox::{Compiler, DescribeError, Description, DiskCache, Sandbox};

use crate::config::{self, Config, Origin, PluginUse, Source};
use crate::sources::bundled;

const APP: &str = "apiVersion: example.com/v1, kind: App";
const STRICT: &str = "{plugin: generation-changed, settings: {strict: true}}";

/// Asks the real bundled plugins, which are compiled once into the build's folder. Others have no description.
fn describe(config: &Config, used: &PluginUse) -> Result<Description, DescribeError> {
    let source = config.plugins.get(&used.name).map_or(Source::Bundled(used.name.clone()), |it| it.source.clone());
    let Source::Bundled(name) = source else { return Ok(Description::default()) };
    let sandbox = Sandbox::new(DiskCache::open(Some(env!("OUT_DIR").into())), Compiler::InProcess).unwrap();
    sandbox.load(bundled::get(&name).unwrap()).unwrap().describe(Some(&used.settings), Default::default())
}

/// The codes of the warnings for one controller, given as the inside of a flow mapping.
#[track_caller]
fn codes(controller: &str) -> Vec<&'static str> {
    let plugins = "{gen: {source: 'bundled:generation-changed'}, field-ref: {source: ./own.wasm}}";
    let text = format!("{{version: 1, plugins: {plugins}, controllers: [{{name: c, {controller}}}]}}");
    let config = config::parse(text.as_bytes(), &Origin::File("rewire.yaml".into())).unwrap();
    let warnings = super::warnings(&config, &|_, _| None, &|used| describe(&config, used));
    assert!(warnings.iter().all(|w| w.message.contains("missed") && !w.remedy.is_empty()), "{warnings:#?}");
    warnings.iter().map(|warning| warning.code).collect()
}

#[track_caller]
fn on_for(keys: &str) -> Vec<&'static str> {
    codes(&format!("for: {{{APP}, {keys}}}"))
}

#[test]
fn a_generation_predicate_is_a_trap_on_the_controller_and_not_on_for() {
    let owns = "owns: [{apiVersion: apps/v1, kind: Deployment}]";
    for predicate in ["generation-changed", "gen", "{any: [labels-changed, generation-changed]}"] {
        assert_eq!(
            codes(&format!("predicates: [{predicate}], for: {{{APP}}}, {owns}")),
            ["controller-wide-generation"]
        );
        assert_eq!(codes(&format!("for: {{{APP}, predicates: [{predicate}]}}, {owns}")), [""; 0]);
    }
}

#[test]
fn strict_is_a_trap_without_a_generation_and_with_a_resync() {
    assert_eq!(on_for(&format!("predicates: [{STRICT}]")), ["strict-with-resync"]);
    assert_eq!(on_for(&format!("predicates: [{STRICT}], resync: 0")), [""; 0]);
    assert_eq!(on_for(&format!("predicates: [{{any: [{STRICT}, labels-changed]}}]")), [""; 0]);
    let owned = |predicate: &str| {
        codes(&format!("for: {{{APP}}}, owns: [{{apiVersion: v1, kind: Secret, predicates: [{predicate}]}}]"))
    };
    assert_eq!(owned(STRICT), ["strict-without-generation"]);
    assert_eq!(owned("generation-changed"), [""; 0]);
}

#[test]
fn predicates_that_no_event_can_pass_are_found() {
    let kinds = |kinds: &str| format!("{{plugin: event-kind, settings: {{kinds: [{kinds}]}}}}");
    let selector = |selector: &str| format!("{{plugin: label-selector, settings: {{selector: '{selector}'}}}}");
    let never = [
        "{any: []}".to_owned(),
        "{not: {all: []}}".into(),
        "labels-changed, {not: labels-changed}".into(),
        format!("{}, {}", kinds("create"), kinds("delete, update")),
        format!("{}, {{not: generation-changed}}", kinds("delete")),
        "{any: [labels-changed, {any: []}]}".into(),
        selector("a=1,a=2"),
        selector("!tier"),
        "{plugin: namespace, settings: {include: ^prod}}".into(),
        "{plugin: namespace, settings: {exclude: ''}}".into(),
    ];
    let watch = |predicates: &String| {
        on_for(&format!("namespaces: [preprod], labelSelector: tier, predicates: [{predicates}]"))
    };
    never.iter().for_each(|predicates| assert_eq!(watch(predicates), ["never-passes"], "{predicates}"));
    let possible = [
        "{all: []}".to_owned(),
        "{not: resource-version-changed}".into(),
        "labels-changed, {not: generation-changed}".into(),
        format!("{}, {}", kinds("create, update"), kinds("update")),
        selector("tier in (a, b),tier!=a"),
        "{plugin: namespace, settings: {include: prod, exclude: 'x|y'}}".into(),
    ];
    possible.iter().for_each(|predicates| assert_eq!(watch(predicates), [""; 0], "{predicates}"));
}

#[test]
fn a_kind_that_is_read_needs_a_watch() {
    let reads = format!("for: {{{APP}, reads: [{{apiVersion: v1, kind: Secret}}]}}");
    assert_eq!(codes(&reads), ["read-not-watched"]);
    assert_eq!(codes(&format!("{reads}, owns: [{{apiVersion: v1, kind: Secret}}]")), [""; 0]);
}

#[test]
fn a_path_that_is_never_cached_is_named() {
    let changed = |path: &str| format!("predicates: [{{plugin: field-changed, settings: {{paths: [{path}]}}}}]");
    assert_eq!(on_for(&format!("metadataOnly: true, {}", changed("/spec/a"))), ["removed-path"]);
    assert_eq!(on_for(&format!("drop: ['/spec/*/b'], {}", changed("/spec/a/b/c"))), ["removed-path"]);
    assert_eq!(on_for(&changed("/metadata/managedFields")), ["removed-path"]);
    assert_eq!(on_for(&format!("metadataOnly: true, drop: [/specs], {}", changed("/metadata/labels"))), [""; 0]);
    let referenced = format!("mapper: {{plugin: referenced-by, settings: {{{APP}, path: /spec/a}}}}");
    assert_eq!(on_for(&format!("{referenced}, reads: [{{{APP}, metadataOnly: true}}]")), ["removed-path"]);
    // This `field-ref` is not the bundled one.
    assert_eq!(on_for("metadataOnly: true, mapper: {plugin: field-ref, settings: {path: /spec/a}}"), [""; 0]);
}

#[test]
fn an_owner_must_have_a_scope_that_can_work() {
    let owns = "owns: [{apiVersion: v1, kind: Namespace}]";
    assert_eq!(codes(&format!("for: {{{APP}}}, {owns}")), ["owner-scope"]);
    assert_eq!(codes(&format!("for: {{apiVersion: v1, kind: Secret}}, {owns}")), ["owner-scope"]);
    assert_eq!(codes(&format!("for: {{{APP}, scope: Cluster}}, {owns}")), [""; 0]);
    assert_eq!(codes("for: {apiVersion: v1, kind: Node, scope: Namespaced}"), ["owner-scope"]);
    let pods = |scope: &str| {
        let mapper = format!("{{plugin: owner, settings: {{apiVersion: v1, kind: Node{scope}}}}}");
        codes(&format!(
            "for: {{apiVersion: v1, kind: Node}}, watches: [{{apiVersion: v1, kind: Pod, mapper: {mapper}}}]"
        ))
    };
    assert_eq!(pods(""), ["owner-scope"]);
    assert_eq!(pods(", scope: Cluster"), [""; 0]);
}

#[test]
fn a_namespace_selector_is_a_trap_only_on_a_kind_that_has_no_namespace() {
    let on = |kind: &str| codes(&format!("for: {{apiVersion: v1, kind: {kind}, namespaceSelector: team=a}}"));
    assert_eq!([on("Node"), on("Pod"), on("Namespace")], [vec!["namespace-selector-ignored"], vec![], vec![]]);
}

#[test]
fn each_mapper_of_a_list_is_checked() {
    let owner = "{plugin: owner, settings: {apiVersion: v1, kind: Pod}}";
    let watch = format!("{{apiVersion: v1, kind: Secret, mapper: [self, {owner}]}}");
    assert_eq!(codes(&format!("for: {{{APP}}}, watches: [{watch}]")), ["owner-kind"]);
}
