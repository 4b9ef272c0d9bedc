//! Waits until the caches show what a key's next run must see.

use std::sync::Arc;
use std::time::Duration;

use kube_rewire_core::reads::Awaited;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::k8s::Cluster;

/// After this long the server is asked, since the object may lie outside an informer's selector.
const FIRST_ASKING: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// The caches are looked at after a tenth of the time waited so far, within these bounds.
const POLL: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(250)];

static ASKING: Semaphore = Semaphore::const_new(8);

/// It has no limit: a run on a cache that lacks the key's own write could make that write twice.
pub async fn caught_up(cluster: Arc<Cluster>, mut awaited: Vec<Awaited>) {
    let started = Instant::now();
    let mut ask_at = started + FIRST_ASKING;
    loop {
        sleep((started.elapsed() / 10).clamp(POLL[0], POLL[1])).await;
        if Instant::now() >= ask_at {
            let _turn = ASKING.acquire().await;
            for change in &mut awaited {
                for cache in change.lagging() {
                    match cluster.look_up(&cache, &change.object).await {
                        Ok(live) => change.compare(&cache, live.as_ref()),
                        Err(error) => tracing::debug!(%error, "cannot compare a cache that lags with the server"),
                    }
                }
            }
            ask_at = Instant::now() + started.elapsed().min(LONGEST_PAUSE);
        }
        awaited.retain(|change| !change.lagging().is_empty());
        if awaited.is_empty() {
            return;
        }
    }
}
