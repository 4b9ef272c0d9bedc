use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::Parsed;
use kube_rewire_sdk::{Describe, Selector};

/// Passes events whose object, or old object, matches a label selector.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
#[describe(looks_at("/metadata/labels"), selects_labels(&self.selector))]
struct LabelSelector {
    /// A label selector in kubectl's syntax.
    selector: Parsed<Selector>,
    /// `true` gives exactly controller-runtime's answer, which drops more.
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
