//! The host's side of the contract: objects, events, the cache and the log.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use kube_rewire_core::cache::{Cache, Candidates, Grant, Link, Query, ReadDenied, Referrers, granted};
use kube_rewire_core::event::{Event, EventKind, Occasion};
use kube_rewire_core::object::{Key, Object, Path, PathError, Scope};
use kube_rewire_core::policy::FaultKind;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime::{Result, StoreContextMut};

use crate::bindings::rewire::plugin::{cache, log, readers, types};
use crate::bindings::{CONTRACT, Plugin};
use crate::guest::state::{ObjectHandle, State};
use crate::limits::stop;

/// Conditions on fields in one `find`.
const MAX_FIELDS: usize = 64;
/// Bytes in the selector of one `find`.
const MAX_SELECTOR: usize = 16 << 10;

type EventHandle = Resource<types::Event>;
/// The answer to a search. The outer error stops the plugin, and the inner one is given to it.
type Found = Result<Result<Vec<ObjectHandle>, cache::Error>>;

fn path(parsed: Result<Path, PathError>) -> Result<Path> {
    parsed.map_err(|error| stop(FaultKind::Trap, error))
}

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    Plugin::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    // The generated binding takes a vector, which would copy a field twice on its way to the guest.
    let field = |store: StoreContextMut<'_, State>, (object, at): (ObjectHandle, String)| {
        Ok((store.data().shared_field(&object, at)?,))
    };
    let types = format!("rewire:plugin/types@{CONTRACT}");
    linker.allow_shadowing(true).instance(&types)?.func_wrap("[method]object.field", field)
}

impl types::Host for State {}

impl types::HostObject for State {
    fn api_version(&mut self, object: ObjectHandle) -> Result<String> {
        Ok(self.handles.get(&object)?.api_version().into())
    }

    fn kind(&mut self, object: ObjectHandle) -> Result<String> {
        Ok(self.handles.get(&object)?.kind().into())
    }

    fn namespace(&mut self, object: ObjectHandle) -> Result<Option<String>> {
        Ok(self.handles.get(&object)?.key().namespace().map(str::to_owned))
    }

    fn name(&mut self, object: ObjectHandle) -> Result<String> {
        Ok(self.handles.get(&object)?.key().name().into())
    }

    fn uid(&mut self, object: ObjectHandle) -> Result<String> {
        Ok(self.handles.get(&object)?.uid().into())
    }

    fn resource_version(&mut self, object: ObjectHandle) -> Result<String> {
        Ok(self.handles.get(&object)?.resource_version().into())
    }

    fn generation(&mut self, object: ObjectHandle) -> Result<Option<i64>> {
        Ok(self.handles.get(&object)?.generation())
    }

    fn deleting(&mut self, object: ObjectHandle) -> Result<bool> {
        Ok(self.handles.get(&object)?.deleting())
    }

    fn label(&mut self, object: ObjectHandle, key: String) -> Result<Option<String>> {
        Ok(self.handles.get(&object)?.label(&key).map(Cow::into_owned))
    }

    fn annotation(&mut self, object: ObjectHandle, key: String) -> Result<Option<String>> {
        Ok(self.handles.get(&object)?.annotation(&key).map(Cow::into_owned))
    }

    fn field(&mut self, object: ObjectHandle, at: String) -> Result<Option<Vec<u8>>> {
        Ok(self.shared_field(&object, at)?.map(Into::into))
    }

    fn strings(&mut self, object: ObjectHandle, at: String) -> Result<Vec<String>> {
        let mut strings = Vec::new();
        self.handles.get(&object)?.strings(&path(Path::parse(at))?, |string| strings.push(string.into_owned()));
        Ok(strings)
    }

    fn drop(&mut self, _: ObjectHandle) -> Result<()> {
        self.handles.release();
        Ok(())
    }
}

impl State {
    fn shared_field(&self, object: &ObjectHandle, at: String) -> Result<Option<Bytes>> {
        let object = self.handles.get(object)?;
        let value = object.field(&path(Path::parse_exact(at))?);
        Ok(value.map(|value| Bytes::from_owner(object.clone()).slice_ref(value.as_bytes())))
    }

    fn event(&self) -> Result<&Event> {
        self.event.as_ref().ok_or_else(|| stop(FaultKind::Trap, "it used an event after its call"))
    }

    fn readable(&self, api_version: &str, kind: &str, namespace: Option<&str>) -> Result<Arc<Cache>, cache::Error> {
        // `configure` must give the same answer at any time, so outside an event a read only tells whether it is granted.
        let open = |grant: &Grant| {
            if self.event.is_some() { grant.check_readable(namespace) } else { Err(ReadDenied::Unavailable) }
        };
        let grant = granted(&self.grants, api_version, kind, namespace);
        grant.and_then(|grant| open(grant).map(|()| grant.cache.clone())).map_err(|refusal| match refusal {
            ReadDenied::NotGranted => cache::Error::NotGranted,
            ReadDenied::KindMissing => cache::Error::KindMissing,
            ReadDenied::Unavailable => cache::Error::Unavailable,
        })
    }
}

impl types::HostEvent for State {
    fn kind(&mut self, _: EventHandle) -> Result<types::EventKind> {
        Ok(match self.event()?.kind {
            EventKind::Create => types::EventKind::Create,
            EventKind::Update => types::EventKind::Update,
            EventKind::Delete => types::EventKind::Delete,
            EventKind::Generic => types::EventKind::Generic,
        })
    }

