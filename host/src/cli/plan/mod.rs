//! `rewire plan`.

mod caches;
mod finding;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube_rewire_core::journal::ChangeAction;
use tokio::runtime::Handle;

use self::finding::Finding;
use super::flags::{CacheEndpointFlags, ConfigFlags};
use super::output::{Format, Outcome, Output, OutputArgs};
use super::show::count;
use crate::config;
use crate::error::HostError;
use crate::k8s::{Cluster, Informers};
use crate::reconciler::apply::Preview;
use crate::reconciler::{self, OpenRuns};
use crate::server;
use crate::sources::ControllerSpec;

/// How often a long plan says how far it has got.
const PROGRESS_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 no change; 1 changes; 2 something failed.")]
pub struct Args {
    /// Manifests to plan on in place of the cluster: files, folders, or - for standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Also call the HTTP reconcilers of controllers that have `children`, with "dryRun": true
    #[arg(long)]
    call_http: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    endpoint: CacheEndpointFlags,
}

/// How many findings there are of each action.
type Counts = [usize; ChangeAction::ALL.len()];

/// As with `kubectl diff`, 1 means that there are changes, so every failure is 2.
pub fn run(args: &Args) -> Outcome {
    let counts = plan(args).map_err(HostError::input)?;
    match counts[ChangeAction::Conflict as usize] + counts[ChangeAction::Error as usize] {
        0 => Ok(counts == Counts::default()),
        failures => Err(HostError::input(format!("the plan has {}", count(failures, "failure")))),
    }
}

fn plan(args: &Args) -> Result<Counts, HostError> {
    let loader = args.config.loader();
    let specs =
        Vec::from_iter(loader.load()?.specs.into_iter().filter(|spec| is_planned(&spec.config, args.call_http)));
    if !args.inputs.is_empty() {
        caches::from_files(&specs, &args.inputs)?;
    }
    Handle::current().block_on(async {
        let is_online = args.inputs.is_empty() && !specs.is_empty();
        let cluster = if is_online {
            Some(Cluster::connect(loader.cluster.clone()).await.map_err(HostError::input)?)
        } else {
            None
        };
        let _informers =
            if let Some(cluster) = &cluster { caches::from_cluster(&specs, cluster).await? } else { Vec::new() };
        let open_runs = Arc::<OpenRuns>::default();
        let CacheEndpointFlags { cache_bind_address, cache_advertise_url } = args.endpoint.clone();
        let _endpoint =
            server::cache::serve(cache_bind_address.as_ref(), cache_advertise_url, open_runs.clone(), cluster.clone())
                .await?;

        let (mut out, mut counts, informers) = (Output::new(), Counts::default(), Arc::<Informers>::default());
        for spec in specs {
            let reconciler = reconciler::configured(&spec.config.reconciler, spec.component.clone(), &open_runs)
                .map_err(HostError::input)?;
            let spec = Arc::new(spec);
            let preview =
                Preview::new(spec.clone(), reconciler, cluster.clone().map(|cluster| (cluster, informers.clone())));
            let own = report(&spec, &preview, args.output.output, &mut out).await;
            counts.iter_mut().zip(own).for_each(|(sum, count)| *sum += count);
        }
        out.finish().map(|()| counts)
    })
}

fn is_planned(controller: &config::Controller, call_http: bool) -> bool {
    let why_not = match (&controller.reconciler, &controller.children) {
        (config::Reconciler::Plugin(_), _) => return true,
        (config::Reconciler::Http(_), Some(_)) if call_http => return true,
        (config::Reconciler::Http(_), Some(_)) => "its reconciler is called only with --call-http",
        (config::Reconciler::Http(_), None) => "it has no `children`, so its reconciler may write by itself",
        (config::Reconciler::Log, _) => "it has no reconciler that this command could ask",
    };
    tracing::warn!("the controller {:?} is not planned: {why_not}", controller.name);
    false
}

async fn report(spec: &ControllerSpec, preview: &Preview, format: Format, out: &mut Output) -> Counts {
    let controller = &spec.config.name;
    let parents = preview.parents(None).await;
    let (total, mut counts, mut told_at) = (parents.len(), Counts::default(), Instant::now());
    let mut planned = std::pin::pin!(preview.changes(parents).enumerate());
    while let Some((done, (parent, changes))) = planned.next().await {
        for change in &changes {
            counts[change.action as usize] += 1;
            let finding = Finding::new(controller, &parent, change);
            if format == Format::Json { out.json(&finding) } else { finding.print(out) }
        }
        if told_at.elapsed() >= PROGRESS_EVERY {
            out.flush();
            tracing::info!("the controller {controller:?}: {} of {total} parents are planned", done + 1);
            told_at = Instant::now();
        }
    }
    let [create, update, delete, _, conflict, error] = counts;
    let parents = count(total, "parent");
    let failures = format!("{}, {}", count(conflict, "conflict"), count(error, "error"));
    if format == Format::Text {
        out.line(format_args!(
            "{controller}, over {parents}: {create} to create, {update} to update, {delete} to delete; {failures}"
        ));
    }
    if delete > spec.config.delete_budget {
        let budget = spec.config.delete_budget;
        tracing::warn!(
            "the controller {controller:?} would exceed its deleteBudget of {budget}, so a host would wait for `rewire approve`"
        );
    }
    counts
}
