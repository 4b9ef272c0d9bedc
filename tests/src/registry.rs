//! A real OCI registry on loopback.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Redirect};
use axum::{Json, Router};
use http::header::{AUTHORIZATION, CONTENT_TYPE, LINK};
use http::{Method, StatusCode};
use parking_lot::Mutex;
use rewire_harness::{Identity, Process, Scratch, Tool, repository};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::server::Server;
use crate::{Finished, RUNTIME, eventually, merged, rewire};

/// The one user of a guarded registry.
pub const USER: &str = "tester";
/// That user's password.
pub const PASSWORD: &str = "open-sesame";
const HTPASSWD: &str = "tester:$2y$04$t4DRm2d/MY8IX/ohAZWra.X/iuB1X/Z4/WTWboDqYPHdqSvuC8tb.";

/// A running `docker-registry`. Its address and its content last across restarts.
pub struct Registry {
    process: Option<Process>,
    folder: Scratch,
    settings: Value,
    /// `127.0.0.1:PORT`.
    pub host: String,
}

/// The file of a bundled plugin, to stand for a user's own.
pub fn plugin_file(name: &str) -> PathBuf {
    repository().join(format!("host/bundled/{name}.wasm"))
}

/// `sha256:` and the hash of `bytes`.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().fold("sha256:".to_owned(), |text, byte| format!("{text}{byte:02x}"))
}

/// The digest of [`plugin_file`].
pub fn plugin_digest(name: &str) -> String {
    digest(fs::read(plugin_file(name)).unwrap())
}

impl Registry {
    /// Speaks plain HTTP to anyone.
    pub fn plain() -> Self {
        Self::with(json!({}))
    }

    /// Speaks HTTPS under the authority of [`Self::authority_file`], and wants [`USER`] and [`PASSWORD`].
    pub fn guarded() -> Self {
        Self::with(json!({
            "http": {"tls": {"certificate": "server.crt", "key": "server.key"}},
            "auth": {"htpasswd": {"realm": "test", "path": "htpasswd"}},
        }))
    }

    /// Has these settings of `docker-registry`.
    pub fn with(settings: Value) -> Self {
        let (folder, Identity { authority, certificate, key }) =
            (Scratch::new().unwrap(), Identity::generate().unwrap());
        let files =
            [("ca.crt", &*authority), ("server.crt", &certificate), ("server.key", &key), ("htpasswd", HTPASSWD)];
        files.into_iter().for_each(|(name, content)| _ = folder.write(name, content).unwrap());
        let base = json!({"version": 0.1, "storage": {"filesystem": {"rootdirectory": folder.path().join("data")}}});
        let mut registry = Self { process: None, folder, settings: merged(base, settings), host: "127.0.0.1:0".into() };
        registry.start();
        registry
    }