    fn object(&mut self, _: EventHandle) -> Result<ObjectHandle> {
        self.handles.give(self.event()?.object.clone())
    }

    fn old(&mut self, _: EventHandle) -> Result<Option<ObjectHandle>> {
        self.event()?.old.clone().map(|old| self.handles.give(old)).transpose()
    }

    fn is_initial_list(&mut self, _: EventHandle) -> Result<bool> {
        Ok(self.event()?.occasion.is_initial_list())
    }

    fn is_resync(&mut self, _: EventHandle) -> Result<bool> {
        Ok(self.event()?.occasion == Occasion::Resync)
    }

    fn now(&mut self, _: EventHandle) -> Result<u64> {
        Ok(self.event()?.at.unix_ms)
    }

    fn changed(&mut self, _: EventHandle, at: String) -> Result<bool> {
        let event = self.event()?;
        let path = path(Path::parse_exact(at))?;
        Ok(event.old.as_ref().is_none_or(|old| event.object.differs(old, &path)))
    }

    fn drop(&mut self, _: EventHandle) -> Result<()> {
        Ok(())
    }
}

impl cache::Host for State {
    fn get(
        &mut self,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        name: String,
    ) -> Result<Result<Option<ObjectHandle>, cache::Error>> {
        let namespace = namespace.as_deref().filter(|namespace| !namespace.is_empty());
        let cache = match self.readable(&api_version, &kind, namespace) {
            Ok(cache) => cache,
            Err(error) => return Ok(Err(error)),
        };
        let namespace = namespace.filter(|_| cache.scope() != Some(Scope::Cluster));
        let object = Key::new(namespace, &name).ok().and_then(|key| cache.get(&key));
        Ok(Ok(object.map(|object| self.handles.give(object)).transpose()?))
    }

    fn find(
        &mut self,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        labels: Option<String>,
        fields: Vec<(String, String)>,
    ) -> Found {
        let prepared = self.searchable(&api_version, &kind, namespace);
        match prepared
            .and_then(|(cache, namespace)| Ok((cache, query(namespace, &labels.unwrap_or_default(), fields)?)))
        {
            Ok((cache, query)) => self.finish(cache.search(&query, &self.index_user)),
            Err(error) => Ok(Err(error)),
        }
    }

    fn selecting(
        &mut self,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        at: String,
        target: ObjectHandle,
        empty_selects: bool,
    ) -> Found {
        self.referrers(&api_version, &kind, namespace, at, &target, Link::Selector { empty_selects })
    }

    fn referring(&mut self, api_version: String, kind: String, at: String, target: ObjectHandle) -> Found {
        self.referrers(&api_version, &kind, None, at, &target, Link::Reference)
    }
}

impl State {
    /// The cache to search, and the namespace to search it in.
    fn searchable(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<String>,
    ) -> Result<(Arc<Cache>, Option<String>), cache::Error> {
        let namespace = namespace.filter(|namespace| !namespace.is_empty());
        let cache = self.readable(api_version, kind, namespace.as_deref())?;
        let namespace = namespace.filter(|_| cache.scope() != Some(Scope::Cluster));
        Ok((cache, namespace))
    }

    fn referrers(
        &mut self,
        api_version: &str,
        kind: &str,
        namespace: Option<String>,
        at: String,
        target: &ObjectHandle,
        link: Link,
    ) -> Found {
        let target = self.handles.get(target)?.clone();
        let prepared = self.searchable(api_version, kind, namespace).and_then(|(cache, namespace)| {
            let path = Path::parse(at).map_err(|error| cache::Error::Invalid(error.to_string()))?;
            Ok((cache, Referrers { target, path, link, namespace }))
        });
        match prepared {
            Ok((cache, search)) => self.finish(cache.referrers(&search, &self.index_user)),
            Err(error) => Ok(Err(error)),
        }
    }

    fn finish(&mut self, candidates: Candidates<impl Fn(&Object) -> bool>) -> Found {
        self.stopwatch.excuse(candidates.indexing);
        let found = candidates.finish(|| self.stopwatch.check())?;
        found.into_iter().map(|object| self.handles.give(object)).collect::<Result<_>>().map(Ok)
    }
}

fn query(namespace: Option<String>, labels: &str, fields: Vec<(String, String)>) -> Result<Query, cache::Error> {
    if fields.len() > MAX_FIELDS || labels.len() > MAX_SELECTOR {
        let limits = format!("a search has at most {MAX_FIELDS} fields, and a selector of {MAX_SELECTOR} bytes");
        return Err(cache::Error::Invalid(limits));
    }
    Query::parse(namespace, labels, fields).map_err(|error| cache::Error::Invalid(error.to_string()))
}

impl readers::Host for State {
    fn affected(&mut self, _: EventHandle) -> Result<Vec<types::Request>> {
        let event = self.event()?;
        let request = |key: Key| types::Request {
            namespace: key.namespace().map(str::to_owned),
            name: key.name().into(),
            after: 0,
            priority: None,
        };
        Ok(self.readers.iter().flat_map(|readers| readers.of(event)).map(request).collect())
    }
}

impl log::Host for State {
    fn log(&mut self, level: log::Level, message: String) -> Result<()> {
        self.output.lock().log(level, &message);
        Ok(())
    }
}
