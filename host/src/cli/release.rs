//! `rewire release`.

use reqwest::Method;

use super::client::Client;
use super::flags::ClusterFlags;
use super::output::{Outcome, Output};
use super::show::count;
use crate::error::HostError;
use crate::k8s::Cluster;
use crate::reconciler::apply::{ParentKind, Released, release};

#[derive(clap::Args)]
#[command(
    after_help = "It uses the credentials of your kubeconfig. With --admin and no --kubeconfig, that host does the work."
)]
pub struct Args {
    /// The controller's name, as its configuration had it
    controller: String,
    #[command(flatten)]
    client: Client,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(Args { controller, client, cluster }: Args) -> Outcome {
    let options = cluster.options();
    let released = if client.names_a_host() && options.kubeconfig.is_none() {
        let request = client.request(Method::POST, &["controllers", &controller, "release"])?;
        serde_json::from_slice(&client.fetch_and_report(request, show).await?).map_err(HostError::failure)?
    } else {
        let cluster = Cluster::connect(options).await.map_err(HostError::input)?;
        let kinds = ParentKind::all(&cluster).await.map_err(HostError::failure)?;
        let released = release(&cluster, &controller, &kinds, None).await;
        client.output.print(&released, show)?;
        released
    };
    Ok(released.errors.is_empty())
}

fn show(Released { controller, released, errors, forbidden }: &Released, out: &mut Output) {
    released.iter().for_each(|parent| out.line(format_args!("Released {parent}")));
    errors.iter().for_each(|error| out.line(format_args!("Failed: {error}")));
    out.line(format_args!(
        "Took the finalizer of {controller} off {}. Their children stay.",
        count(released.len(), "parent")
    ));
    if !forbidden.is_empty() {
        out.line(format_args!(
            "{} could not be looked at, for lack of the right to list them.",
            count(forbidden.len(), "kind")
        ));
    }
}
