use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kube_rewire_core::object::{Resource, Scope};
use kube_rewire_core::policy::Limits;
use kube_rewire_core::queue::Backoff;
use kube_rewire_core::text::suggest;
use kube_rewire_core::watch::{OnSwap, Role};
use serde_json::json;

use super::*;

const MINIMAL: &str = "version: 1\ncontrollers:\n  - name: app\n    for: {apiVersion: v1, kind: Pod}\n";

fn read(text: impl AsRef<[u8]>) -> Result<Config, String> {
    parse(text.as_ref(), &Origin::File("etc/rewire.yaml".into())).map_err(|problems| problems.to_string())
}

/// The controller of [`MINIMAL`], with more keys.
fn controller(keys: &str) -> Controller {
    read(format!("{MINIMAL}    {keys}\n")).unwrap().controllers.remove(0)
}

/// With `REWIRE_BLESS` set, it writes the errors that it finds, for review in the diff.
#[test]
fn each_bad_configuration_gives_the_errors_beside_it() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ui/config");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = paths.filter(|path| path.extension().is_some_and(|extension| extension != "errors")).collect();
    assert!(!cases.is_empty());
    for case in cases {
        let origin = Origin::File(case.file_name().unwrap().into());
        let errors = format!("{}\n", parse(&fs::read(&case).unwrap(), &origin).expect_err(&origin.to_string()));
        if std::env::var_os("REWIRE_BLESS").is_some() {
            fs::write(case.with_extension("errors"), &errors).unwrap();
        }
        assert_eq!(errors, fs::read_to_string(case.with_extension("errors")).unwrap(), "{origin}");
    }
}

#[test]
fn every_default_is_filled_in() {
    let app = controller("owns: [{apiVersion: v1, kind: ConfigMap, predicates: null}]");
    assert_eq!((app.workers, app.backoff, app.reconciler, app.scope), (1, Backoff::default(), Reconciler::Log, None));
    let [pod, owned] = &app.watches[..] else { panic!("two watches were expected") };
    assert_eq!((&*pod.name, pod.role, pod.resync), ("pod", Role::For, Some(Duration::from_secs(36_000))));
    assert_eq!((pod.backlog, pod.on_swap, pod.optional), (10_000, OnSwap::Diff, false));
    assert_eq!(pod.resource, Resource::new("v1", "Pod"));
    let mapper = &pod.logic.mappers[0];
    assert_eq!((&*mapper.name, &mapper.settings), ("self", &json!({})));
    assert_eq!(mapper.at.to_string(), "etc/rewire.yaml:4:10");
    assert_eq!((&*owned.name, owned.role, owned.resync), ("configmap", Role::Owns, None));
    assert!(owned.logic.mappers.is_empty() && owned.shadow.is_none() && owned.logic.predicates.is_empty());
}

#[test]
fn every_key_of_a_controller_reaches_the_model() {
    let text = "
        version: 1
        controllers:
          - name: no
            workers: 4
            backoff: {initial: 1s, max: 1m}
            reconciler: {http: {url: 'https://a/b', caFile: ./ca.pem, bearerTokenFile: /t, includeSecretData: true}}
            for: {apiVersion: a.io/v1, kind: App, name: apps, scope: Cluster, resync: 0, backlog: 7, onSwap: none,
                  namespaces: [2024, b], labelSelector: a=b, fieldSelector: c=d, metadataOnly: true, drop: [],
                  optional: true, mapper: {plugin: m, settings: {on: no, n: [1]}}}";
    let app = read(text).unwrap().controllers.remove(0);
    assert_eq!((&*app.name, app.workers, app.scope), ("no", 4, Some(Scope::Cluster)));
    assert_eq!(app.backoff, Backoff { initial: Duration::from_secs(1), max: Duration::from_secs(60) });
    let http = Http {
        url: "https://a/b".parse().unwrap(),
        timeout: Duration::from_secs(30),
        ca_file: Some("etc/ca.pem".into()),
        bearer_token_file: Some("/t".into()),
        include_secret_data: true,
        cache: false,
    };
    assert_eq!(app.reconciler, Reconciler::Http(http));
    let watch = &app.watches[0];
    assert_eq!((&*watch.name, watch.resync, watch.backlog, watch.on_swap), ("apps", None, 7, OnSwap::None));
    assert_eq!(watch.resource.to_string(), "App (a.io/v1) in 2024,b with a=b with c=d, metadata only");
    assert!(watch.optional && watch.resource.drop.is_empty());
    assert_eq!(watch.logic.mappers[0].settings, json!({"on": "no", "n": [1]}));
}

