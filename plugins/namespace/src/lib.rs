//! Passes objects whose namespace matches one regex and not another.

use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::Parsed;
use regex_lite::Regex;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Namespace {
    include: Option<Parsed<Regex>>,
    exclude: Option<Parsed<Regex>>,
}

impl Predicate for Namespace {
    fn filter(&self, event: &Event) -> Result<bool> {
        let namespace = event.object().namespace().unwrap_or_default();
        let matches = |regex: &Parsed<Regex>| regex.is_match(&namespace);
        Ok(self.include.as_ref().is_none_or(matches) && !self.exclude.as_ref().is_some_and(matches))
    }
}

kube_rewire_sdk::export!(predicate: Namespace);

#[cfg(test)]
mod tests;
