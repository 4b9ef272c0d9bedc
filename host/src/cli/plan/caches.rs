//! Fills the caches that a plan reads, from the cluster or from files.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube_rewire_core::time::Moment;
use kube_rewire_input::Reader;

use crate::error::HostError;
use crate::k8s::{Cluster, Informer};
use crate::replay::{self, ForeignFiles, Player, Step};
use crate::sources::ControllerSpec;

const POLL: Duration = Duration::from_millis(10);
/// How long an informer may keep failing before the plan does.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn from_files(specs: &[ControllerSpec], inputs: &[PathBuf]) -> Result<(), HostError> {
    let fill = || -> Result<(), replay::Error> {
        let (mut player, mut reader, mut foreign) =
            (Player::of_caches(specs), Reader::open(inputs), ForeignFiles::default());
        while let Some(item) = reader.next() {
            if !(reader.is_in_folder() && foreign.skips(&item)) {
                player.play(&Step::new(item?, Moment::now())?, &mut drop)?;
            }
        }
        player.finish(&mut drop)
    };
    fill().map_err(HostError::input)
}

/// The informers run for as long as the result is held.
pub async fn from_cluster(specs: &[ControllerSpec], cluster: &Arc<Cluster>) -> Result<Vec<Informer>, HostError> {
    let informers = Vec::from_iter(ControllerSpec::caches(specs).into_iter().map(Informer::of));
    informers.iter().for_each(|informer| informer.start(cluster));
    for grant in specs.iter().flat_map(ControllerSpec::grants) {
        let mut troubled_since = None;
        while !grant.is_settled() || grant.cache.lacks(None) {
            let trouble = grant.cache.trouble();
            troubled_since = trouble.as_ref().map(|_| troubled_since.unwrap_or_else(Instant::now));
            let has_lasted = troubled_since.is_some_and(|since| since.elapsed() > PATIENCE);
            if let Some(trouble) = trouble.filter(|it| it.refused || it.not_served && !grant.optional || has_lasted) {
                return Err(HostError::input(trouble.message));
            }
            tokio::time::sleep(POLL).await;
        }
    }
    Ok(informers)
}
