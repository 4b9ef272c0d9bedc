//! Asks the host what its settings say, and requests the answer as a name. It is built as a component, and natively.

use std::time::Duration;

use kube_rewire_sdk::Selecting;
use kube_rewire_sdk::prelude::*;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Probe {
    Event {},
    Header {},
    Label(String),
    Annotation(String),
    Field(String),
    Strings(String),
    Changed(String),
    Get {
        kind: String,
        namespace: Option<String>,
        name: String,
    },
    Find {
        kind: String,
        namespace: Option<String>,
        labels: Option<String>,
        fields: Option<Vec<(String, String)>>,
    },
    Selecting {
        kind: String,
        namespace: Option<String>,
        path: String,
        empty: Option<bool>,
    },
    /// The target is the Node of that name, or else the event's object.
    Referring {
        kind: String,
        path: String,
        node: Option<String>,
    },
    /// Each is a namespace, a name, microseconds and a priority.
    Requests(Vec<(String, String, u64, Option<i32>)>),
    Long(usize),
    Require(String),
    Fail(String),
    Panic(String),
}

impl Mapper for Probe {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let object = event.object();
        let answer = match self {
            Self::Event {} => {
                let now = event.now().duration_since(std::time::UNIX_EPOCH)?;
                let flags = [event.is_initial_list(), event.is_resync(), event.starts_deletion()];
                format!("{:?} {flags:?} {now:?} {:?}", event.kind(), event.old().map(Object::resource_version))
            }
            Self::Header {} => {
                let names =
                    [object.api_version(), object.kind(), object.name(), object.uid(), object.resource_version()];
                format!("{names:?} {:?} {:?} {}", object.namespace(), object.generation(), object.is_deleting())
            }
            Self::Label(key) => format!("{:?}", object.label(key)),
            Self::Annotation(key) => format!("{:?}", object.annotation(key)),
            Self::Field(path) => {
                let mut value = object.field::<serde_json::Value>(path)?;
                value.iter_mut().for_each(serde_json::Value::sort_all_objects);
                value.map_or("absent".into(), |value| value.to_string())
            }
            Self::Strings(path) => format!("{:?}", object.strings(path)),
            Self::Changed(path) => event.changed(path).to_string(),
            Self::Get { kind, namespace, name } => {
                format!("{:?}", event.cache().get("v1", kind, namespace.as_deref(), name).map_err(|error| error.kind()))
            }
            Self::Find { kind, namespace, labels, fields } => {
                let query = Query::new("v1", kind).namespace(namespace.as_deref());
                let query = labels.iter().fold(query, |query, labels| query.labels(labels));
                let query = fields.iter().flatten().fold(query, |query, (path, value)| query.field(path, value));
                format!("{:?}", event.cache().find(&query).map_err(|error| error.kind()))
            }
            Self::Selecting { kind, namespace, path, empty } => {
                let search = Selecting::new("v1", kind, path).namespace(namespace.as_deref());
                let search = empty.iter().fold(search, |search, empty| search.empty_selects(*empty));
                format!("{:?}", event.cache().selecting(&search, object).map_err(|error| error.kind()))
            }
            Self::Referring { kind, path, node } => {
                let node = event.cache().get("v1", "Node", None, node.as_deref().unwrap_or_default())?;
                let found = event.cache().referring("v1", kind, path, node.as_ref().unwrap_or(object));
                format!("{:?}", found.map_err(|error| error.kind()))
            }
            Self::Requests(requests) => {
                let request = |(namespace, name, after, priority): &(String, String, u64, Option<i32>)| {
                    let request = Request::namespaced(namespace, name).after(Duration::from_micros(*after));
                    priority.iter().fold(request, |request, priority| request.priority(*priority))
                };
                return Ok(requests.iter().map(request).collect());
            }
            Self::Long(length) => return Ok(vec![Request::namespaced("a", "x".repeat(*length))]),
            Self::Require(_) => "granted".into(),
            Self::Fail(message) => return Err(Error::new(message)),
            Self::Panic(message) => explode(message),
        };
        debug!("{answer}");
        Ok(vec![Request::cluster(answer.replace('/', "|"))])
    }

    fn validate(&self, grants: &Grants) -> Result<()> {
        if let Self::Require(kind) = self { grants.require("v1", kind) } else { Ok(()) }
    }
}

impl Predicate for Probe {
    fn filter(&self, event: &Event) -> Result<bool> {
        Ok(self.requests(event)?.iter().any(|request| request.name == "true"))
    }
}

#[inline(never)]
fn explode(message: &str) -> String {
    panic!("{message}")
}

kube_rewire_sdk::export!(predicate + mapper: Probe);
