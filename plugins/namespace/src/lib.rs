use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::Parsed;
use regex_lite::Regex;

/// Passes objects whose namespace matches one regex and not another.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
#[describe(selects_namespaces(pattern(&self.include), pattern(&self.exclude)))]
struct Namespace {
    /// An unanchored regex that must match.
    include: Option<Parsed<Regex>>,
    /// An unanchored regex that must not match.
    exclude: Option<Parsed<Regex>>,
}

impl Predicate for Namespace {
    fn filter(&self, event: &Event) -> Result<bool> {
        let namespace = event.object().namespace().unwrap_or_default();
        let matches = |regex: &Parsed<Regex>| regex.is_match(&namespace);
        Ok(self.include.as_ref().is_none_or(matches) && !self.exclude.as_ref().is_some_and(matches))
    }
}

fn pattern(regex: &Option<Parsed<Regex>>) -> Option<&str> {
    regex.as_deref().map(Regex::as_str)
}

kube_rewire_sdk::export!(predicate: Namespace);

#[cfg(test)]
mod tests;
