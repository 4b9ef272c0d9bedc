//! An HTTP reconciler that records its calls and answers as the test tells it to.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use http::header::AUTHORIZATION;
use http::{HeaderMap, Method, StatusCode};
use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::Client;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::server::Server;
use crate::{RUNTIME, eventually};

/// One reconcile.
#[derive(Clone, Debug)]
pub struct Call {
    /// The key's name.
    pub name: String,
    /// All that the host sent.
    pub body: Arc<Value>,
    /// The header of that name.
    pub traceparent: Option<String>,
    /// How many calls for this controller and key came before.
    pub earlier: usize,
    /// When it came.
    pub at: Instant,
    /// When it came, by the wall clock.
    pub time: Timestamp,
    /// What [`Reply::reading`] got, with each status.
    pub answers: Vec<(u16, Value)>,
}

impl Call {
    /// Where this run reads the cache.
    pub fn cache_url(&self) -> &str {
        self.body["cache"]["url"].as_str().expect("the request has the cache's URL")
    }

    /// Reads a path below [`Self::cache_url`].
    pub fn read(&self, path: &str) -> (u16, Value) {
        self.request(Method::GET, path)
    }

    /// As [`Self::read`], with any method.
    pub fn request(&self, method: Method, path: &str) -> (u16, Value) {
        RUNTIME.block_on(self.send(method, path))
    }

    async fn send(&self, method: Method, path: &str) -> (u16, Value) {
        static CLIENT: LazyLock<Client> =
            LazyLock::new(|| Client::builder().no_proxy().tls_certs_only([]).build().unwrap());
        let response = CLIENT.request(method, format!("{}{path}", self.cache_url())).send().await.unwrap();
        (response.status().as_u16(), serde_json::from_slice(&response.bytes().await.unwrap()).unwrap())
    }
}

/// The names of the keys, sorted, each as often as it ran.
pub fn names(calls: &[Call]) -> Vec<&str> {
    let mut names: Vec<_> = calls.iter().map(|call| call.name.as_str()).collect();
    names.sort_unstable();
    names
}

/// Holds replies back until the test opens it.
#[derive(Clone)]
pub struct Gate(Arc<Semaphore>);

impl Gate {
    /// A gate that is shut.
    pub fn shut() -> Self {
        Self(Arc::new(Semaphore::new(0)))
    }

    /// Lets every reply through from now on.
    pub fn open(&self) {
        self.0.close();
    }
}

/// An answer to one call.
#[derive(Clone)]
pub struct Reply {
    status: StatusCode,
    body: String,
    gate: Option<Gate>,
    delay: Duration,
    reads: Vec<String>,
}

impl Reply {
    /// Success, with an empty body.
    pub fn done() -> Self {
        Self::raw(200, "")
    }

    /// Status 200 with this body.
    pub fn json(body: Value) -> Self {
        Self::raw(200, &body.to_string())
    }

    /// Any status and body.
    pub fn raw(status: u16, body: &str) -> Self {
        let status = status.try_into().unwrap();
        Self { status, body: body.to_owned(), gate: None, delay: Duration::ZERO, reads: Vec::new() }
    }

