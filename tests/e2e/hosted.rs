//! A Go reconciler behind `NewHostedManager`, with no wiring but `watchReads` and `reads: [{kind: "*"}]`.

use std::fs::{self, File};
use std::process::Command;

use rewire_harness::{Process, Scratch, go_program};
use rewire_tests::kinds::{CONFIG_MAP, SECRET, SERVICE_ACCOUNT, WIDGET};
use rewire_tests::objects::labelled;
use rewire_tests::proxy::{Fault, Request};
use rewire_tests::{Cluster, Host, Proxy, Scene, eventually, merged};
use serde_json::{Value, json};

/// `tests/go/hosted` and its host. Each reaches the API server through a proxy of its own.
struct Hosted {
    scene: Scene,
    host: Host,
    host_proxy: Proxy,
    operator_proxy: Proxy,
    folder: Scratch,
    _operator: Process,
}

impl Hosted {
    fn start() -> Self {
        let scene = Scene::shared();
        let [host_proxy, operator_proxy] = [(); 2].map(|()| Proxy::to(Cluster::shared()));
        let folder = Scratch::new().unwrap();
        let out = folder.path().join("out");
        let mut command = Command::new(go_program("tests/go/hosted").unwrap());
        command.env_clear().env("KUBECONFIG", operator_proxy.kubeconfig()).stdout(File::create(&out).unwrap());
        let operator = Process::spawn(command.arg("-direct").arg(Cluster::shared().plane.kubeconfig())).unwrap();
        let address = eventually(|| {
            let printed = fs::read_to_string(&out).unwrap();
            printed.strip_suffix('\n').map(str::to_owned).ok_or("the operator has printed no address".to_owned())
        });
        let controller = json!({
            "reconciler": {"http": {"url": format!("http://{address}"), "cache": true}},
            "for": scene.watch(CONFIG_MAP),
            "watchReads": true,
            "reads": [{"kind": "*"}],
        });
        let host = scene.launch([controller]).kubeconfig(host_proxy.kubeconfig()).ready();
        Self { scene, host, host_proxy, operator_proxy, folder, _operator: operator }
    }

    /// Creates a key whose runs do `what`.
    fn create(&self, key: &str, what: &str) {
        self.scene.create(CONFIG_MAP, key, json!({"data": {"do": what}}));
    }

    /// What each run of a key has found.
    fn runs(&self, key: &str) -> Vec<String> {
        let printed = fs::read_to_string(self.folder.path().join("out")).unwrap();
        printed.lines().filter_map(|line| Some(line.strip_prefix(key)?.strip_prefix(' ')?.to_owned())).collect()
    }

    /// Waits until the latest run of a key has found this.
    #[track_caller]
    fn wait(&self, key: &str, found: &str) {
        eventually(|| match self.runs(key) {
            runs if runs.last().is_some_and(|last| last == found) => Ok(()),
            runs => Err(format!("the runs of {key} do not end in {found:?}: {runs:#?}")),
        });
    }

    /// The paths that the operator has asked the API server for, but for discovery. Asserts that none was a watch.
    fn operators_requests(&self) -> Vec<String> {
        let requests = self.operator_proxy.requests(|_| true);
        assert!(requests.iter().all(|request| !request.query.contains_key("watch")), "{requests:#?}");
        let is_discovery = |path: &&str| ["/api", "/apis"].contains(path);
        let paths = requests.iter().map(|request| request.path.as_str()).filter(|path| !is_discovery(path));
        let prefix = format!("/api/v1/namespaces/{}/", self.scene.namespace());
        paths.map(|path| path.strip_prefix(&prefix).unwrap_or(path).to_owned()).collect()
    }

    /// Makes `edit`, whose run writes a ServiceAccount, while the host hears of none. Then it queues the key again, and
    /// lets the host catch up only once that has been held back long enough to ask the server.
    #[track_caller]
    fn lagging(&self, key: &str, edit: Value, found: &str) {
        let _lag = self.host_proxy.inject(Fault::Hold, |request| request.watches(SERVICE_ACCOUNT));
        self.host_proxy.cut_watches(SERVICE_ACCOUNT);
        self.host_proxy.wait_open_watches(SERVICE_ACCOUNT, 0);
        let lookups = || {
            let concerns = |path: &str| path.contains("/serviceaccounts");
            let by_name =
                |request: &Request| !request.concerns(SERVICE_ACCOUNT) || request.query.contains_key("fieldSelector");
            self.host_proxy.requests(|request| concerns(&request.path) && by_name(request)).len()
        };
        let before = lookups();
        self.scene.patch(CONFIG_MAP, key, json!({"data": edit}));
        self.wait(key, found);
        let runs = self.runs(key);
        self.scene.patch(CONFIG_MAP, key, labelled("again", &self.scene.fresh_name("time")));
        eventually(|| {
            assert_eq!(self.runs(key), runs, "the key ran on a cache that lacks its write");
            (lookups() > before).then_some(()).ok_or("the host has not asked the server".to_owned())
        });
    }
}

