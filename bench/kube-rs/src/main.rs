//! The benchmark's controllers on kube-rs. The argument names the wiring, as the files in `bench/wirings` do.

mod history;
mod kinds;
mod mappers;

use std::convert::Infallible;
use std::fmt::Debug;
use std::future::ready;
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Result, bail};
use futures::stream::{self, Stream, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::controller::{Action, Config};
use kube::runtime::reflector::{self, ObjectRef};
use kube::runtime::watcher::{self, Event};
use kube::runtime::{Controller, WatchStreamExt, predicates};
use kube::{Api, Client, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::kinds::{Policy, PolicySet};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// With no bound, a first sync starts all its reconciles at once, and polling them takes quadratic time.
const CONCURRENCY: u16 = 64;

trait Kind: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static {}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Kind for K {}

// On several threads, each chunk of a watch would have to wake another thread.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let client = Client::try_default().await?;
    match std::env::args().nth(1).as_deref() {
        Some("status") => run(controller::<PolicySet>(&client)).await,
        Some("pods") => run(controller::<Pod>(&client)).await,
        Some("diff") => {
            let sets = requests(&client, mappers::policyset_diff()).await;
            run(controller::<Policy>(&client).reconcile_on(sets)).await;
        }
        Some("decisions") => {
            let bound = mappers::Bound::default();
            let bindings = requests(&client, bound.clone().indexer()).await;
            let decisions = requests(&client, bound.mapper()).await;
            run(controller::<PolicySet>(&client).reconcile_on(bindings).reconcile_on(decisions)).await;
        }
        _ => bail!("usage: kube-rs-peer status|pods|diff|decisions"),
    }
    Ok(())
}

fn events<K: Kind>(client: &Client) -> impl Stream<Item = watcher::Result<Event<K>>> + Send + use<K> {
    watcher::watcher(Api::<K>::all(client.clone()), watcher::Config::default())
        .default_backoff()
        .modify(|object| object.meta_mut().managed_fields = None)
}

/// A controller for `K` that runs when the generation changes.
fn controller<K: Kind>(client: &Client) -> Controller<K> {
    let (reader, writer) = reflector::store();
    let objects = events::<K>(client).reflect(writer).applied_objects();
    Controller::for_stream(objects.predicate_filter(predicates::generation, Default::default()), reader)
}

/// What `map` requests for a kind's events. It waits for the first list, so no reconcile runs ahead of a cache.
async fn requests<W: Kind, K: Kind, F>(client: &Client, mut map: F) -> impl Stream<Item = ObjectRef<K>> + use<W, K, F>
where
    F: FnMut(Event<W>) -> Vec<ObjectRef<K>> + Send,
{
    let logged = |event: watcher::Result<_>| ready(event.inspect_err(|error| eprintln!("{error}")).ok());
    let mut events = events::<W>(client).filter_map(logged).boxed();
    let mut first = Vec::new();
    while let Some(event) = events.next().await {
        let synced = matches!(event, Event::InitDone);
        first.extend(map(event));
        if synced {
            break;
        }
    }
    stream::iter(first).chain(events.flat_map(move |event| stream::iter(map(event))))
}

async fn run<K: Kind>(controller: Controller<K>) {
    let controller = controller.with_config(Config::default().concurrency(CONCURRENCY));
    let results = controller.run(reconcile, |_, _, _| Action::await_change(), Arc::new(()));
    results.filter_map(|result| ready(result.err())).for_each(async |error| eprintln!("{error}")).await;
}

/// Prints the key in one write, as rewire's `log` reconciler does.
async fn reconcile<K: Kind>(object: Arc<K>, _: Arc<()>) -> Result<Action, Infallible> {
    #[derive(Serialize)]
    struct Line<'a> {
        controller: &'a str,
        namespace: &'a Option<String>,
        name: &'a Option<String>,
    }
    let metadata = object.meta();
    let line = Line { controller: "bench", namespace: &metadata.namespace, name: &metadata.name };
    let mut line = serde_json::to_vec(&line).expect("strings serialize");
    line.push(b'\n');
    io::stdout().write_all(&line).expect("the driver reads standard output");
    Ok(Action::await_change())
}
