//! OpenTelemetry traces, from an event to its reconcile.

use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::monitoring::Collector;
use rewire_tests::objects::labelled;
use rewire_tests::plugins::{unruly, with_unruly};
use rewire_tests::{Call, Gate, Host, Launch, Reply, Scene, names};
use rustix::process::Signal;
use serde_json::{Value, json};

fn launch(scene: &Scene, collector: &Collector, mapper: Value) -> Launch {
    let watch = scene.watch_with(CONFIG_MAP, json!({"predicates": ["labels-changed"], "mapper": mapper}));
    let launch = scene.launch_with(&with_unruly(scene.config([json!({"for": watch})]), json!({})));
    launch.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url()).env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
}

/// A host that stops sends the spans that it still has.
fn stop(host: &Host) {
    host.signal(Signal::TERM);
    assert_eq!(host.wait_exit(), Some(0));
}

/// The span that the call's `traceparent` names, and then each span above it.
fn ancestry(spans: &[Value], call: &Call) -> Vec<Value> {
    let ["00", trace, span, "01"] = call.traceparent.as_ref().unwrap().split('-').collect::<Vec<_>>()[..] else {
        panic!("{call:?}");
    };
    let find = |id: &Value| spans.iter().find(|span| span["traceId"] == trace && span["spanId"] == *id).cloned();
    std::iter::successors(find(&span.into()), |span| find(&span["parentSpanId"])).collect()
}

fn titles(spans: &[Value]) -> Vec<&str> {
    spans.iter().map(|span| span["name"].as_str().unwrap()).collect()
}

#[test]
fn one_trace_leads_from_an_event_through_its_plugins_to_the_http_call() {
    let (scene, collector) = (Scene::shared(), Collector::start());
    let host = launch(&scene, &collector, json!("self")).ready();
    scene.create(CONFIG_MAP, "traced", json!({}));
    let [call] = scene.reconciler.take(1).try_into().unwrap();
    scene.patch(CONFIG_MAP, "traced", json!({"data": {"no": "label"}}));
    scene.settle(CONFIG_MAP);
    stop(&host);

    let spans = collector.spans();
    let chain = ancestry(&spans, &call);
    assert_eq!(titles(&chain), ["reconcile test", "create ConfigMap"]);
    let (key, event) = (format!("{}/traced", scene.namespace()), &chain[1]);
    assert_eq!([&chain[0]["attributes"]["rewire.key"], &event["attributes"]["rewire.object"]], [&key; 2]);
    assert_eq!(event["attributes"]["service.name"], "rewire");

    let plugins: Vec<Value> = spans.iter().filter(|span| span["parentSpanId"] == event["spanId"]).cloned().collect();
    assert_eq!(titles(&plugins), ["predicate labels-changed", "mapper self", "reconcile test"]);
    let time = |span: &Value, end: &str| span[format!("{end}TimeUnixNano")].as_str().unwrap().parse::<u64>().unwrap();
    let inner = plugins[..2].iter().flat_map(|span| [time(span, "start"), time(span, "end")]);
    assert!([time(event, "start")].into_iter().chain(inner).chain([time(event, "end")]).is_sorted(), "{spans:#?}");

    let dropped = spans.iter().find(|span| span["name"] == "update ConfigMap").unwrap();
    assert_eq!(dropped["attributes"]["rewire.dropped_by"], "labels-changed");
}

#[test]
fn a_run_for_several_events_continues_the_first_and_links_to_the_others() {
    let (scene, collector, gate) = (Scene::shared(), Collector::start(), Gate::shut());
    let held = gate.clone();
    scene.reconciler.script(move |_| Reply::done().behind(&held));
    let host = launch(&scene, &collector, json!("self")).ready();
    scene.settle(CONFIG_MAP);
    scene.create(CONFIG_MAP, "busy", json!({}));
    scene.patch(CONFIG_MAP, "busy", labelled("edited", "yes"));
    host.wait_status("/controllers/0/watches/0/requests", |requests| *requests == 3);
    gate.open();
    let [call] = scene.reconciler.take(1).try_into().unwrap();
    stop(&host);

    let spans = collector.spans();
    let (chain, update) = (ancestry(&spans, &call), spans.iter().find(|s| s["name"] == "update ConfigMap").unwrap());
    assert_eq!(titles(&chain), ["reconcile test", "create ConfigMap"]);
    assert_eq!(Vec::from_iter(chain[0]["links"].as_array().unwrap().iter().map(|l| &l["spanId"])), [&update["spanId"]]);
}

