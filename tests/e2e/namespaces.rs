//! A watch of several namespaces, of which the server forbids one.

use rewire_harness::{Kubeconfig, Scratch};
use rewire_tests::kinds::{CONFIG_MAP, ROLE, ROLE_BINDING, SECRET, WIDGET};
use rewire_tests::{Api, Cluster, Host, Scene, assert_says, names};
use serde_json::{Value, json};

/// A user who may read everything in `scene` and `other`, and only Widgets in `closed`.
struct Tenancy {
    scene: Scene,
    other: Api,
    closed: Api,
    user: (String, String),
    folder: Scratch,
}

impl Tenancy {
    fn new() -> Self {
        let cluster = Cluster::shared();
        let user = cluster.plane.claim_user().unwrap();
        let tenancy = Self {
            scene: Scene::shared(),
            other: cluster.namespace(),
            closed: cluster.namespace(),
            user: (user.name, user.token),
            folder: Scratch::new().unwrap(),
        };
        tenancy.allow(&tenancy.scene, "*");
        tenancy.allow(&tenancy.other, "*");
        tenancy.allow(&tenancy.closed, WIDGET.plural);
        tenancy
    }

    fn allow(&self, api: &Api, resource: &str) {
        let name = self.scene.fresh_name("host");
        let rule = json!({"apiGroups": ["*"], "resources": [resource], "verbs": ["list", "watch"]});
        api.create(ROLE, &name, json!({"rules": [rule]}));
        let role = json!({"apiGroup": ROLE.group(), "kind": "Role", "name": name});
        api.create(ROLE_BINDING, &name, json!({"roleRef": role, "subjects": [{"kind": "User", "name": self.user.0}]}));
    }

    fn everywhere(&self, watch: Value) -> Value {
        let namespaces = [self.scene.namespace(), self.other.namespace(), self.closed.namespace()];
        rewire_tests::merged(watch, json!({"namespaces": namespaces}))
    }

    fn start(&self, controller: Value) -> Host {
        let plane = &Cluster::shared().plane;
        let kubeconfig = Kubeconfig::new(plane.url(), plane.authority()).token(&self.user.1).text();
        self.scene.launch([controller]).kubeconfig(self.folder.write("kubeconfig", kubeconfig).unwrap()).start()
    }
}

#[test]
fn the_other_namespaces_are_reconciled_and_the_forbidden_one_is_named_until_it_is_allowed() {
    let tenancy = Tenancy::new();
    let Tenancy { scene, other, closed, .. } = &tenancy;
    for (api, name) in [(&**scene, "first"), (other, "second"), (closed, "third")] {
        api.create(SECRET, name, json!({}));
    }
    let host = tenancy.start(json!({"for": tenancy.everywhere(SECRET.header())}));
    assert_eq!(names(&scene.reconciler.take(2)), ["first", "second"]);
    assert_eq!(names(&scene.settle(SECRET)), [""; 0]);
    let place = format!("in the namespace {}", closed.namespace());
    host.wait_unready(&[&place, "forbidden"]);
    let status = host.status();
    assert_says(status["controllers"][0]["watches"][0]["trouble"].as_str().unwrap(), &[&place]);

    tenancy.allow(closed, SECRET.plural);
    scene.reconciler.wait_for("third", 1);
    host.wait_ready();
}

#[test]
fn a_key_in_the_forbidden_namespace_fails_and_is_not_reported_as_deleted() {
    let tenancy = Tenancy::new();
    let Tenancy { scene, closed, .. } = &tenancy;
    closed.create(SECRET, "hidden", json!({}));
    closed.create(WIDGET, "ring", json!({"spec": {"wakes": ["hidden"]}}));
    let host = tenancy
        .start(json!({"for": tenancy.everywhere(SECRET.header()), "watches": [tenancy.everywhere(scene.doorbell())]}));
    host.wait_log(&["hidden", "has not synced"]);
    tenancy.allow(closed, SECRET.plural);
    assert!(scene.reconciler.take(1)[0].body["object"].is_object());
}

#[test]
fn a_plugins_read_of_the_forbidden_namespace_is_an_error_and_its_keys_run_once_that_is_allowed() {
    let tenancy = Tenancy::new();
    let Tenancy { scene, closed, .. } = &tenancy;
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "path": "/data/uses"});
    let mapper = json!({"plugin": "referenced-by", "settings": settings});
    let config_maps = tenancy.everywhere(CONFIG_MAP.header());
    let widgets = rewire_tests::merged(WIDGET.header(), json!({"mapper": mapper, "reads": [config_maps]}));
    // Only the mapper wakes keys.
    let deletes = json!({"predicates": [{"plugin": "event-kind", "settings": {"kinds": ["delete"]}}]});
    for (api, name) in [(&**scene, "open"), (closed, "hidden")] {
        api.create(CONFIG_MAP, name, json!({"data": {"uses": "widget"}}));
        api.create(WIDGET, "widget", json!({}));
    }
    let host = tenancy
        .start(json!({"for": rewire_tests::merged(config_maps, deletes), "watches": [tenancy.everywhere(widgets)]}));
    scene.reconciler.wait_for("open", 1);
    host.wait_status("/controllers/0/watches/1/failures", |failures| *failures != 0);

    tenancy.allow(closed, CONFIG_MAP.plural);
    scene.reconciler.wait_for("hidden", 1);
}
