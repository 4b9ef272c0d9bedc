//! Passes the given kinds of event.

use kube_rewire_sdk::prelude::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OfKind {
    kinds: Vec<EventKind>,
}

impl Predicate for OfKind {
    fn filter(&self, event: &Event) -> Result<bool> {
        Ok(self.kinds.contains(&event.kind()))
    }

    fn validate(&self, _: &Grants) -> Result<()> {
        if self.kinds.is_empty() {
            return Err(Error::new("setting kinds: give at least one of create, update, delete and generic"));
        }
        Ok(())
    }
}

kube_rewire_sdk::export!(predicate: OfKind);

#[cfg(test)]
mod tests;
