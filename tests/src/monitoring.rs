//! What watches a host: a scrape, a real Prometheus, and a receiver of traces.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use axum::Router;
use axum::routing::post;
use bytes::Bytes;
use http::HeaderMap;
use parking_lot::Mutex;
use rewire_harness::{Process, Scratch, Tool};
use serde_json::{Value, json};

use crate::server::Server;
use crate::wait::PATIENCE;
use crate::{Host, RUNTIME, eventually};

impl Host {
    /// Each series of `/metrics`, spelled as it is there.
    #[track_caller]
    pub fn metrics(&self) -> BTreeMap<String, f64> {
        let (code, text) = self.get("metrics", "/metrics");
        assert_eq!(code, 200, "{text}");
        let samples = text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
        samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
    }

    /// Waits until each of these series has its value.
    #[track_caller]
    pub fn wait_metrics(&self, wanted: &[(impl AsRef<str>, u32)]) {
        eventually(|| {
            let metrics = self.metrics();
            wanted.iter().try_for_each(|(series, value)| match (series.as_ref(), metrics.get(series.as_ref())) {
                (_, Some(found)) if *found == f64::from(*value) => Ok(()),
                (series, found) => Err(format!("{series} is {found:?}, not {value}")),
            })
        });
    }
}

/// A Prometheus on loopback that scrapes one host.
pub struct Prometheus {
    url: String,
    client: reqwest::Client,
    _process: Process,
    _folder: Scratch,
}

impl Prometheus {
    /// Scrapes and evaluates `rules` each second.
    pub fn scraping(host: &Host, rules: &Path) -> Self {
        let (folder, target) = (Scratch::new().unwrap(), host.url("metrics").replace("http://", ""));
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [rules],
            "scrape_configs": [{"job_name": "rewire", "static_configs": [{"targets": [target]}]}],
        });
        let (mut command, log) = (Command::new(Tool::PROMETHEUS.get().unwrap()), folder.path().join("log"));
        command.arg("--config.file").arg(folder.write("prometheus.yaml", config.to_string()).unwrap());
        command.arg("--storage.tsdb.path").arg(folder.path().join("data")).arg("--web.listen-address=127.0.0.1:0");
        let process = Process::spawn(command.stderr(File::create(&log).unwrap())).unwrap();
        let address = eventually(|| {
            let log = fs::read_to_string(&log).unwrap();
            let line = log.split_inclusive('\n').find(|line| line.contains("Listening on") && line.ends_with('\n'));
            line.and_then(|line| Some(line.split_once("address=")?.1.trim().to_owned())).ok_or(log.clone())
        });
        let _runtime = RUNTIME.enter();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
        Self { url: format!("http://{address}/api/v1/query"), client, _process: process, _folder: folder }
    }

    /// Waits until `query` gives a number.
    #[track_caller]
    pub fn wait_answer(&self, query: &str) {
        eventually(|| {
            let request = self.client.get(&self.url).query(&[("query", query)]);
            let text = RUNTIME.block_on(async { request.send().await?.text().await }).map_err(|e| e.to_string())?;
            let answer: Value = serde_json::from_str(&text).unwrap_or_default();
            assert_ne!(answer["status"], "error", "{query}: {text}");
            let mut samples = answer["data"]["result"].as_array().into_iter().flatten();
            samples.any(|sample| sample["value"][1] != "NaN").then_some(()).ok_or(format!("{query} gives {text}"))
        });
    }
}

/// Takes OTLP over HTTP on loopback.
pub struct Collector {
    server: Server,
    exports: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
}

impl Collector {
    /// Starts one.
    pub fn start() -> Self {
        let exports = Arc::<Mutex<Vec<_>>>::default();
        let sink = exports.clone();
        let take = async move |headers: HeaderMap, body: Bytes| sink.lock().push((headers, body));
        Self { server: Server::start(Router::new().route("/v1/traces", post(take))), exports }
    }

    /// For `OTEL_EXPORTER_OTLP_ENDPOINT`.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The requests so far.
    pub fn exports(&self) -> Vec<(HeaderMap, Bytes)> {
        self.exports.lock().clone()
    }

    /// The spans that came as JSON, each with its own and its resource's attributes as the object `attributes`.
    pub fn spans(&self) -> Vec<Value> {
        let each = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let bodies = self.exports().into_iter().map(|(_, body)| serde_json::from_slice::<Value>(&body).unwrap());
        let mut spans = Vec::new();
        for batch in bodies.flat_map(|body| each(&body["resourceSpans"])) {
            for mut span in each(&batch["scopeSpans"]).iter().flat_map(|scope| each(&scope["spans"])) {
                let pairs = [each(&batch["resource"]["attributes"]), each(&span["attributes"])].concat();
                let value = |pair: &Value| pair["value"].as_object().unwrap().values().next().cloned();
                span["attributes"] = pairs.iter().map(|pair| (pair["key"].as_str().unwrap(), value(pair))).collect();
                spans.push(span);
            }
        }
        spans
    }
}