#[test]
fn retries_stay_in_the_trace_and_failures_show_without_a_plugins_words() {
    let (scene, collector) = (Scene::shared(), Collector::start());
    scene
        .reconciler
        .script(|call| if call.earlier == 0 { Reply::json(json!({"error": "no luck"})) } else { Reply::done() });
    let host = launch(&scene, &collector, unruly(json!({"does": {"fail-at-first": 1}}))).ready();
    scene.create(CONFIG_MAP, "flaky", json!({}));
    let calls = scene.reconciler.take(2);
    stop(&host);

    let spans = collector.spans();
    let (failed, retried) = (ancestry(&spans, &calls[0]), ancestry(&spans, &calls[1]));
    assert_eq!(titles(&retried), ["reconcile test", "create ConfigMap", "create ConfigMap"]);
    assert_eq!((&failed[0]["status"]["message"], &failed[1..]), (&json!("no luck"), &retried[1..]));
    let mappers = spans.iter().filter(|span| span["name"] == "mapper unruly");
    assert_eq!(Value::from_iter(mappers.map(|span| span["attributes"]["error.type"].clone())), json!(["error", null]));
    assert!(!json!(spans).to_string().contains("not yet"));
}

#[test]
fn the_default_is_protobuf_and_the_standard_variables_set_headers_and_the_service() {
    let (scene, collector) = (Scene::shared(), Collector::start());
    let launch = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).env("OTEL_SERVICE_NAME", "my-operator");
    let launch = launch.env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.url() + "/v1/traces");
    let host = launch.env("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=a").ready();
    scene.settle(CONFIG_MAP);
    stop(&host);
    let (headers, body) = collector.exports().remove(0);
    assert_eq!([&headers["content-type"], &headers["x-tenant"]], ["application/x-protobuf", "a"]);
    assert!(["my-operator", "create ConfigMap"].iter().all(|text| String::from_utf8_lossy(&body).contains(text)));
}

#[test]
fn nothing_is_exported_unless_it_is_asked_for_and_sampled() {
    let cases = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "", None),
        ("OTEL_SDK_DISABLED", "true", None),
        ("OTEL_TRACES_EXPORTER", "none", None),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", None),
        ("OTEL_TRACES_SAMPLER", "parentbased_always_off", Some("00")),
    ];
    for (name, value, flags) in cases {
        let (scene, collector) = (Scene::shared(), Collector::start());
        let host = launch(&scene, &collector, json!("self")).env(name, value).ready();
        scene.create(CONFIG_MAP, "quiet", json!({}));
        let [call] = scene.reconciler.take(1).try_into().unwrap();
        assert_eq!(call.traceparent.as_ref().and_then(|header| header.rsplit('-').next()), flags, "{name}");
        if value == "grpc" {
            host.wait_log(&["traces are off", "http/protobuf"]);
        }
        stop(&host);
        assert_eq!(collector.exports().len(), 0, "{name}");
    }
}

#[test]
fn a_collector_that_refuses_or_never_answers_holds_up_nothing() {
    let (scene, collector) = (Scene::shared(), Collector::start());
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (endpoint, refuses) in
        [(collector.url() + "/wrong", true), (format!("http://{}", silent.local_addr().unwrap()), false)]
    {
        let scene = if refuses { &scene } else { &Scene::shared() };
        let launch = launch(scene, &collector, json!("self")).env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
        let host = launch.env("OTEL_BSP_SCHEDULE_DELAY", "10").env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000").ready();
        scene.settle(CONFIG_MAP);
        if refuses {
            host.wait_log(&["cannot export traces", "404"]);
        }
        assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
        stop(&host);
    }
}
