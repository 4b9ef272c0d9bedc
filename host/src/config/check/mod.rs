//! Warns of configurations that load, and yet will miss reconciles. Plugins are known only by their descriptions.

mod never;
mod paths;
mod readers;
mod selection;
mod subject;
mod targets;
#[cfg(test)]
mod tests;
mod traps;

pub use subject::{Describe, Warning};
use subject::{Scopes, Subject};
pub use targets::wrong_kinds;

use crate::config::{Config, PluginUse, uses};

/// Gives the warnings in the order of the file.
pub fn warnings(config: &Config, scopes: Scopes<'_>, describe: Describe<'_>) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for controller in &config.controllers {
        for watch in &controller.watches {
            let default_mapper =
                PluginUse { at: watch.at.clone(), name: "owner".into(), settings: serde_json::json!({}) };
            let mappers = watch.logic.mappers.iter().chain(watch.logic.mappers.is_empty().then_some(&default_mapper));
            let mut subject = Subject { controller, watch, scopes, described: Vec::new() };
            for used in uses(subject.predicates()).into_iter().map(|(used, _)| used).chain(mappers) {
                match describe(used) {
                    Ok(description) => subject.described.push((used, description)),
                    Err(error) => {
                        let message = format!("the plugin {:?} is not checked for traps: {error}", used.name);
                        warnings.push(subject.warn(&used.at, "bad-description", message, "fix its `describe` export"));
                    }
                }
            }
            warnings.extend([traps::all(&subject), never::passes(&subject), paths::removed(&subject)].concat());
            warnings.extend(watch.logic.mappers.iter().filter_map(|used| targets::owner_kind(&subject, used)));
            warnings.extend(readers::all(&subject));
            warnings.extend(selection::without_namespaces(&subject));
        }
    }
    warnings.sort();
    warnings.dedup();
    warnings
}
