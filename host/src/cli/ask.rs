//! The commands that ask a running host.

use kube_rewire_core::object::Key;
use reqwest::Method;

use super::client::Client;
use super::output::{Format, Outcome, Output};
use super::show;
use crate::error::HostError;
use crate::server::CONFIRM_LIMIT;
use crate::server::api::{Approve, Audit, Done, Enqueue, FailingView, Trigger};

/// How many failing keys one request asks for.
const FAILING_PAGE: usize = 1000;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a running host's watches, the digests that really run, and why a reload was rejected
    Status(Client),
    /// Say why a key did or did not run, or what became of an object's events
    #[command(override_usage = "rewire explain [OPTIONS] CONTROLLER [NS/]NAME\n       \
                                rewire explain [OPTIONS] [CONTROLLER] --object KIND/[NS/]NAME")]
    Explain {
        #[arg(required_unless_present = "object")]
        controller: Option<String>,
        #[arg(value_name = "[NS/]NAME", required_unless_present = "object", conflicts_with = "object")]
        key: Option<Key>,
        /// Ask from the object's end
        #[arg(long, value_name = "KIND/[NS/]NAME")]
        object: Option<String>,
        /// Skip this many entries of each list
        #[arg(long, value_name = "COUNT")]
        offset: Option<usize>,
        #[command(flatten)]
        client: Client,
    },
    /// List the keys whose reads have changed with no run on its way, and count the runs that were not needed
    Audit {
        controller: Option<String>,
        /// Run those keys, and exit with 1 if one had work to do
        #[arg(long)]
        confirm: bool,
        #[command(flatten)]
        client: Client,
    },
    /// Show a controller's waiting keys, timers and hottest keys, or its failing keys
    Queue {
        controller: String,
        /// List every key whose latest run failed, with its error, its attempts and its next retry
        #[arg(long)]
        failing: bool,
        /// Entries of each list, at most 10,000 [default: 100, and all with --failing]
        #[arg(long, value_name = "COUNT")]
        limit: Option<usize>,
        /// Skip this many entries of each list
        #[arg(long, value_name = "COUNT")]
        offset: Option<usize>,
        #[command(flatten)]
        client: Client,
    },
    /// Show how each shadow differs from its live watch
    Shadow {
        /// Skip this many keys of each difference
        #[arg(long, value_name = "COUNT")]
        offset: Option<usize>,
        #[command(flatten)]
        client: Client,
    },
    /// Print a running host's caches and recent events, as replay input
    Dump(Client),
    /// Queue keys, past every predicate and mapper
    Enqueue {
        controller: String,
        #[arg(value_name = "[NS/]NAME", required = true)]
        keys: Vec<Key>,
        #[command(flatten)]
        client: Client,
    },
    /// Send a cached object through a watch as a generic event
    Trigger {
        controller: String,
        watch: String,
        #[arg(value_name = "[NS/]NAME")]
        object: Key,
        #[command(flatten)]
        client: Client,
    },
    /// Allow the deletes that a controller holds, or the new version that would make them
    Approve {
        controller: String,
        /// The hold's id, as `rewire status` shows it
        id: String,
        #[command(flatten)]
        client: Client,
    },
    /// Give each watch of a controller its cache again as an initial list, as a restart would
    Sweep {
        controller: String,
        #[command(flatten)]
        client: Client,
    },
}

