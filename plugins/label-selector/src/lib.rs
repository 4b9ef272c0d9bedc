//! Passes events whose object, or old object, matches a label selector.

use kube_rewire_sdk::Selector;
use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::Parsed;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LabelSelector {
    selector: Parsed<Selector>,
    #[serde(default)]
    strict: bool,
}

impl Predicate for LabelSelector {
    fn filter(&self, event: &Event) -> Result<bool> {
        let matches = |object: &Object| self.selector.matches(|key| object.label(key));
        Ok(matches(event.object()) || !self.strict && event.old().is_some_and(matches))
    }
}

kube_rewire_sdk::export!(predicate: LabelSelector);

#[cfg(test)]
mod tests;
