//! Gives a mapper's keys the scope of the controller's `for` kind. A key of the other scope could name no object.

use std::sync::Arc;

use super::{Factory, Fault, FaultKind, Plugin};
use crate::cache::{Cache, Phase};
use crate::event::{Event, KeyRequest};
use crate::object::{Key, Scope};

/// What tells the scope of one watch's keys. Discovery may find it only after the mapper is built.
#[derive(Clone)]
pub struct KeyScope {
    /// The cache of the `for` watch.
    pub targets: Arc<Cache>,
    /// The `scope` on `for`.
    pub stated: Option<Scope>,
    /// The cache whose events are mapped.
    pub source: Arc<Cache>,
}

struct ScopedMapper {
    mapper: Box<dyn Plugin>,
    scope: KeyScope,
}

impl KeyScope {
    pub fn around(self, mapper: Factory) -> Factory {
        Arc::new(move |mode| Box::new(ScopedMapper { mapper: mapper(mode), scope: self.clone() }))
    }

    fn fit(&self, requests: &mut [KeyRequest], event: &Event) -> Result<(), Fault> {
        let scope = self.targets.scope().or(self.stated);
        if scope == Some(Scope::Cluster) {
            for request in requests.iter_mut().filter(|request| request.key.namespace().is_some()) {
                request.key = request.key.without_namespace();
            }
            return Ok(());
        }
        let mut bare = requests.iter().map(|request| &request.key).filter(|key| key.namespace().is_none());
        let Some(key) = bare.find(|key| self.needs_namespace(key, scope, event)) else { return Ok(()) };
        let kind = &self.targets.resource.kind;
        let advice = match scope {
            Some(_) => "have the mapper name one".to_owned(),
            None => format!("if {kind} has none, set `scope: Cluster` on `for`"),
        };
        let message = format_args!("the key {:?} has no namespace, and a {kind} needs one; {advice}", key.name());
        Err(Fault::new(FaultKind::Error, message))
    }

    fn needs_namespace(&self, key: &Key, scope: Option<Scope>, event: &Event) -> bool {
        let source_has_none = event.object.key().namespace().is_none();
        // A replayed manifest may leave its namespace to kubectl.
        let is_manifest = source_has_none && self.source.scope() == Some(Scope::Namespaced);
        if is_manifest || self.targets.get(key).is_some() {
            return false;
        }
        // Only a replay syncs without knowing the scope. It takes the default, unless the mapper chose to drop a namespace.
        scope.is_some() || source_has_none && self.targets.phase() == Phase::Synced
    }
}

impl Plugin for ScopedMapper {
    fn prepare(&mut self) -> Result<(), Fault> {
        self.mapper.prepare()
    }

    fn filter(&mut self, event: &Event) -> Result<bool, Fault> {
        self.mapper.filter(event)
    }

    fn requests(&mut self, event: &Event) -> Result<Vec<KeyRequest>, Fault> {
        let mut requests = self.mapper.requests(event)?;
        self.scope.fit(&mut requests, event)?;
        Ok(requests)
    }
}