    /// Starts it again.
    pub fn start(&mut self) {
        let settings = merged(self.settings.clone(), json!({"http": {"addr": self.host}}));
        let config = self.folder.write("config.yml", settings.to_string()).unwrap();
        let (log, mut command) = (self.folder.path().join("log"), Command::new(Tool::REGISTRY.get().unwrap()));
        command.env_clear().arg("serve").arg(config).current_dir(self.folder.path());
        command.stdout(File::create(self.folder.path().join("requests")).unwrap()).stderr(File::create(&log).unwrap());
        self.process = Some(Process::spawn(&mut command).unwrap());
        self.host = eventually(|| {
            let log = fs::read_to_string(&log).unwrap();
            let address = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once([',', '"']));
            address.map(|(address, _)| address.to_owned()).ok_or_else(|| format!("the registry does not listen: {log}"))
        });
    }

    /// Kills it.
    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Freezes it: connections are accepted, and nothing answers.
    pub fn freeze(&mut self) {
        self.process.as_mut().unwrap().signal(rustix::process::Signal::STOP).unwrap();
    }

    /// The certificate of a guarded registry's authority.
    pub fn authority_file(&self) -> PathBuf {
        self.folder.path().join("ca.crt")
    }

    /// The flag that lets rewire speak plain HTTP to it.
    pub fn flag(&self) -> String {
        format!("--registry-plain-http={}", self.host)
    }

    /// The source of `team/plugin`, with `:TAG` or `@DIGEST` after it.
    pub fn source(&self, suffix: &str) -> String {
        format!("oci://{}/team/plugin{suffix}", self.host)
    }

    /// Runs `rewire push` against a plain registry, and returns the manifest's digest.
    #[track_caller]
    pub fn push(&self, file: &Path, suffix: &str) -> String {
        let pushed = Finished::run(rewire().arg("push").arg(file).args([self.source(suffix), self.flag()]));
        assert_eq!(pushed.code, Some(0), "{pushed:#?}");
        pushed.stdout.trim_end().to_owned()
    }

    /// How many requests since its start have `text` in their line of the access log.
    pub fn requests(&self, text: &str) -> usize {
        let log = fs::read_to_string(self.folder.path().join("requests")).unwrap();
        log.lines().filter(|line| line.contains(text)).count()
    }

    /// Where it keeps a blob.
    pub fn blob_file(&self, digest: &str) -> PathBuf {
        let hash = digest.trim_start_matches("sha256:");
        self.folder.path().join(format!("data/docker/registry/v2/blobs/sha256/{}/{hash}/data", &hash[..2]))
    }

    /// The manifest of `team/plugin` with this tag or digest.
    pub fn manifest(&self, name: &str) -> Value {
        let tags = self.folder.path().join("data/docker/registry/v2/repositories/team/plugin/_manifests/tags");
        let digest = fs::read_to_string(tags.join(name).join("current/link")).unwrap_or_else(|_| name.to_owned());
        serde_json::from_slice(&fs::read(self.blob_file(&digest)).unwrap()).unwrap()
    }

    /// Tags a manifest of `team/plugin` in a plain registry, as another tool would.
    pub fn put_manifest(&self, tag: &str, manifest: &Value) {
        let _runtime = RUNTIME.enter();
        let put = client().put(format!("http://{}/v2/team/plugin/manifests/{tag}", self.host));
        let put = put.header(CONTENT_TYPE, manifest["mediaType"].as_str().unwrap()).body(manifest.to_string());
        assert_eq!(RUNTIME.block_on(put.send()).unwrap().status(), StatusCode::CREATED);
    }
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// Stands before a plain registry, and adds the referrers API, which `docker-registry` lacks. A page has one referrer.
pub struct ReferrersApi {
    _server: Server,
    shared: Arc<Mutex<ReferrersState>>,
    /// `127.0.0.1:PORT`.
    pub host: String,
}

struct ReferrersState {
    registry: String,
    /// The digest of each subject, and the descriptor of what refers to it.
    referrers: Vec<(Value, Value)>,
    refusal: Option<StatusCode>,
}

impl ReferrersApi {
    /// Starts one, on plain HTTP.
    pub fn before(registry: &Registry) -> Self {
        let state = ReferrersState { registry: registry.host.clone(), referrers: Vec::new(), refusal: None };
        let shared = Arc::new(Mutex::new(state));
        let server = Server::start(Router::new().fallback(referrers_api).with_state(shared.clone()));
        Self { host: server.url().replace("http://", ""), _server: server, shared }
    }

    /// Answers each further request for referrers with this status.
    pub fn refuse(&self, status: StatusCode) {
        self.shared.lock().refusal = Some(status);
    }
}

