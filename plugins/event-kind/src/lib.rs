use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;

/// Passes the given kinds of event.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
#[describe(passes_only(&self.kinds))]
struct OfKind {
    /// A list of create, update, delete and generic.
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
