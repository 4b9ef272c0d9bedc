use std::collections::BTreeMap;

use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;

const PATH: &str = "/metadata/annotations";

/// Passes updates that change the annotations.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
#[describe(looks_at(PATH), compares(self.strict))]
struct AnnotationsChanged {
    /// `true` gives exactly controller-runtime's answer, which drops more.
    #[serde(default)]
    strict: bool,
}

impl Predicate for AnnotationsChanged {
    fn filter(&self, event: &Event) -> Result<bool> {
        // `changed` is cheap, but tells absent from empty.
        let changed = event.changed(PATH)
            && match event.old() {
                Some(old) => annotations(old)? != annotations(event.object())?,
                None => true,
            };
        Ok(changed || !self.strict && (event.is_resync() || event.starts_deletion() || event.changes_owners()))
    }
}

fn annotations(object: &Object) -> Result<BTreeMap<String, Option<String>>> {
    Ok(object.field(PATH)?.unwrap_or_default())
}

kube_rewire_sdk::export!(predicate: AnnotationsChanged);

#[cfg(test)]
mod tests;
