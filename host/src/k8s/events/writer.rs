//! Writes a notice as a core `v1` Event. One that repeats raises the count of the first.

use std::collections::VecDeque;
use std::sync::Arc;

use http::Method;
use kube_rewire_core::text;
use serde_json::{Value, json};

use super::{Notice, Reason};
use crate::config::Origin;
use crate::k8s::env::{pod_namespace, variable};
use crate::k8s::{Cluster, RequestError};

/// The API's limit on a message, in bytes.
const MAX_MESSAGE: usize = 1024;
/// How many written Events are remembered, so that a repeat can raise their count.
const REMEMBERED: usize = 100;
const MAX_ANSWER: usize = 1 << 20;

/// The object that the Events are on.
struct InvolvedObject {
    kind: &'static str,
    namespace: String,
    name: String,
}

impl InvolvedObject {
    fn of(origin: &Origin) -> Option<Self> {
        match (pod_namespace().zip(variable("POD_NAME")), origin) {
            (Some((namespace, name)), _) => Some(Self { kind: "Pod", namespace, name }),
            (None, Origin::ConfigMap(key)) => {
                Some(Self { kind: "ConfigMap", namespace: key.namespace.clone(), name: key.name.clone() })
            }
            (None, Origin::File(_)) => None,
        }
    }
}

pub struct EventWriter {
    cluster: Arc<Cluster>,
    involved: InvolvedObject,
    /// Each written notice, with its count so far and the name of its Event. The latest is last.
    written: VecDeque<(Notice, String)>,
}

impl EventWriter {
    /// Returns `None` if there is no object to put Events on.
    pub fn new(cluster: Arc<Cluster>, origin: &Origin) -> Option<Self> {
        Some(Self { cluster, involved: InvolvedObject::of(origin)?, written: VecDeque::new() })
    }

    /// `config_uid` is that of the ConfigMap that holds the configuration.
    pub async fn post(&mut self, notice: &Notice, config_uid: Option<String>) -> Result<(), RequestError> {
        let now = jiff::Timestamp::now();
        let earlier = self.written.iter().position(|(other, _)| other.message == notice.message);
        if let Some((mut total, name)) = earlier.and_then(|index| self.written.remove(index)) {
            total.count += notice.count;
            let patch = json!({"count": count(&total), "lastTimestamp": format!("{now:.0}")});
            match self.send(Method::PATCH, &format!("/{name}"), &patch).await {
                // The server keeps an Event for an hour.
                Err(error) if error.code() == Some(404) => {}
                outcome => return outcome.map(|()| self.written.push_back((total, name))),
            }
        }
        let stem = self.involved.name[..self.involved.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let name = format!("{stem}.{:x}", now.as_nanosecond());
        self.send(Method::POST, "", &self.event(notice, config_uid, &name, now)).await?;
        if self.written.len() == REMEMBERED {
            self.written.pop_front();
        }
        self.written.push_back((notice.clone(), name));
        Ok(())
    }

    fn event(&self, notice: &Notice, config_uid: Option<String>, name: &str, now: jiff::Timestamp) -> Value {
        let InvolvedObject { kind, namespace, name: involved } = &self.involved;
        // `kubectl describe` finds an object's Events by its uid.
        let uid = if *kind == "Pod" { variable("POD_UID") } else { config_uid };
        let message = text::plain(&notice.message);
        let now = format!("{now:.0}");
        let instance = variable("POD_NAME").or_else(|| variable("HOSTNAME"));
        json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": namespace, "name": name},
            "involvedObject": {"apiVersion": "v1", "kind": kind, "namespace": namespace, "name": involved, "uid": uid},
            "type": if matches!(notice.reason, Reason::Reloaded | Reason::Swapped) { "Normal" } else { "Warning" },
            "reason": format!("{:?}", notice.reason),
            "message": message[..message.floor_char_boundary(MAX_MESSAGE)],
            "count": count(notice),
            "firstTimestamp": now,
            "lastTimestamp": now,
            "source": {"component": "rewire"},
            "reportingComponent": "rewire",
            "reportingInstance": instance,
        })
    }

    async fn send(&self, method: Method, name: &str, body: &Value) -> Result<(), RequestError> {
        let media_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let url = format!("/api/v1/namespaces/{}/events{name}", self.involved.namespace);
        let request = http::Request::builder().method(method).uri(url).header(http::header::CONTENT_TYPE, media_type);
        let request =
            request.body(body.to_string().into_bytes()).map_err(|error| RequestError::Broken(error.to_string()))?;
        self.cluster.fetch(request, MAX_ANSWER).await.map(drop)
    }
}

fn count(notice: &Notice) -> i32 {
    notice.count.try_into().unwrap_or(i32::MAX)
}