async fn referrers_api(State(shared): State<Arc<Mutex<ReferrersState>>>, request: Request) -> axum::response::Response {
    const INDEX: &str = "application/vnd.oci.image.index.v1+json";
    let (parts, body) = request.into_parts();
    let body = axum::body::to_bytes(body, 1 << 24).await.unwrap();
    if let Some((_, subject)) = parts.uri.path().split_once("/referrers/") {
        let shared = shared.lock();
        if let Some(status) = shared.refusal {
            return status.into_response();
        }
        let page: usize = parts.uri.query().map_or(0, |query| query.trim_start_matches("page=").parse().unwrap());
        let mut rest = shared.referrers.iter().filter(|(of, _)| of == subject).map(|(_, referrer)| referrer).skip(page);
        let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": Vec::from_iter(rest.next())});
        let link = rest.next().map(|_| [(LINK, format!(r#"<{}?page={}>; rel="next""#, parts.uri.path(), page + 1))]);
        return (link, [(CONTENT_TYPE, INDEX)], index.to_string()).into_response();
    }
    let sent: Value = serde_json::from_slice(&body).unwrap_or_default();
    if let Some(subject) = sent.get("subject") {
        let mut referrer = json!({"digest": digest(&body), "size": body.len()});
        ["mediaType", "artifactType", "annotations"].into_iter().for_each(|name| referrer[name] = sent[name].clone());
        shared.lock().referrers.push((subject["digest"].clone(), referrer));
    }
    let url = format!("http://{}{}", shared.lock().registry, parts.uri);
    let answer = client().request(parts.method, url).headers(parts.headers).body(body).send().await.unwrap();
    http::Response::from(answer).into_response()
}

/// What a registry sends its clients on to: a token service at `/token`, and its storage at any other path.
pub struct Annex {
    server: Server,
    shared: Arc<Mutex<AnnexState>>,
}

#[derive(Default)]
struct AnnexState {
    storage: PathBuf,
    seen: Vec<String>,
    /// Where each request is redirected to, with `/moved` before its path.
    detour: Option<String>,
}

impl Annex {
    /// Starts one, on plain HTTP.
    pub fn start() -> Self {
        let shared = Arc::<Mutex<AnnexState>>::default();
        Self { server: Server::start(Router::new().fallback(annex).with_state(shared.clone())), shared }
    }

    /// A registry that wants a token from here, and redirects downloads to here.
    pub fn registry(&self) -> Registry {
        let registry = Registry::with(json!({
            "auth": {"silly": {"realm": self.server.url() + "/token", "service": "test"}},
            "middleware": {"storage": [{"name": "redirect", "options": {"baseurl": self.server.url()}}]},
        }));
        self.shared.lock().storage = registry.folder.path().join("data");
        registry
    }

    /// The flag that lets rewire speak plain HTTP to it.
    pub fn flag(&self) -> String {
        self.server.url().replace("http://", "--registry-plain-http=")
    }

    /// Redirects each further request to the same service under `/moved` of `next`, which may be this one.
    pub fn redirect_to(&self, next: &Self) {
        let storage = self.shared.lock().storage.clone();
        next.shared.lock().storage = storage;
        self.shared.lock().detour = Some(next.server.url());
    }

    /// Takes the requests so far, each as its method, URL, `Authorization` header and body.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.lock().seen)
    }
}

async fn annex(State(shared): State<Arc<Mutex<AnnexState>>>, request: Request) -> axum::response::Response {
    let (parts, body) = request.into_parts();
    let body = axum::body::to_bytes(body, 1 << 16).await.unwrap();
    let authorization = parts.headers.get(AUTHORIZATION).map_or("anonymous", |value| value.to_str().unwrap());
    let mut shared = shared.lock();
    shared.seen.push(format!("{} {} {authorization} {}", parts.method, parts.uri, String::from_utf8_lossy(&body)));
    if let Some(next) = shared.detour.as_ref().filter(|_| !parts.uri.path().starts_with("/moved/")) {
        return Redirect::temporary(&format!("{next}/moved{}", parts.uri)).into_response();
    }
    match (parts.method, parts.uri.path().trim_start_matches("/moved")) {
        (Method::POST, "/token") => Json(json!({"access_token": "exchanged"})).into_response(),
        (_, "/token") => Json(json!({"token": "granted"})).into_response(),
        (_, path) => fs::read(shared.storage.join(&path[1..])).map_err(|_| StatusCode::NOT_FOUND).into_response(),
    }
}
