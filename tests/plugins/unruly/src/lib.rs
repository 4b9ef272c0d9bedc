//! A predicate and a mapper that misbehaves as its settings say.
//!
//! If it lives through that, it passes the event, or requests the object's name.

mod act;

use act::Act;
use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;

#[derive(Default, Deserialize, Describe)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[describe(looks_at(self.described_path()))]
struct Unruly {
    does: Option<Act>,
    /// It does so for objects whose name starts with this.
    on: String,
    /// It does so in `configure`, if the act needs no event.
    at_start: bool,
    /// Goes ahead of each name that it requests, which tells versions apart.
    prefix: String,
    /// What it does in `describe`, if the act needs no event.
    describing: Option<Act>,
    /// The path that its description gives, unchecked.
    looks_at: String,
}

impl Unruly {
    fn described_path(&self) -> &str {
        _ = self.describing.as_ref().map(Act::alone);
        &self.looks_at
    }

    /// The names that the act comes up with, if any.
    fn misbehave(&self, event: &Event) -> Result<Option<Vec<String>>> {
        match &self.does {
            Some(act) if event.object().name().starts_with(&self.on) => act.on(event),
            _ => Ok(None),
        }
    }
}

impl Predicate for Unruly {
    fn filter(&self, event: &Event) -> Result<bool> {
        self.misbehave(event).map(|_| true)
    }
}

impl Mapper for Unruly {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let (object, namespace) = (event.object(), event.object().namespace().unwrap_or_default());
        let names = self.misbehave(event)?.unwrap_or_else(|| vec![object.name()]);
        Ok(names.into_iter().map(|name| Request::namespaced(&namespace, self.prefix.clone() + &name)).collect())
    }

    fn validate(&self, _: &Grants) -> Result<()> {
        self.does.iter().filter(|_| self.at_start).try_for_each(|act| act.alone().map(drop))
    }
}

kube_rewire_sdk::export!(predicate + mapper: Unruly);
