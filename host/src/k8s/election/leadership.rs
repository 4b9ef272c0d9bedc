//! Whether this host may reconcile at this moment. The elector writes it, and workers, status and metrics read it.

use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use parking_lot::Mutex;

/// The default is a host that takes part in no election, and so always leads.
#[derive(Default)]
pub struct Leadership {
    pub lease: Option<LeaseName>,
    state: Mutex<State>,
}

#[derive(Clone, Debug)]
pub struct LeaseName {
    pub namespace: String,
    pub name: String,
    /// What this host writes as the holder.
    pub identity: String,
}

#[derive(Clone, Default)]
pub struct State {
    /// The end of the term, from the moment that the Lease is won. Once it has passed, it never moves again.
    until: Option<Instant>,
    /// Who held the Lease when it was last read.
    pub holder: Option<String>,
    /// Why the last call failed.
    pub trouble: Option<String>,
    /// Whether that failure was a 403 or a 404, which lasts until somebody fixes its cause.
    pub refused: bool,
}

impl Leadership {
    pub fn contested(lease: LeaseName) -> Self {
        Self { lease: Some(lease), state: Mutex::default() }
    }

    /// It reads the clock itself, so that a process that was frozen learns the truth before its elector has run.
    pub fn leads(&self) -> bool {
        self.lease.is_none() || self.state.lock().until.is_some_and(|until| now() < until)
    }

    /// Runs `work`, and lets it take no further step once the term is over. The host then ends, which drops it.
    pub fn during_term<T>(self: Arc<Self>, work: impl Future<Output = T>) -> impl Future<Output = T> {
        // A worker's future is large, and spawning it unboxed would copy it several times.
        let mut work = Box::pin(work);
        std::future::poll_fn(move |context| if self.leads() { work.as_mut().poll(context) } else { Poll::Pending })
    }

    pub fn state(&self) -> State {
        self.state.lock().clone()
    }

    /// Starts the term or makes it longer. Says whether this host now leads.
    pub(super) fn extend(&self, until: Instant) -> bool {
        let mut state = self.state.lock();
        let is_in_time = now() < state.until.unwrap_or(until);
        if is_in_time {
            state.until = Some(until);
        }
        is_in_time
    }

    pub(super) fn end(&self) {
        self.state.lock().until = Some(now());
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
    }
}

impl std::fmt::Display for LeaseName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_term_ends_by_the_clock_and_a_late_renewal_does_not_bring_it_back() {
        let leadership =
            Leadership::contested(LeaseName { namespace: "a".into(), name: "b".into(), identity: "c".into() });
        let ten = Duration::from_secs(10);
        assert!(!leadership.extend(now()) && !leadership.leads());
        assert!(leadership.extend(now() + ten) && leadership.leads());
        tokio::time::advance(ten / 2).await;
        assert!(leadership.extend(now() + ten));
        tokio::time::advance(ten / 2).await;
        assert!(leadership.leads());
        tokio::time::advance(ten / 2).await;
        assert!(!leadership.leads());
        assert!(!leadership.extend(now() + ten) && !leadership.leads());
    }
}
