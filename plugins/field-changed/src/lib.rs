use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::FieldPath;

/// Passes updates that change any of the given paths.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
#[describe(compares(self.strict))]
struct FieldChanged {
    /// A list of paths, such as /spec/replicas.
    paths: Vec<FieldPath>,
    /// `true` gives exactly controller-runtime's answer, which drops more.
    #[serde(default)]
    strict: bool,
}

impl Predicate for FieldChanged {
    fn filter(&self, event: &Event) -> Result<bool> {
        let changed = self.paths.iter().any(|path| event.changed(path));
        Ok(changed || !self.strict && (event.is_resync() || event.starts_deletion() || event.changes_owners()))
    }

    fn validate(&self, _: &Grants) -> Result<()> {
        if self.paths.is_empty() {
            return Err(Error::new("setting paths: give at least one, such as /spec/replicas"));
        }
        Ok(())
    }
}

kube_rewire_sdk::export!(predicate: FieldChanged);

#[cfg(test)]
mod tests;