fn pulling(secret: &str) -> Value {
    json!({"imagePullSecrets": [{"name": secret}]})
}

#[test]
fn reads_in_each_form_give_what_a_direct_client_gives_and_none_reaches_the_server() {
    let hosted = Hosted::start();
    let scene = &hosted.scene;
    scene.create(SERVICE_ACCOUNT, "a", merged(pulling("x"), labelled("scene", scene.namespace())));
    scene.create(SERVICE_ACCOUNT, "b", json!({}));
    scene.create(WIDGET, "a", json!({"spec": {"large": 9_007_199_254_740_993_i64, "part": 0.5, "text": "é\"<"}}));
    hosted.create("key", "compare");
    let first = eventually(|| hosted.runs("key").into_iter().next().ok_or("the key has not run".to_owned()));
    assert_eq!(first, "[1 1 NotFound 1 1 2 1 0 1]");
    assert_eq!(hosted.operators_requests(), [""; 0]);
}

#[test]
fn a_change_to_what_a_run_got_or_listed_by_an_index_wakes_its_key() {
    let hosted = Hosted::start();
    let scene = &hosted.scene;
    scene.create(SERVICE_ACCOUNT, "a", pulling("wanted"));
    scene.create(SERVICE_ACCOUNT, "b", pulling("other"));
    for (key, found) in [("get", "missing"), ("function", "[a]"), ("path", "[a]")] {
        hosted.create(key, key);
        hosted.wait(key, found);
    }

    // Only a path lets the host know that this account is no match.
    scene.create(SERVICE_ACCOUNT, "get", pulling("other"));
    hosted.wait("get", "[other]");
    eventually(|| (hosted.runs("function").len() == 2).then_some(()).ok_or("no second run".to_owned()));

    for (account, secret, found) in [("b", "wanted", "[a b]"), ("a", "other", "[b]")] {
        scene.patch(SERVICE_ACCOUNT, account, pulling(secret));
        hosted.wait("function", found);
        hosted.wait("path", found);
    }
    scene.delete(SERVICE_ACCOUNT, "get");
    hosted.wait("get", "missing");
    assert_eq!(hosted.runs("get"), ["missing", "[other]", "missing"]);
    assert_eq!(hosted.runs("path"), ["[a]", "[a b]", "[b]"]);
    assert_eq!(hosted.operators_requests(), [""; 0]);
}

#[test]
fn with_a_lagging_watch_a_child_with_a_generated_name_is_made_once_and_deleted_once() {
    let hosted = Hosted::start();
    hosted.create("key", "get");
    hosted.wait("key", "missing");

    hosted.lagging("key", json!({"do": "parent"}), "created");
    hosted.wait("key", "saw 1");
    assert_eq!(hosted.scene.list(SERVICE_ACCOUNT).len(), 1);

    hosted.lagging("key", json!({"childless": ""}), "deleted");
    hosted.wait("key", "saw 0");
    assert_eq!(hosted.operators_requests().len(), 2);
}

#[test]
fn with_a_lagging_watch_the_next_run_sees_an_update_a_patch_and_an_apply() {
    let hosted = Hosted::start();
    hosted.scene.create(SERVICE_ACCOUNT, "key", json!({}));
    hosted.create("key", "get");
    hosted.wait("key", "[]");
    for how in ["update", "patch", "apply"] {
        hosted.lagging("key", json!({"do": "mark", "how": how}), &format!("wrote {how}"));
        hosted.wait("key", &format!("saw {how}"));
    }
    assert_eq!(hosted.operators_requests(), ["serviceaccounts/key"; 3]);
}

#[test]
fn uncached_reads_and_those_outside_a_run_go_to_the_server_and_the_audit_names_the_former() {
    let hosted = Hosted::start();
    let scene = &hosted.scene;
    scene.create(SECRET, "uncached", json!({}));
    scene.create(SERVICE_ACCOUNT, "uncached", pulling("wanted"));
    scene.create(SERVICE_ACCOUNT, "other", json!({}));
    for (key, found) in [("afterwards", "[uncached]"), ("uncached", "<nil> <nil>")] {
        hosted.create(key, key);
        hosted.wait(key, found);
    }
    assert_eq!(hosted.operators_requests(), ["serviceaccounts", "secrets/uncached", "serviceaccounts/uncached"]);
    let untracked = json!([SECRET, SERVICE_ACCOUNT].map(|kind| merged(kind.header(), json!({"runs": 1}))));
    hosted.host.wait_answer(&["audit"], |audit| audit["controllers"][0]["untracked"] == untracked);
}
