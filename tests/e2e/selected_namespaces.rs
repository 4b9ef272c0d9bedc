//! `namespaceSelector`.

use rewire_harness::{Kubeconfig, Scratch};
use rewire_tests::kinds::{CONFIG_MAP, NAMESPACE, ROLE, ROLE_BINDING, WIDGET};
use rewire_tests::objects::labelled;
use rewire_tests::proxy::Fault;
use rewire_tests::{Api, Call, Cluster, Finished, Kind, Proxy, Reply, Scene, assert_says, eventually, merged, rewire};
use serde_json::{Value, json};

/// A watch of `kind` in the namespaces that have joined the scene's team.
fn of_team(scene: &Scene, kind: Kind) -> Value {
    merged(kind.header(), json!({"namespaceSelector": format!("team={}", scene.namespace())}))
}

fn join(scene: &Scene, member: &Api) {
    scene.patch(NAMESPACE, member.namespace(), labelled("team", scene.namespace()));
}

fn leave(scene: &Scene, member: &Api) {
    scene.patch(NAMESPACE, member.namespace(), labelled("team", "another"));
}

fn story(calls: &[Call]) -> Vec<String> {
    let tell = |call: &Call| format!("{} {}", call.body["causes"][0]["event"].as_str().unwrap(), call.name);
    let mut story = Vec::from_iter(calls.iter().map(tell));
    story.sort();
    story
}

fn replay(folder: &Scratch, input: &str) -> Finished {
    Finished::run(rewire().current_dir(folder.path()).args(["replay", "-c", "rewire.yaml", "-o", "json", input]))
}

fn events(replay: &Finished) -> Vec<String> {
    let tell =
        |line: &Value| format!("{} {}", line["event"].as_str().unwrap(), line["object"]["name"].as_str().unwrap());
    replay.json().iter().map(tell).collect()
}

#[test]
fn a_namespace_that_enters_or_leaves_brings_creates_or_deletes_with_no_list_and_replays_alike() {
    const GADGET: Kind = Kind::namespaced("selected.example.com/v1", "Gadget", "gadgets");
    let (scene, other, proxy) = (Scene::shared(), Cluster::shared().namespace(), Proxy::to(Cluster::shared()));
    scene.define(GADGET);
    join(&scene, &scene);
    scene.create(GADGET, "inside", json!({}));
    other.create_all(GADGET, &["edited", "gone"].map(str::to_owned), &json!({}));
    let launch = scene.launch([json!({"for": of_team(&scene, GADGET)})]).kubeconfig(proxy.kubeconfig());
    let recording = launch.folder().path().join("recording.jsonl");
    let host = launch.args(["--record".as_ref(), recording.as_os_str()]).ready();
    assert_eq!(story(&scene.reconciler.take(1)), ["create inside"]);

    other.patch(GADGET, "edited", labelled("edited", "yes"));
    other.delete(GADGET, "gone");
    other.create(GADGET, "new", json!({}));
    assert!(scene.settle(GADGET).is_empty());
    let explained = host.tell(&["explain", "test", &format!("{}/new", other.namespace())]);
    assert_says(&explained, &["does not match the `namespaceSelector` team="]);

    join(&scene, &other);
    let calls = scene.reconciler.take(2);
    assert_eq!(story(&calls), ["create edited", "create new"]);
    assert_eq!(calls[0].body["object"]["metadata"]["labels"]["edited"], "yes");
    leave(&scene, &other);
    let calls = scene.reconciler.take(2);
    assert_eq!(story(&calls), ["delete edited", "delete new"]);
    assert!(calls.iter().all(|call| call.body["object"].is_null()));
    assert_eq!(proxy.requests(|request| request.lists(GADGET) && !request.is_for_metadata()).len(), 1);

    let all = ["create inside", "create marker-0", "create edited", "create new", "delete edited", "delete new"];
    eventually(|| match events(&replay(host.folder(), "recording.jsonl")) {
        replayed if replayed == all => Ok(()),
        replayed => Err(format!("the recording replays to {replayed:?}")),
    });
}