#[test]
fn plugins_come_from_four_kinds_of_source() {
    let zeros = "0".repeat(64);
    let plugins = format!(
        "plugins:
          a: {{source: ../a.wasm, sha256: {zeros}}}
          b: {{source: 'bundled:owner', limits: {{time: 50ms, memory: 1.5Mi, requests: 3}}, freshInstance: true}}
          c: {{source: 'configmap://ns/name/c.wasm'}}
          d: {{source: 'oci://127.0.0.1:5000/team/d:v1', pollInterval: 2s}}"
    );
    let plugins: Vec<_> = read(format!("{MINIMAL}{plugins}")).unwrap().plugins.into_values().collect();
    let [a, b, c, d] = &plugins[..] else { panic!("four plugins were expected") };
    assert_eq!((&a.source, &a.sha256), (&Source::File(PathBuf::from("etc/../a.wasm")), &Some(zeros)));
    assert_eq!((a.limits, a.poll_interval.as_secs(), a.fresh_instance), (Limits::default(), 60, false));
    assert_eq!((&b.source, b.fresh_instance), (&Source::Bundled("owner".into()), true));
    assert_eq!(b.limits, Limits { time: Duration::from_millis(50), memory: 3 << 19, requests: 3 });
    assert_eq!(c.source, Source::ConfigMap("configmap://ns/name/c.wasm".parse().unwrap()));
    assert_eq!((&d.source, d.poll_interval.as_secs()), (&Source::Oci("127.0.0.1:5000/team/d:v1".into()), 2));
}

#[test]
fn predicates_nest_and_a_list_is_all() {
    fn show(predicates: &[Predicate]) -> String {
        let one = |predicate: &Predicate| match predicate {
            Predicate::Plugin(plugin) => plugin.name.clone(),
            Predicate::All(list) => format!("all({})", show(list)),
            Predicate::Any(list) => format!("any({})", show(list)),
            Predicate::Not(inner) => format!("not({})", show(std::slice::from_ref(inner))),
        };
        predicates.iter().map(one).collect::<Vec<_>>().join(" ")
    }
    let app = controller("predicates: [a, {plugin: b}, {any: [c, [d, e]]}, {not: [f]}, {not: g}, {all: []}]");
    assert_eq!(show(&app.predicates), "a b any(c all(d e)) not(all(f)) not(g) all()");
}

#[test]
fn a_plugin_that_a_shadow_names_gets_only_the_shadows_reads() {
    let shadow = |keys: &str| {
        let live = "apiVersion: v1, kind: A, predicates: [p], mapper: m, reads: [{apiVersion: v1, kind: Live}]";
        let logic = controller(&format!("watches: [{{{live}, shadow: {keys}}}]")).watches.remove(1).shadow.unwrap();
        let kinds = |reads: &[Read]| reads.iter().map(|read| &*read.resource.kind).collect::<String>();
        let (predicates, mapper) = (logic.predicates.len(), logic.mappers[0].name.clone());
        format!("{predicates} [{}] {mapper} [{}]", kinds(&logic.predicate_reads), kinds(&logic.mapper_reads))
    };
    assert_eq!(shadow("{}"), "1 [Live] m [Live]");
    assert_eq!(shadow("{mapper: n}"), "1 [Live] n []");
    assert_eq!(shadow("{predicates: []}"), "0 [] m [Live]");
    assert_eq!(shadow("{mapper: n, reads: [{apiVersion: v1, kind: New}]}"), "1 [New] n [New]");
}

