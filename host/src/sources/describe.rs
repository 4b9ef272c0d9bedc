//! Asks a configuration's plugins for their descriptions.

use std::cell::RefCell;
use std::collections::HashMap;

use kube_rewire_sandbox::{DescribeError, Description, Sandbox};

use super::Inputs;
use crate::config::{Config, PluginUse, Problem, check};

/// A plugin that is among the `errors` is not compiled a second time, and gets an empty description.
pub fn describer<'a>(
    sandbox: &'a Sandbox,
    inputs: &'a Inputs,
    errors: &[Problem],
) -> impl Fn(&PluginUse) -> Result<Description, DescribeError> + use<'a> {
    let broken = Vec::from_iter(errors.iter().map(|error| error.at.clone()));
    let modules = RefCell::new(HashMap::new());
    move |used| {
        let load = || {
            let (entry, fetched) = inputs.plugins.get(&used.name).filter(|(entry, _)| !broken.contains(&entry.at))?;
            let module = sandbox.load_named(&format!("the plugin {:?}", used.name), &fetched.blob()?.bytes, &|| false);
            Some((module.ok()?, entry.limits))
        };
        match modules.borrow_mut().entry(used.name.clone()).or_insert_with(load) {
            Some((module, limits)) => module.describe(Some(&used.settings), *limits),
            None => Ok(Description::default()),
        }
    }
}

/// Logs what `check` refuses and a host runs all the same.
pub fn warn_of_wrong_kinds(config: &Config, inputs: &Inputs, sandbox: &Sandbox) {
    for Problem { at, message, .. } in check::wrong_kinds(config, &describer(sandbox, inputs, &[])) {
        tracing::warn!("{at}: {message}");
    }
}
