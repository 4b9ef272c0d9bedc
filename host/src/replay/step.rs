//! One item of input, checked and with its time.

use serde::de::DeserializeOwned;

use super::Error;
use crate::config::suggest;
use crate::document::quote;
use crate::event::Occasion;
use crate::input::{Item, Position};
use crate::object::{Object, Scope, json};
use crate::record::{CacheState, Described, VERSION, WiredWatch};
use crate::time::Moment;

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
    Plain(Subject),
    /// Each with its informer, where a recording names one.
    Put(Subject, Option<u64>),
    Delete(Subject, Option<u64>),
    /// A cached object comes again: to one watch, or to all of its kind.
    Repeat(Subject, Occasion, Option<Target>),
    Header,
    Wiring(Vec<Described>, Vec<WiredWatch>),
    Listed(Subject, u64),
    State(u64, CacheState, Option<Scope>),
    Start(Target),
    Sweep(Target),
}

/// A controller and one of its watches.
pub(super) type Target = (String, String);

/// An object of which only the type is checked. One that nothing watches or reads may be any manifest.
#[derive(Clone)]
pub(super) struct Subject {
    pub api_version: String,
    pub kind: String,
    pub text: String,
}

impl Step {
    /// `clock` is the time at this item.
    pub fn new(mut item: Item, clock: Moment) -> Result<Self, Error> {
        let action = action(&mut item).map_err(|why| format!("{}: {why}", item.at))?;
        Ok(Self { at: item.at, clock, action })
    }

    pub fn begins_recording(&self) -> bool {
        matches!(self.action, Action::Header)
    }

    pub(super) fn object(&self, subject: &Subject) -> Result<Object, Error> {
        Object::parse(subject.text.as_str())
            .map_err(|error| format!("{}: cannot use this {}: {error}", self.at, subject.kind))
    }
}

fn action(item: &mut Item) -> Result<Action, String> {
    let Some(kind) = item.kind.take() else { return subject(item).map(Action::Plain) };
    let target = |item: &Item| Ok::<_, String>((member(item, "controller")?, member(item, "watch")?));
    Ok(match kind.as_str() {
        "ADDED" | "MODIFIED" => Action::Put(subject(item)?, member(item, "informer")?),
        "DELETED" => Action::Delete(subject(item)?, member(item, "informer")?),
        "RESYNC" | "GENERIC" => {
            let occasion = if kind == "RESYNC" { Occasion::Resync } else { Occasion::Live };
            Action::Repeat(subject(item)?, occasion, target(item).ok())
        }
        "BOOKMARK" => Action::Nothing,
        "ERROR" => {
            let status: serde_json::Value =
                serde_json::from_str(item.object.as_deref().unwrap_or_default()).unwrap_or_default();
            let message = crate::text::message(status["message"].as_str().unwrap_or("no message"));
            tracing::warn!(
                "{}: the server ended this watch, so events may be missing from here on: {message}",
                item.at
            );
            Action::Nothing
        }
        "RECORDING" => match member::<u64>(item, "version")? {
            1..=VERSION => Action::Header,
            version => {
                return Err(format!(
                    "the recording has the format version {version}, and this rewire reads up to {VERSION}; use a newer one"
                ));
            }
        },
        "WIRING" => Action::Wiring(member(item, "informers")?, member(item, "watches")?),
        "LISTED" => Action::Listed(subject(item)?, member(item, "informer")?),
        "STATE" => Action::State(member(item, "informer")?, member(item, "state")?, member(item, "scope")?),
        "START" => Action::Start(target(item)?),
        "SWEEP" => Action::Sweep(target(item)?),
        "STOPPED" => {
            let reason = crate::text::message(&member::<String>(item, "reason")?);
            tracing::warn!("{}: the recording stopped here while its host went on: {reason}", item.at);
            Action::Nothing
        }
        other => {
            let advice = suggest(other, TYPES)
                .map_or(format!("use one of {}", TYPES.join(", ")), |near| format!("did you mean {near:?}?"));
            return Err(format!("unknown event type {}; {advice}", quote(other)));
        }
    })
}

fn member<T: DeserializeOwned>(item: &Item, name: &str) -> Result<T, String> {
    T::deserialize(item.extra.get(name).unwrap_or(&serde_json::Value::Null))
        .map_err(|error| format!("bad {name:?}: {error}"))
}

fn subject(item: &mut Item) -> Result<Subject, String> {
    let text = item.object.take().ok_or("the watch event has no \"object\"")?;
    let field = |name: &str| {
        let value = json::member(&text, 0, name).and_then(|at| json::unquote(json::value_at(&text, at)?));
        value.filter(|value| !value.is_empty()).map(String::from).ok_or_else(|| {
            let members = json::members(&text);
            let near = suggest(name, members.keys().map(AsRef::as_ref).filter(|other| *other != name));
            let advice = near.map(|near| format!("; did you mean it by {}?", quote(near))).unwrap_or_default();
            format!("the object has no {name:?} that is text{advice}")
        })
    };
    let (api_version, kind) = (field("apiVersion")?, field("kind")?);
    // Taken for another kind, the object would be skipped in silence.
    if let Some(name) = [&api_version, &kind].into_iter().find(|name| !name.bytes().all(|b| b.is_ascii_graphic())) {
        return Err(format!(
            "{} is no apiVersion or kind: it holds a space, or something that is not ASCII",
            quote(name)
        ));
    }
    Ok(Subject { api_version, kind, text })
}
