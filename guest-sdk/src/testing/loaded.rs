//! A configured plugin, called as the host would call it.

use std::cell::RefCell;
use std::fmt;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::document::Document;
use super::event::unix_millis;
use super::{Host, Reconciled, TestEvent, call};
use crate::plugin::{self, Check};
use crate::request::is_key;
use crate::{Error, Event, Failure, Mapper, Object, Predicate, Reconciler, Request, Result, reconciler};

const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// The most bytes in a namespace and a name together.
const MAX_KEY: usize = 4096;
const LOW_PRIORITY: i32 = -100;

/// A plugin that [`Host::predicate`], [`Host::mapper`] or [`Host::reconciler`] has configured.
pub struct Loaded<T> {
    plugin: T,
    host: Host,
    logs: RefCell<Vec<String>>,
}

impl<T: DeserializeOwned> Loaded<T> {
    pub(super) fn new(host: &Host, settings: &Value, check: Check<T>) -> Result<Self> {
        let logs = RefCell::default();
        let plugin =
            call::run(&host.unsynced(), &logs, || plugin::configure(settings.to_string().as_bytes(), &[check]))?;
        Ok(Self { plugin, host: host.clone(), logs })
    }

    /// Every line that the plugin has logged, as `level: message`.
    pub fn logs(&self) -> Vec<String> {
        self.logs.borrow().clone()
    }
}

impl<T: Predicate> Loaded<T> {
    /// Whether the event passes.
    pub fn filter(&self, event: &TestEvent) -> Result<bool> {
        call::run(&self.host, &self.logs, || self.plugin.filter(&Event::new(event)))
    }
}

impl<T: Mapper> Loaded<T> {
    /// The requests as the host takes them, sorted by key. One that cannot be a key is an error.
    ///
    /// Requests for one key become one, with the shortest delay and the highest priority.
    pub fn requests(&self, event: &TestEvent) -> Result<Vec<Request>> {
        let mut requests = call::run(&self.host, &self.logs, || self.plugin.requests(&Event::new(event)))?;
        for request in &mut requests {
            request.namespace.take_if(|namespace| namespace.is_empty());
            request.after = Duration::from_millis(request.after_millis()).min(YEAR);
            let length = request.name.len() + request.namespace.as_ref().map_or(0, String::len);
            if !is_key(&request.name) || !request.namespace.as_deref().is_none_or(is_key) || length > MAX_KEY {
                return Err(Error::new(format!("the request \"{request}\" is not a key")));
            }
        }
        requests.sort();
        let own = if event.is_initial_list() || event.is_resync() { LOW_PRIORITY } else { 0 };
        requests.dedup_by(|later, kept| {
            let same = (&later.namespace, &later.name) == (&kept.namespace, &kept.name);
            if same && later.priority.unwrap_or(own) > kept.priority.unwrap_or(own) {
                kept.priority = later.priority;
            }
            same
        });
        Ok(requests)
    }

    /// The keys of [`requests`](Self::requests), as `namespace/name` or `name`.
    pub fn keys(&self, event: &TestEvent) -> Result<Vec<String>> {
        Ok(self.requests(event)?.iter().map(Request::to_string).collect())
    }
}

impl<T: Reconciler> Loaded<T> {
    /// What should exist for `parent`, at the Unix epoch. The parent needs only the fields that the plugin reads.
    ///
    /// An answer that the host would refuse under any configuration, such as a child with no name, is a failure.
    ///
    /// ```
    /// use kube_rewire_sdk::prelude::*;
    /// use kube_rewire_sdk::testing::{Host, json, yaml};
    ///
    /// #[derive(Deserialize)]
    /// struct Account;
    ///
    /// impl Reconciler for Account {
    ///     fn reconcile(&self, app: &Object, _: &Context) -> Result<Desired, Failure> {
    ///         let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": app.name()}});
    ///         Ok(Desired::new().children([account]))
    ///     }
    /// }
    ///
    /// let plugin = Host::new().reconciler::<Account>(json!({}))?;
    /// assert_eq!(plugin.reconcile(yaml("metadata: {name: shop}"))?.keys(), ["shop"]);
    /// # Ok::<(), Failure>(())
    /// ```
    pub fn reconcile(&self, parent: Value) -> Result<Reconciled, Failure> {
        self.reconcile_at(parent, SystemTime::UNIX_EPOCH)
    }

    /// As [`reconcile`](Self::reconcile), at this time.
    pub fn reconcile_at(&self, parent: Value, now: SystemTime) -> Result<Reconciled, Failure> {
        let parent = Object::new(Document::new(parent));
        let run = || Ok(reconciler::answer(&self.plugin, &parent, unix_millis(now)));
        Reconciled::parse(&call::run(&self.host, &self.logs, run)??)
    }
}

impl<T> fmt::Debug for Loaded<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Loaded<{}>", std::any::type_name::<T>())
    }
}
