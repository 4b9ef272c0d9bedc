use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;

/// Passes updates that change metadata.generation.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
#[describe(compares_generation, compares(self.strict))]
struct GenerationChanged {
    /// `true` gives exactly controller-runtime's answer, which drops more.
    #[serde(default)]
    strict: bool,
}

impl Predicate for GenerationChanged {
    fn filter(&self, event: &Event) -> Result<bool> {
        // The host keeps the generation parsed, while `changed` would have to find it in the object's text.
        let Some(old) = event.old() else { return Ok(true) };
        let generation = event.object().generation();
        // controller-runtime reads an absent generation as 0.
        let changed = generation.unwrap_or(0) != old.generation().unwrap_or(0);
        Ok(changed
            || !self.strict
                && (generation.is_none() || event.is_resync() || event.starts_deletion() || event.changes_owners()))
    }
}

kube_rewire_sdk::export!(predicate: GenerationChanged);

#[cfg(test)]
mod tests;
