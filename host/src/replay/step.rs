//! One item of input, checked and with its time.

use kube_rewire_core::event::Occasion;
use kube_rewire_core::object::{Object, Scope, json};
use kube_rewire_core::text::{quote, suggest};
use kube_rewire_core::time::Moment;
use kube_rewire_input::{Item, Position};
use serde::de::DeserializeOwned;

use super::error::{Error, ItemError};
use crate::replay::recording::{CacheState, VERSION, WiredInformer, WiredWatch};

const TYPES: [&str; 7] = ["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR", "RESYNC", "GENERIC"];

#[derive(Clone)]
pub struct Step {
    pub(super) at: Position,
    pub(super) clock: Moment,
    pub(super) action: Action,
}

#[derive(Clone)]
pub(super) enum Action {
    Nothing,
    /// An object that stands outside any watch event.
    Plain(RawObject),
    /// A watch event. It and `Delete` carry the informer's id, if a recording names one.
    Put(RawObject, Option<u64>),
    Delete(RawObject, Option<u64>),
    /// A cached object comes again: to one watch, or to all of its kind.
    Repeat(RawObject, Occasion, Option<Target>),
    Header,
    Wiring(Vec<WiredInformer>, Vec<WiredWatch>),
    Listed(RawObject, u64),
    State(u64, CacheState, Option<Scope>),
    Start(Target),
    Sweep(Target),
}

/// A controller and one of its watches.
pub(super) type Target = (String, String);

/// An object of which only the type is checked. One that nothing watches or reads may be any manifest.
#[derive(Clone)]
pub(super) struct RawObject {
    pub api_version: String,
    pub kind: String,
    pub text: String,
}

impl Step {
    /// `clock` is the time at this item.
    pub fn new(mut item: Item, clock: Moment) -> Result<Self, Error> {
        let action = action(&mut item).map_err(|why| Error::Item(item.at.clone(), why))?;
        Ok(Self { at: item.at, clock, action })
    }

    pub fn begins_recording(&self) -> bool {
        matches!(self.action, Action::Header)
    }

    pub(super) fn object(&self, raw: &RawObject) -> Result<Object, Error> {
        Object::parse(raw.text.as_str())
            .map_err(|error| Error::Item(self.at.clone(), ItemError::Object(raw.kind.clone(), error)))
    }
}

fn action(item: &mut Item) -> Result<Action, ItemError> {
    let Some(kind) = item.kind.take() else { return raw_object(item).map(Action::Plain) };
    let target = |item: &Item| Ok::<_, ItemError>((member(item, "controller")?, member(item, "watch")?));
    Ok(match kind.as_str() {
        "ADDED" | "MODIFIED" => Action::Put(raw_object(item)?, member(item, "informer")?),
        "DELETED" => Action::Delete(raw_object(item)?, member(item, "informer")?),
        "RESYNC" | "GENERIC" => {
            let occasion = if kind == "RESYNC" { Occasion::Resync } else { Occasion::Live };
            Action::Repeat(raw_object(item)?, occasion, target(item).ok())
        }
        "BOOKMARK" => Action::Nothing,
        "ERROR" => {
            let status: serde_json::Value =
                serde_json::from_str(item.object.as_deref().unwrap_or_default()).unwrap_or_default();
            let message = kube_rewire_core::text::message(status["message"].as_str().unwrap_or("no message"));
            let at = &item.at;
            tracing::warn!("{at}: the server ended this watch, so events may be missing from here on: {message}");
            Action::Nothing
        }
        "RECORDING" => match member::<u64>(item, "version")? {
            1..=VERSION => Action::Header,
            version => return Err(ItemError::NewerFormat(version)),
        },
        "WIRING" => Action::Wiring(member(item, "informers")?, member(item, "watches")?),
        "LISTED" => Action::Listed(raw_object(item)?, member(item, "informer")?),
        "STATE" => Action::State(member(item, "informer")?, member(item, "state")?, member(item, "scope")?),
        "START" => Action::Start(target(item)?),
        "SWEEP" => Action::Sweep(target(item)?),
        "STOPPED" => {
            let reason = kube_rewire_core::text::message(&member::<String>(item, "reason")?);
            tracing::warn!("{}: the recording stopped here while its host went on: {reason}", item.at);
            Action::Nothing
        }
        other => {
            let advice = suggest(other, TYPES)
                .map_or(format!("use one of {}", TYPES.join(", ")), |near| format!("did you mean {near:?}?"));
            return Err(ItemError::UnknownType { found: kind, advice });
        }
    })
}

fn member<T: DeserializeOwned>(item: &Item, name: &'static str) -> Result<T, ItemError> {
    T::deserialize(item.extra.get(name).unwrap_or(&serde_json::Value::Null))
        .map_err(|error| ItemError::Member(name, error))
}

fn raw_object(item: &mut Item) -> Result<RawObject, ItemError> {
    let text = item.object.take().ok_or(ItemError::NoObject)?;
    let field = |name: &'static str| {
        let value = json::member(&text, 0, name).and_then(|at| json::unquote(json::value_at(&text, at)?));
        value.filter(|value| !value.is_empty()).map(String::from).ok_or_else(|| {
            let members = json::members(&text);
            let near = suggest(name, members.keys().map(AsRef::as_ref).filter(|other| *other != name));
            let advice = near.map(|near| format!("; did you mean it by {}?", quote(near))).unwrap_or_default();
            ItemError::NoType { name, advice }
        })
    };
    let api_version = field("apiVersion")?;
    let kind = field("kind")?;
    // Taken for another kind, the object would be skipped in silence.
    if let Some(name) = [&api_version, &kind].into_iter().find(|name| !name.bytes().all(|b| b.is_ascii_graphic())) {
        return Err(ItemError::BadType(name.clone()));
    }
    Ok(RawObject { api_version, kind, text })
}
