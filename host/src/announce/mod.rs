//! Kubernetes Events for reloads, swaps and failing plugins, on the host's Pod or else its configuration's ConfigMap.
//!
//! One task compares the host's counts once a second, so nothing on the event path knows of Events or waits for one.

mod news;
mod outbox;
mod post;

use std::sync::Arc;
use std::time::Duration;

use news::Seen;
use outbox::Outbox;
use post::{Poster, Subject};

use crate::runtime::Runtime;
use crate::time::{Moment, RateLimit};

const LOOK: Duration = Duration::from_secs(1);

/// Runs for ever, unless there is no object to put Events on.
pub async fn run(runtime: Arc<Runtime>) {
    let Some(subject) = Subject::of(&runtime.origin) else { return };
    let (mut seen, mut outbox, mut poster) = (Seen::default(), Outbox::default(), Poster::new(subject));
    let mut warnings = RateLimit::new(1, Duration::from_secs(3600));
    loop {
        tokio::time::sleep(LOOK).await;
        seen.news(&runtime).into_iter().for_each(|notice| outbox.add(notice));
        while let Some(notice) = outbox.next(Moment::now().instant) {
            let Err(error) = poster.post(&runtime, &notice).await else { continue };
            if warnings.admit(Moment::now().instant).is_some() {
                tracing::warn!("cannot write a Kubernetes Event: {error}");
            }
            // A host may well run without the right to write Events, so a refusal is final.
            if error.code().is_none_or(|code| code == 429 || code >= 500) {
                outbox.add(notice);
                break;
            }
        }
    }
}
