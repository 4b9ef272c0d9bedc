//! Passes updates that change the annotations.

use std::collections::BTreeMap;

use kube_rewire_sdk::prelude::*;

const PATH: &str = "/metadata/annotations";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AnnotationsChanged {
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
        Ok(changed || !self.strict && (event.is_resync() || event.starts_deletion()))
    }
}

fn annotations(object: &Object) -> Result<BTreeMap<String, Option<String>>> {
    Ok(object.field(PATH)?.unwrap_or_default())
}

kube_rewire_sdk::export!(predicate: AnnotationsChanged);

#[cfg(test)]
mod tests;
