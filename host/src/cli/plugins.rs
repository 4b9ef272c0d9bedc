//! `rewire plugins`, and the summary of a plugin that `rewire inspect` shares.

use kube_rewire_core::policy::Limits;
use kube_rewire_sandbox::{Description, Interfaces, LookedAt, Schema};
use serde::Serialize;

use super::flags::CompileFlags;
use super::output::{Outcome, OutputArgs};
use crate::error::HostError;
use crate::sources::bundled;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub compile: CompileFlags,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Serialize)]
struct Report {
    plugins: Vec<Plugin>,
}

#[derive(Serialize)]
struct Plugin {
    name: &'static str,
    #[serde(flatten)]
    summary: Summary,
    roles: Vec<&'static str>,
    digest: String,
}

/// What a plugin says about itself before it has settings. A member is null where the plugin does not say.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub purpose: Option<String>,
    pub settings: Option<Vec<Setting>>,
    settings_schema: Option<Schema>,
    pub paths: Vec<LookedAt>,
}

#[derive(Serialize)]
pub struct Setting {
    name: String,
    required: bool,
    description: String,
}

impl From<Description> for Summary {
    fn from(Description { purpose, settings: schema, paths, .. }: Description) -> Self {
        let settings = schema.as_ref().map(|schema| {
            Vec::from_iter(schema.properties.iter().map(|(name, property)| Setting {
                name: name.clone(),
                required: schema.required.contains(name),
                description: property["description"].as_str().unwrap_or_default().to_owned(),
            }))
        });
        Self { purpose, settings, settings_schema: schema, paths }
    }
}

impl Setting {
    pub fn line(&self) -> String {
        let need = if self.required { " (required)" } else { "" };
        let colon = if self.description.is_empty() { "" } else { ": " };
        format!("{}{need}{colon}{}", self.name, self.description)
    }
}

pub fn run(flags: &Flags) -> Outcome {
    let sandbox = flags.compile.sandbox()?;
    let describe = |&(name, bytes): &(&'static str, &[u8])| {
        let module = sandbox.load(bytes).map_err(HostError::failure)?;
        let summary = module.describe(None, Limits::default()).map_err(HostError::failure)?.into();
        let roles = Interfaces::read(bytes).map_err(HostError::failure)?.roles();
        Ok(Plugin { name, summary, roles, digest: module.digest.clone() })
    };
    let report = Report { plugins: bundled::PLUGINS.iter().map(describe).collect::<Result<_, HostError>>()? };
    flags.output.print(&report, |report, out| {
        for Plugin { name, summary, roles, .. } in &report.plugins {
            out.line(format_args!("{name} ({})", roles.join(", ")));
            summary.purpose.iter().for_each(|purpose| out.line(format_args!("  {purpose}")));
            summary.settings.iter().flatten().for_each(|setting| out.line(format_args!("    {}", setting.line())));
            out.line("");
        }
        out.line(
            "A watch uses one as NAME or {plugin: NAME, settings: {…}}. `rewire new NAME` starts one of your own.",
        );
    })?;
    Ok(true)
}
