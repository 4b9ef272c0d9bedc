//! Whether a host is ready, for `/readyz`, `status` and a program that embeds it.

use kube_rewire_core::cache::{Grant, Trouble};

use super::Controllers;

impl Controllers {
    /// Why the host is not ready. A failing plugin or reconciler, or a connection that is being made again, is no reason.
    ///
    /// `loading` is what the first configuration waits for, if that is known.
    pub fn waiting_for(&self, loading: Option<&str>) -> Vec<String> {
        let controllers = self.all();
        if self.lifecycle.stopping.is_cancelled() {
            return vec!["the host is shutting down".into()];
        } else if controllers.is_empty() {
            return vec![format!("the configuration: {}", loading.unwrap_or("it is being read"))];
        }
        let lease = self.services.leadership.state();
        let mut reasons = Vec::from_iter(lease.trouble.filter(|_| lease.refused));
        for running in controllers {
            let controller = &running.config.name;
            let before = reasons.len();
            for active in running.configured_watches() {
                for need in active.spec.needs() {
                    let place = format!("controller {controller:?}, watch {:?}", active.watch.name);
                    reasons.extend(awaited(need).into_iter().map(|why| format!("{place}: {why}")));
                }
            }
            for why in running.spec.reads.iter().flat_map(awaited) {
                reasons.push(format!("controller {controller:?}, reads: {why}"));
            }
            if reasons.len() == before && !running.controller().is_started() {
                reasons.push(format!("controller {controller:?}: starting"));
            }
        }
        reasons
    }
}

/// What one cache keeps the host waiting for.
fn awaited(need: &Grant) -> Vec<String> {
    let is_incomplete = !need.is_settled() || need.cache.lacks(None);
    let matters = |trouble: &Trouble| is_incomplete || trouble.refused || trouble.not_served && !need.optional;
    let reasons: Vec<String> = need.cache.troubles().into_iter().filter(matters).map(|it| it.message).collect();
    if reasons.is_empty() && is_incomplete {
        return vec![format!("waiting for the first list of {}", need.cache.resource)];
    }
    reasons
}
