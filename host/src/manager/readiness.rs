//! Whether a host is ready, for `/readyz`, `status` and a program that embeds it.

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
            for active in running.controller().watches() {
                for need in active.spec.needs() {
                    let why = match need.cache.trouble() {
                        Some(trouble) if trouble.refused || !need.is_settled() => trouble.message,
                        None if !need.is_settled() => format!("waiting for the first list of {}", need.cache.resource),
                        _ => continue,
                    };
                    reasons.push(format!("controller {controller:?}, watch {:?}: {why}", active.watch.name));
                }
            }
            if reasons.len() == before && !running.controller().is_started() {
                reasons.push(format!("controller {controller:?}: starting"));
            }
        }
        reasons
    }
}
