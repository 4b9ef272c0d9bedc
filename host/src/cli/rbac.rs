//! `rewire rbac`.

use std::time::Duration;

use serde_json::{Value, json};

use super::flags::{ConfigFlags, RbacFlags, object_name};
use super::output::{Outcome, Output};
use crate::error::HostError;
use crate::k8s::rbac::{Account, HostPlacement, Kinds};
use crate::k8s::{Cluster, ClusterOptions, rbac};

/// Discovery only confirms the guessed plurals and scopes, so it is not worth a long wait.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The ServiceAccount that the roles are bound to
    #[arg(long, value_name = "NAME", default_value = "rewire", value_parser = object_name)]
    service_account: String,
    /// The name of the roles and their bindings [default: NAMESPACE-ACCOUNT]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    name: Option<String>,
    /// Guess the plurals and scopes of custom kinds, and ask no cluster for them
    #[arg(long)]
    offline: bool,
    /// How to print
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    rbac: RbacFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "text")]
    Yaml,
    Json,
}

pub fn run(args: &Args) -> Outcome {
    let loader = args.config.loader();
    let options = args.rbac.options();
    let origin = loader.origin()?;
    let config = loader.text_only()?;
    let mut kinds = Kinds::of(&config);
    if !args.offline && !kinds.guesses().is_empty() {
        tokio::runtime::Handle::current().block_on(discover(&mut kinds, &loader.cluster))?;
    }
    let guesses = kinds.guesses().join(", ");
    if !guesses.is_empty() {
        tracing::warn!("no cluster has confirmed these custom kinds, so their names are guesses: {guesses}");
    }

    for controller in config.controllers.iter().filter(|controller| controller.any_kind.is_some()) {
        let name = &controller.name;
        tracing::warn!(
            "the controller {name:?} reads \"*\", whose kinds cannot be known; grant list and watch on them too"
        );
    }

    let election = &options.election;
    let stated = election.namespace.as_ref();
    let namespace = options.namespace.as_ref().or(stated).map_or("default", String::as_str).to_owned();
    // All shards run under one account.
    let shards = election.shard.map_or(vec![None], |shard| shard.all().map(Some).collect());
    let placement = HostPlacement { lease_namespace: stated.unwrap_or(&namespace).clone(), namespace, shards };
    let needs = rbac::needs(&config, &origin, &kinds, &options, &placement);
    let name = args.name.clone().unwrap_or_else(|| format!("{}-{}", placement.namespace, args.service_account));
    let items =
        rbac::roles(&needs, &name, &Account { namespace: placement.namespace, name: args.service_account.clone() });

    let mut out = Output::new();
    match args.output {
        Format::Json => out.json(&json!({"apiVersion": "v1", "kind": "List", "items": items})),
        Format::Yaml => out.raw(items.iter().map(yaml).collect::<Vec<_>>().join("---\n")),
    }
    out.finish().map(|()| true)
}

async fn discover(kinds: &mut Kinds, options: &ClusterOptions) -> Result<(), HostError> {
    match Cluster::connect(options.clone()).await {
        Ok(cluster) => _ = tokio::time::timeout(DISCOVERY_TIMEOUT, kinds.discover(&cluster)).await,
        Err(error) if options.kubeconfig.is_some() || options.context.is_some() => return Err(HostError::input(error)),
        Err(_) => {}
    }
    Ok(())
}

/// Every string is quoted, because kubectl reads a namespace called `no` or `1e3` as something else.
fn yaml(manifest: &Value) -> String {
    let block = |members: &Value| {
        let members = members.as_object().into_iter().flatten();
        members.map(|(name, value)| format!("{name}: {value}")).collect::<Vec<_>>().join("\n  ")
    };
    let member = |(name, value): (&String, &Value)| match value {
        Value::Object(_) => format!("{name}:\n  {}\n", block(value)),
        Value::Array(items) => {
            items.iter().fold(format!("{name}:\n"), |text, item| format!("{text}- {}\n", block(item)))
        }
        _ => format!("{name}: {}\n", value.as_str().unwrap_or_default()),
    };
    manifest.as_object().into_iter().flatten().map(member).collect()
}