#[test]
fn files_as_people_save_them_read_alike() {
    let utf16 = format!("\u{feff}{MINIMAL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let json = "{\n\t\"version\":1,\n\t\"controllers\": [\n\t\t{\"name\":\"app\",\n\t\t\"for\":\t{\"apiVersion\":\"v1\",\"kind\":\"Pod\"}}]\n}";
    let merged = "version: 1\ncontrollers: [{name: app, for: {<<: {apiVersion: v1, kind: Node}, kind: Pod}}]";
    let texts = [
        format!("\u{feff}{}", MINIMAL.replace('\n', "\r\n")),
        format!("# a\n---\n{MINIMAL}---\n"),
        json.into(),
        merged.into(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(read(bytes).unwrap().controllers[0].watches[0].resource, Resource::new("v1", "Pod"));
    }
}

#[test]
fn a_configuration_in_a_config_map_names_no_token_and_no_relative_file() {
    let origin = Origin::ConfigMap("configmap://ns/name/key".parse().unwrap());
    let text = format!("{MINIMAL}    reconciler: {{http: {{url: 'https://a', caFile: ca, bearerTokenFile: /t}}}}");
    let Problems(problems) = parse(text.as_bytes(), &origin).unwrap_err();
    assert_eq!(problems[0].at.to_string(), "configmap://ns/name/key:5:51");
    assert!(problems[0].message.contains("a ConfigMap has no folder"), "{problems:?}");
    assert!(problems[1].message.contains("may not name a token file"), "{problems:?}");
}

#[test]
fn what_is_too_large_too_deep_or_not_text_is_refused() {
    assert!(read(vec![b'#'; MAX_BYTES + 1]).unwrap_err().ends_with("larger than 4 MiB"));
    assert!(read("[".repeat(100_000)).unwrap_err().ends_with("deeper than 64 levels"));
    assert!(read("- ".repeat(100_000)).unwrap_err().ends_with("deeper than 64 levels"));
    assert!(read(b"version: 1\n# caf\xe9\n").unwrap_err().starts_with("etc/rewire.yaml:2:6: invalid UTF-8"));
    assert!(read(b"v\0e\0").unwrap_err().starts_with("etc/rewire.yaml:1:2: invalid UTF-8"));
}

#[test]
fn a_flood_of_problems_is_cut_and_says_so() {
    let errors = read(format!("version: 1\ncontrollers:\n{}", "- 1\n".repeat(1000))).unwrap_err();
    assert_eq!(errors.lines().count(), 201);
    assert!(errors.ends_with(":203:3: more problems follow from here; mend those above first"), "{errors}");
}

#[test]
fn only_a_near_miss_gets_a_suggestion() {
    let known = ["placement-decision", "owner", "self", "ConfigMap"];
    assert_eq!(suggest("placment-decision", known), Some("placement-decision"));
    assert_eq!(suggest("onwer", known), Some("owner"));
    assert_eq!(suggest("configmaps", known), Some("ConfigMap"));
    assert_eq!(suggest("secret", known), None);
}

#[test]
fn the_schema_and_the_reference_describe_every_key() {
    let reference = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/configuration.md")).unwrap();
    let schema = schema();
    assert_eq!(schema["definitions"]["Watch"]["required"], json!(["apiVersion", "kind"]));
    let types = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    let forms = types.flat_map(|form| form["anyOf"].as_array().into_iter().flatten().chain([form]));
    let mappings: Vec<_> = forms.filter(|form| form["properties"].is_object()).collect();
    assert!(mappings.len() > 10);
    for mapping in mappings {
        assert_eq!(mapping["additionalProperties"], false, "{mapping}");
        for (key, property) in mapping["properties"].as_object().unwrap() {
            assert!(property["description"].is_string(), "{key} has no description");
            let is_documented = [format!("{key}`"), format!("{key}:")].iter().any(|form| reference.contains(form));
            assert!(is_documented, "{key} is not in the reference");
        }
    }
}
