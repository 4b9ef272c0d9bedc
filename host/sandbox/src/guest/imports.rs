//! The host's side of the contract: objects, events and the log. [`reads`] has the cache.

use std::borrow::Cow;

use bytes::Bytes;
use kube_rewire_core::event::{Event, EventKind, Occasion};
use kube_rewire_core::object::{Key, Path, PathError, escape};
use kube_rewire_core::policy::FaultKind;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime::{Result, StoreContextMut};

use crate::bindings::rewire::plugin::{log, readers, types};
use crate::bindings::{CONTRACT, Plugin};
use crate::guest::reads;
use crate::guest::state::{ObjectHandle, State};
use crate::limits::stop;

type EventHandle = Resource<types::Event>;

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
    linker.allow_shadowing(true).instance(&types)?.func_wrap("[method]object.field", field)?;
    linker.instance(&format!("rewire:plugin/cache@{CONTRACT}"))?.func_wrap("find", reads::find_in_place)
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
        Ok(self.look_at(&object, || "/metadata/resourceVersion".into())?.resource_version().into())
    }

    fn generation(&mut self, object: ObjectHandle) -> Result<Option<i64>> {
        Ok(self.look_at(&object, || "/metadata/generation".into())?.generation())
    }

    fn deleting(&mut self, object: ObjectHandle) -> Result<bool> {
        Ok(self.look_at(&object, || "/metadata/deletionTimestamp".into())?.deleting())
    }

    fn label(&mut self, object: ObjectHandle, key: String) -> Result<Option<String>> {
        Ok(self.look_at(&object, || format!("/metadata/labels/{}", escape(&key)))?.label(&key).map(Cow::into_owned))
    }

    fn annotation(&mut self, object: ObjectHandle, key: String) -> Result<Option<String>> {
        Ok(self
            .look_at(&object, || format!("/metadata/annotations/{}", escape(&key)))?
            .annotation(&key)
            .map(Cow::into_owned))
    }

    fn field(&mut self, object: ObjectHandle, at: String) -> Result<Option<Vec<u8>>> {
        Ok(self.shared_field(&object, at)?.map(Into::into))
    }

    fn strings(&mut self, object: ObjectHandle, at: String) -> Result<Vec<String>> {
        let mut strings = Vec::new();
        self.look_at(&object, || at.clone())?
            .strings(&path(Path::parse(at))?, |string| strings.push(string.into_owned()));
        Ok(strings)
    }

    fn drop(&mut self, _: ObjectHandle) -> Result<()> {
        self.handles.release();
        Ok(())
    }
}

impl State {
    fn shared_field(&self, object: &ObjectHandle, at: String) -> Result<Option<Bytes>> {
        let object = self.look_at(object, || at.clone())?;
        let value = object.field(&path(Path::parse_exact(at))?);
        Ok(value.map(|value| Bytes::from_owner(object.clone()).slice_ref(value.as_bytes())))
    }

    fn event(&self) -> Result<&Event> {
        self.event.as_ref().ok_or_else(|| stop(FaultKind::Trap, "it used an event after its call"))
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