#[test]
fn a_relist_keeps_the_objects_that_are_set_aside_up_to_date() {
    let (scene, other, proxy) = (Scene::shared(), Cluster::shared().namespace(), Proxy::to(Cluster::shared()));
    join(&scene, &scene);
    other.create_all(CONFIG_MAP, &["gone", "kept"].map(str::to_owned), &json!({}));
    let watch = merged(of_team(&scene, CONFIG_MAP), json!({"namespaces": [scene.namespace(), other.namespace()]}));
    let _host = scene.launch([json!({"for": watch})]).kubeconfig(proxy.kubeconfig()).ready();

    let path = format!("/namespaces/{}/", other.namespace());
    let lists = || proxy.requests(|it| it.lists(CONFIG_MAP) && !it.is_for_metadata() && it.path.contains(&path)).len();
    let outage = proxy.inject(Fault::Status(410), |request| request.watches(CONFIG_MAP));
    proxy.cut_watches(CONFIG_MAP);
    other.delete(CONFIG_MAP, "gone");
    // The second list from now begins only once the first has ended.
    let before = lists();
    eventually(|| (lists() >= before + 2).then_some(()).ok_or("no relist".into()));
    drop(outage);

    join(&scene, &other);
    let mut calls = scene.reconciler.take(1);
    calls.extend(scene.settle(CONFIG_MAP));
    assert_eq!(story(&calls), ["create kept"]);
}

#[test]
fn a_key_runs_when_what_it_read_enters_or_leaves_the_selector() {
    let (scene, other) = (Scene::shared(), Cluster::shared().namespace());
    other.create(CONFIG_MAP, "shared", json!({}));
    let path = format!("/api/v1/namespaces/{}/configmaps/shared", other.namespace());
    scene.reconciler.script(move |_| Reply::done().reading([path.clone()]));
    let _host = scene.run(json!({
        "reconciler": merged(scene.reconciler.config(), json!({"http": {"cache": true}})),
        "for": scene.watch(WIDGET),
        "reads": [merged(of_team(&scene, CONFIG_MAP), json!({"namespaces": [other.namespace()]}))],
        "watchReads": true,
    }));
    let next_answer = || scene.reconciler.take(1)[0].answers[0].0;
    scene.create(WIDGET, "reader", json!({}));
    assert_eq!(next_answer(), 404);
    join(&scene, &other);
    assert_eq!(next_answer(), 200);
    leave(&scene, &other);
    assert_eq!(next_answer(), 404);
}

#[test]
fn a_host_that_may_not_list_namespaces_says_so_and_runs_nothing() {
    let (scene, folder, plane) = (Scene::shared(), Scratch::new().unwrap(), &Cluster::shared().plane);
    let user = plane.claim_user().unwrap();
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]});
    scene.create(ROLE, "host", json!({"rules": [rule]}));
    let role = json!({"apiGroup": ROLE.group(), "kind": "Role", "name": "host"});
    scene.create(ROLE_BINDING, "host", json!({"roleRef": role, "subjects": [{"kind": "User", "name": user.name}]}));
    join(&scene, &scene);
    scene.create(CONFIG_MAP, "a", json!({}));

    let kubeconfig =
        folder.write("kubeconfig", Kubeconfig::new(plane.url(), plane.authority()).token(&user.token).text());
    let watch = merged(scene.watch(CONFIG_MAP), of_team(&scene, CONFIG_MAP));
    let host = scene.launch([json!({"for": watch})]).kubeconfig(kubeconfig.unwrap()).start();
    host.wait_unready(&["watch \"configmap\"", "cannot list namespaces", "forbidden"]);
    assert!(scene.reconciler.calls().is_empty());
}

#[test]
fn a_replay_goes_by_the_namespaces_in_its_input_and_warns_of_those_that_it_lacks() {
    let folder = Scratch::new().unwrap();
    let selecting = |kind: Kind| merged(kind.header(), json!({"namespaceSelector": "team=a"}));
    let controllers =
        json!([{"name": "maps", "for": selecting(CONFIG_MAP)}, {"name": "own", "for": selecting(NAMESPACE)}]);
    folder.write("rewire.yaml", json!({"version": 1, "controllers": controllers}).to_string()).unwrap();
    let map = |namespace: &str, name: &str| {
        merged(CONFIG_MAP.header(), json!({"metadata": {"namespace": namespace, "name": name}}))
    };
    let namespace = |name: &str, team: &str| {
        merged(NAMESPACE.header(), json!({"metadata": {"name": name, "labels": {"team": team}}}))
    };
    let input = [
        map("in", "first"),
        map("out", "gone"),
        map("out", "late"),
        map("unknown", "never"),
        namespace("in", "a"),
        namespace("out", "b"),
        json!({"type": "DELETED", "object": map("out", "gone")}),
        namespace("out", "a"),
        json!({"type": "DELETED", "object": namespace("in", "a")}),
    ];
    folder.write("input.jsonl", String::from_iter(input.map(|item| format!("{item}\n")))).unwrap();
    let run = replay(&folder, "input.jsonl");
    assert_eq!(events(&run), ["create first", "create in", "create late", "create out", "delete first", "delete in"]);
    assert_says(&run.stderr, &["no Namespace for unknown,"]);
}