    /// Sent once the gate is open.
    pub fn behind(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// Reads these paths below the cache's URL first. The call is recorded once they are answered.
    pub fn reading(self, reads: impl IntoIterator<Item = String>) -> Self {
        Self { reads: reads.into_iter().collect(), ..self }
    }

    /// Sent after some time, as by a slow reconciler.
    pub fn taking(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

struct Record {
    script: Box<dyn FnMut(&Call) -> Reply + Send>,
    calls: Vec<Call>,
    /// How many of `calls` the test has taken.
    taken: usize,
    counts: HashMap<String, usize>,
    /// The `Authorization` header without which a call is refused and not recorded.
    authorization: Option<String>,
}

/// A reconciler on loopback. It answers with success until it is given a script.
pub struct Reconciler {
    server: Server,
    record: Arc<Mutex<Record>>,
}

impl Reconciler {
    /// Speaks plain HTTP and wants no token.
    pub fn http() -> Self {
        let script = Box::new(|_: &Call| Reply::done());
        let record = Record { script, calls: Vec::new(), taken: 0, counts: HashMap::new(), authorization: None };
        let record = Arc::new(Mutex::new(record));
        Self {
            server: Server::start(Router::new().route("/reconcile", post(handle)).with_state(record.clone())),
            record,
        }
    }

    /// Speaks HTTPS under an authority of its own, and wants a token.
    pub fn https() -> Self {
        let reconciler = Self::http();
        reconciler.server.new_authority();
        reconciler.rotate_token();
        reconciler
    }

    /// Writes a new token to the token file, and refuses the old one.
    pub fn rotate_token(&self) {
        self.record.lock().authorization = Some(self.server.new_token());
    }

    /// A controller's `reconciler` entry that points here.
    pub fn config(&self) -> Value {
        let mut http = json!({"url": self.server.url() + "/reconcile", "timeout": "10m"});
        if self.record.lock().authorization.is_some() {
            http["caFile"] = json!(self.server.authority_file());
            http["bearerTokenFile"] = json!(self.server.token_file());
        }
        json!({"http": http})
    }

    /// Decides each answer from now on.
    pub fn script(&self, script: impl FnMut(&Call) -> Reply + Send + 'static) {
        self.record.lock().script = Box::new(script);
    }

    /// Every call so far, taken or not.
    pub fn calls(&self) -> Vec<Call> {
        self.record.lock().calls.clone()
    }

    /// Waits until the key of this name has run `count` times, and returns all its calls, taken or not.
    #[track_caller]
    pub fn wait_for(&self, name: &str, count: usize) -> Vec<Call> {
        eventually(|| {
            let record = self.record.lock();
            let calls: Vec<_> = record.calls.iter().filter(|call| call.name == name).cloned().collect();
            let seen = calls.len();
            (seen >= count).then_some(calls).ok_or_else(|| format!("{name} ran {seen} times, not {count}"))
        })
    }

    /// Takes the next `count` calls, waiting for them.
    #[track_caller]
    pub fn take(&self, count: usize) -> Vec<Call> {
        self.take_by(&format!("{count} calls"), |calls| (calls.len() >= count).then_some(count))
    }

    /// Takes the calls up to the next one for `marker`, waiting for it, and returns those before it.
    #[track_caller]
    pub fn take_before(&self, marker: &str) -> Vec<Call> {
        let mut calls = self.take_by(marker, |calls| Some(calls.iter().position(|call| call.name == marker)? + 1));
        calls.pop();
        calls
    }

    #[track_caller]
    fn take_by(&self, awaited: &str, length: impl Fn(&[Call]) -> Option<usize>) -> Vec<Call> {
        eventually(|| {
            let mut record = self.record.lock();
            let fresh = &record.calls[record.taken..];
            let Some(length) = length(fresh) else {
                let last = names(&fresh[fresh.len().saturating_sub(20)..]);
                return Err(format!("waiting for {awaited}; {} calls came, the last for {last:?}", fresh.len()));
            };
            let calls = fresh[..length].to_vec();
            record.taken += length;
            Ok(calls)
        })
    }
}

async fn handle(
    State(record): State<Arc<Mutex<Record>>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> (StatusCode, String) {
    let Some((mut call, reply)) = record.lock().answer(&headers, body) else {
        return (StatusCode::UNAUTHORIZED, "wrong token".into());
    };
    for path in &reply.reads {
        let answer = call.send(Method::GET, path).await;
        call.answers.push(answer);
    }
    record.lock().calls.push(call);
    if let Some(Gate(gate)) = reply.gate {
        let _closed = gate.acquire().await;
    }
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    (reply.status, reply.body)
}

impl Record {
    fn answer(&mut self, headers: &HeaderMap, body: Value) -> Option<(Call, Reply)> {
        if self.authorization.as_deref() != headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()) {
            return None;
        }
        let name = body["name"].as_str().unwrap_or_default().to_owned();
        let count = self.counts.entry(format!("{}/{}/{name}", body["controller"], body["namespace"])).or_default();
        let traceparent = headers.get("traceparent").map(|value| value.to_str().unwrap().to_owned());
        let call = Call {
            name,
            body: Arc::new(body),
            traceparent,
            earlier: *count,
            at: Instant::now(),
            time: Timestamp::now(),
            answers: Vec::new(),
        };
        *count += 1;
        let reply = (self.script)(&call);
        Some((call, reply))
    }
}
