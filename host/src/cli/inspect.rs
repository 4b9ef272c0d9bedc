//! `rewire inspect`.

use std::path::Path;
use std::time::Duration;

use kube_rewire_core::policy::Limits;
use kube_rewire_core::text::no_such;
use kube_rewire_sandbox::{Interfaces, Kind, Module};
use serde::Serialize;
use serde_json::{Value, json};

use super::flags::{ClusterFlags, RegistryFlags};
use super::output::{Outcome, Output};
use super::plugins::{self, Setting, Summary};
use crate::config::{Place, Plugin, Source};
use crate::error::HostError;
use crate::k8s::{Cluster, ConnectError};
use crate::sources::{Blob, Fetched, Sources, bundled};

#[derive(clap::Args)]
pub struct Args {
    /// A file, a bundled plugin's name, configmap://NAMESPACE/NAME/KEY or oci://REFERENCE
    #[arg(value_name = "PLUGIN")]
    plugin: String,
    #[command(flatten)]
    flags: plugins::Flags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    registry: RegistryFlags,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    source: String,
    roles: Vec<&'static str>,
    contract: Option<&'a str>,
    size: usize,
    digest: &'a str,
    exports: &'a [String],
    imports: &'a [String],
    /// Null unless the plugin is bundled.
    bundled: Option<Value>,
    /// Why this host cannot load the plugin.
    problem: Option<String>,
    #[serde(flatten)]
    summary: &'a Summary,
    /// Why the summary is empty, if the plugin's `describe` failed.
    description_problem: Option<String>,
}

pub fn run(args: &Args) -> Outcome {
    let source = source(&args.plugin)?;
    let Blob { bytes, digest } = fetch(&source, args)?;
    let refuse = |why: &str| HostError::input(format!("{source}: {why}"));
    let interfaces = Interfaces::read(&bytes).map_err(|why| refuse(&why.to_string()))?;
    let sandbox = args.flags.compile.sandbox()?;
    let roles = interfaces.roles();
    let module = sandbox.load_named(&source.to_string(), &bytes, &|| false);
    let described = module.as_ref().ok().map(|module| module.describe(None, Limits::default())).transpose();
    let description_problem = described.as_ref().err().map(ToString::to_string);
    let summary = Summary::from(described.ok().flatten().unwrap_or_default());
    let Summary { purpose, settings, .. } = &summary;
    let report = Report {
        source: source.to_string(),
        problem: module.map_or_else(|error| Some(error.to_string()), |module| problem(&module)),
        roles,
        contract: interfaces.contract(),
        size: bytes.len(),
        digest: &digest,
        exports: &interfaces.exports,
        imports: &interfaces.imports,
        bundled: match &source {
            Source::Bundled(name) => Some(json!({"name": name, "purpose": purpose, "settings": settings})),
            _ => None,
        },
        summary: &summary,
        description_problem,
    };
    args.flags.output.print(&report, show)?;
    report.problem.map_or(Ok(true), |why| Err(refuse(&why)))
}

/// Why no configuration can use a module that has loaded.
pub fn problem(module: &Module) -> Option<String> {
    if module.roles().next().is_none() {
        return Some("it exports no predicate, mapper or reconciler".to_owned());
    }
    // A Go module has its exports from the packages that it imports, whether or not it registers a plugin with them.
    module.is_go.then(|| module.check_start().err())?.map(|fault| format!("it cannot start: {fault}"))
}

/// A bare word is a bundled plugin's name, unless a file has that name.
fn source(text: &str) -> Result<Source, HostError> {
    let is_word = !text.contains(['/', '.', ':']);
    if is_word && !Path::new(text).is_file() {
        return match bundled::get(text) {
            Some(_) => Ok(Source::Bundled(text.to_owned())),
            None => Err(HostError::input(no_such("file or bundled plugin", text, bundled::names()))),
        };
    }
    text.parse().map_err(HostError::input)
}

fn fetch(source: &Source, args: &Args) -> Result<Blob, HostError> {
    let cluster = match source {
        Source::ConfigMap(_) => tokio::runtime::Handle::current().block_on(Cluster::connect(args.cluster.options())),
        _ => Err(ConnectError::NotTried),
    };
    let mut sources = Sources::new(cluster, args.registry.options(), args.flags.compile.disk());
    let plugin = Plugin {
        at: Place::default(),
        source: source.clone(),
        sha256: None,
        public_keys: Vec::new(),
        poll_interval: kube_rewire_core::time::YEAR,
        limits: Limits::default(),
        fresh_instance: false,
    };
    loop {
        match sources.plugin(&plugin) {
            Fetched::Ready(blob) => return Ok(blob),
            Fetched::Invalid(why) => return Err(HostError::input(why)),
            Fetched::Unavailable(why) => return Err(HostError::failure(why)),
            Fetched::Pending => std::thread::sleep(Duration::from_millis(20)),
        }
    }
}

fn show(report: &Report<'_>, out: &mut Output) {
    let mut section = |title: &str, lines: &[String]| {
        let none = ["none".to_owned()];
        for (index, line) in if lines.is_empty() { &none } else { lines }.iter().enumerate() {
            out.line(format_args!("{:<10}{line}", if index == 0 { title } else { "" }));
        }
    };
    section("Source", std::slice::from_ref(&report.source));
    section("Roles", &Vec::from_iter((!report.roles.is_empty()).then(|| report.roles.join(", "))));
    let Summary { purpose, settings, paths, .. } = report.summary;
    let unknown = report.description_problem.as_ref().map(|problem| format!("unknown: {problem}"));
    if let Some(purpose) = purpose.clone().or(unknown) {
        section("Purpose", &[purpose]);
    }
    if let Some(settings) = settings {
        section("Settings", &Vec::from_iter(settings.iter().map(Setting::line)));
    }
    if !paths.is_empty() {
        let of = |kind: &Option<Kind>| kind.as_ref().map(|it| format!(" of {}", it.kind)).unwrap_or_default();
        section("Looks at", &Vec::from_iter(paths.iter().map(|it| it.path.clone() + &of(&it.of))));
    }
    section("Contract", &Vec::from_iter(report.contract.map(str::to_owned)));
    section("Size", &[format!("{} bytes", report.size)]);
    section("Digest", &[report.digest.to_owned()]);
    section("Exports", report.exports);
    section("Imports", report.imports);
}
