//! `rewire check` and `rewire schema`.

mod cluster;

use serde::Serialize;
use tokio::runtime::Handle;

use self::cluster::ClusterCheck;
use super::flags::ConfigFlags;
use super::output::{Outcome, Output, OutputArgs};
use super::show::count;
use crate::config;
use crate::config::check::Warning;
use crate::config::{Place, Problem, Problems, check};
use crate::error::HostError;
use crate::sources::describer;

#[derive(clap::Args)]
pub struct Args {
    /// Exit with 1 if there is a warning
    #[arg(long)]
    deny_warnings: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    cluster: ClusterCheck,
}

#[derive(Serialize)]
struct Report<'a> {
    /// Whether there is no error.
    valid: bool,
    errors: Vec<Finding<'a>>,
    warnings: Vec<Finding<'a>>,
}

#[derive(Serialize)]
struct Finding<'a> {
    file: &'a str,
    /// Null where the whole file is meant.
    line: Option<usize>,
    column: Option<usize>,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<&'a str>,
}

impl<'a> Finding<'a> {
    fn new(at: &'a Place, message: String) -> Self {
        let (line, column) = (at.line > 0).then_some((at.line, at.column)).unzip();
        Self { file: &at.file, line, column, message, code: None, remedy: None }
    }
}

pub fn run(args: &Args) -> Outcome {
    let loader = args.config.loader();
    let (origin, inputs) = loader.gather()?;
    let mut unavailable = None;
    let (mut errors, config) = match loader.examine(&origin, &inputs) {
        Ok(Ok(loaded)) => (Vec::new(), Some(loaded.config)),
        Ok(Err((Problems(errors), config))) => (errors, config),
        // A missing permission may be why a source cannot be read, so the other permissions are still checked.
        Err(error) if args.cluster.is_asked() => {
            unavailable = Some(Problem::new(Place::whole_file(loader.config.display()), error.to_string()));
            (Vec::new(), Some(loader.text_only()?))
        }
        Err(error) => return Err(error),
    };
    let loads = errors.is_empty();
    let asked = config.as_ref().filter(|_| loads && args.cluster.is_asked());
    let verdict = asked.map(|config| Handle::current().block_on(args.cluster.run(config, &loader))).transpose()?;
    let scopes = |api_version: &str, kind: &str| verdict.as_ref()?.kinds.scope(api_version, kind);
    let sandbox = loader.sandbox()?;
    let describe = describer(&sandbox, &inputs, &errors);
    let mut warnings = config.as_ref().map(|config| check::warnings(config, &scopes, &describe)).unwrap_or_default();
    errors.extend(config.iter().flat_map(|config| check::wrong_kinds(config, &describe)));
    if let Some(verdict) = verdict {
        errors.extend(verdict.errors.into_iter().chain(unavailable));
        warnings.extend(verdict.warnings);
    }
    let report = Report {
        valid: errors.is_empty(),
        errors: errors.iter().map(|problem| Finding::new(&problem.at, problem.text())).collect(),
        warnings: (warnings.iter())
            .map(|Warning { at, code, message, remedy }| Finding {
                code: Some(code),
                remedy: Some(remedy),
                ..Finding::new(at, message.clone())
            })
            .collect(),
    };
    args.output.print(&report, |_, out| {
        for warning in &warnings {
            out.line(warning);
            out.line(format_args!("  remedy: {}", warning.remedy));
        }
        if let Some(config) = config.as_ref().filter(|_| errors.is_empty()) {
            let watches: usize = config.controllers.iter().map(|controller| controller.watches.len()).sum();
            let file = loader.config.display();
            let controllers = count(config.controllers.len(), "controller");
            let watches = format!("{watches} watch{}", if watches == 1 { "" } else { "es" });
            out.line(format_args!("{file} loads: {controllers}, {watches}, {}", count(warnings.len(), "warning")));
            if args.cluster.is_asked() {
                out.line("The cluster has the kinds and the permissions that it needs");
            }
        }
    })?;
    if errors.is_empty() {
        Ok(warnings.is_empty() || !args.deny_warnings)
    } else if loads {
        Err(HostError::failure(Problems(errors)))
    } else {
        Err(HostError::input(Problems(errors)))
    }
}

#[derive(clap::Args)]
pub struct SchemaArgs {
    /// Print the OpenAPI description of the admin API instead
    #[arg(long)]
    openapi: bool,
    /// It is JSON either way
    #[arg(short, long = "output", value_name = "FORMAT", value_parser = ["json"], hide = true)]
    output: Option<String>,
}

pub fn schema(args: &SchemaArgs) -> Outcome {
    let mut out = Output::new();
    out.raw(format!("{:#}\n", if args.openapi { crate::server::api::openapi() } else { config::schema() }));
    out.finish().map(|()| true)
}
