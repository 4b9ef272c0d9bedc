//! `rewire plugins`.

use kube_rewire_sandbox as sandbox;
use kube_rewire_sandbox::Interfaces;
use serde::Serialize;

use super::output::{Outcome, OutputArgs};
use crate::error::HostError;
use crate::sources::bundled;
use crate::sources::catalog::{CATALOG, Entry};

#[derive(Serialize)]
struct Report {
    plugins: Vec<Plugin>,
}

#[derive(Serialize)]
struct Plugin {
    #[serde(flatten)]
    entry: &'static Entry,
    roles: Vec<&'static str>,
    digest: String,
}

pub fn run(output: OutputArgs) -> Outcome {
    let describe = |entry: &'static Entry| {
        let bytes = bundled::get(entry.name).unwrap_or_default();
        Ok(Plugin {
            entry,
            roles: Interfaces::read(bytes).map_err(HostError::failure)?.roles(),
            digest: sandbox::digest(bytes),
        })
    };
    let report = Report { plugins: CATALOG.iter().map(describe).collect::<Result<_, HostError>>()? };
    output.print(&report, |report, out| {
        for Plugin { entry, roles, .. } in &report.plugins {
            out.line(format_args!("{} ({})", entry.name, roles.join(", ")));
            out.line(format_args!("  {}", entry.purpose));
            settings(entry).iter().for_each(|setting| out.line(format_args!("    {setting}")));
            out.line("");
        }
        out.line(
            "A watch uses one as NAME or {plugin: NAME, settings: {…}}. `rewire new NAME` starts one of your own.",
        );
    })?;
    Ok(true)
}

/// A line for each.
pub fn settings(entry: &Entry) -> Vec<String> {
    let need = |required| if required { " (required)" } else { "" };
    entry.settings.iter().map(|it| format!("{}{}: {}", it.name, need(it.required), it.description)).collect()
}