impl Command {
    pub async fn run(self) -> Outcome {
        let get = |client: &Client, route: &[&str]| client.request(Method::GET, route);
        let post = |client: &Client, controller: &str, route: &str| {
            client.request(Method::POST, &["controllers", controller, route])
        };
        match self {
            Self::Status(client) => client.report(get(&client, &["status"])?, show::status).await?,
            Self::Shadow { offset, client } => {
                client.report(get(&client, &["shadows"])?.query(&[("offset", offset)]), show::shadows).await?
            }
            Self::Dump(client) => client.stream(get(&client, &["dump"])?).await?,
            Self::Explain { controller: Some(controller), key: Some(key), offset, client, .. } => {
                let request = get(&client, &["controllers", &controller, "explain"])?.query(&[("key", key.as_str())]);
                let offsets = ["runsOffset", "missedOffset", "timersOffset", "readsOffset"].map(|name| (name, offset));
                client.report(request.query(&offsets), show::key).await?;
            }
            Self::Explain { controller, object, offset, client, .. } => {
                let request = get(&client, &["explain"])?.query(&[("object", object), ("controller", controller)]);
                client.report(request.query(&[("offset", offset)]), show::object).await?;
            }
            Self::Audit { controller, confirm, mut client } => {
                client.patience = if confirm { CONFIRM_LIMIT } else { client.patience };
                let request = if confirm {
                    client.request(Method::POST, &["audit", "confirm"])
                } else {
                    get(&client, &["audit"])
                };
                let request = request?.query(&[("controller", controller)]);
                let answer = client.fetch_and_report(request, |audit, out| show::audit(audit, confirm, out)).await?;
                let audit: Audit = serde_json::from_slice(&answer).map_err(HostError::failure)?;
                return Ok(audit.controllers.iter().flat_map(|it| &it.stale).all(|key| key.confirmed != Some(true)));
            }
            Self::Queue { controller, failing: true, limit, offset, client } => {
                let view = failing_keys(&client, &controller, offset, limit.unwrap_or(usize::MAX)).await?;
                let mut out = Output::new();
                match client.output.output {
                    Format::Json => out.json(&view),
                    Format::Text => show::failing(&view, &mut out),
                }
                out.finish()?;
            }
            Self::Queue { controller, limit, offset, client, .. } => {
                let request = get(&client, &["controllers", &controller, "queue"])?
                    .query(&[("limit", limit), ("offset", offset)]);
                client.report(request, show::queue).await?;
            }
            Self::Enqueue { controller, keys, client } => {
                let request = post(&client, &controller, "enqueue")?
                    .json(&Enqueue { keys: keys.iter().map(Key::to_string).collect() });
                client
                    .report(request, |done: &Done, out| {
                        out.line(format_args!("Queued {}.", show::count(done.count, "key")));
                        if let others @ 1.. = keys.len().saturating_sub(done.count) {
                            out.line(format_args!("Left out {} of other shards.", show::count(others, "key")));
                        }
                    })
                    .await?;
            }
            Self::Trigger { controller, watch, object, client } => {
                let request = post(&client, &controller, "trigger")?
                    .json(&Trigger { watch: watch.clone(), object: object.to_string() });
                client
                    .report(request, |_: &Done, out| out.line(format_args!("Sent {object} through the watch {watch}.")))
                    .await?;
            }
            Self::Approve { controller, id, client } => {
                let request = post(&client, &controller, "approve")?.json(&Approve { id });
                let approved = |done: &Done| format!("Approved {}.", show::count(done.count, "delete"));
                client.report(request, |done, out| out.line(approved(done))).await?;
            }
            Self::Sweep { controller, client } => {
                let sweeping = |done: &Done| {
                    format!("Sweeping {controller}: its watches get {} again.", show::count(done.count, "object"))
                };
                client.report(post(&client, &controller, "sweep")?, |done, out| out.line(sweeping(done))).await?;
            }
        }
        Ok(true)
    }
}

/// Up to `limit` failing keys, from as many pages as that takes.
async fn failing_keys(
    client: &Client,
    controller: &str,
    offset: Option<usize>,
    limit: usize,
) -> Result<FailingView, HostError> {
    let mut all = FailingView { controller: controller.into(), failing_count: 0, failing: Vec::new() };
    loop {
        let wanted = FAILING_PAGE.min(limit.saturating_sub(all.failing.len()));
        let request = client.request(Method::GET, &["controllers", controller, "failing"])?.query(&[("limit", wanted)]);
        let request = match all.failing.last() {
            Some(last) => request.query(&[("after", &last.key)]),
            None => request.query(&[("offset", offset)]),
        };
        let page: FailingView = client.fetch(request).await?;
        let is_last = page.failing.len() < FAILING_PAGE;
        all.failing_count = page.failing_count;
        all.failing.extend(page.failing);
        if is_last {
            return Ok(all);
        }
    }
}
