//! The runs that may read at the cache's endpoint, each under a token that cannot be guessed.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::Error;
use super::reader::Reader;

#[derive(Default)]
pub struct OpenRuns {
    runs: Mutex<HashMap<String, OpenRun>>,
    address: watch::Sender<Address>,
    wanted: Notify,
}

/// Where reconcilers reach the endpoint. It listens only once a run needs it, unless its flag is given.
#[derive(Clone, Default)]
enum Address {
    #[default]
    NotYet,
    Off,
    At(Arc<str>),
}

#[derive(Clone)]
pub struct OpenRun {
    pub reader: Reader,
    pub include_secret_data: bool,
}

/// A run's URL, which works until this is dropped.
pub struct Ticket<'a> {
    runs: &'a OpenRuns,
    token: String,
    pub url: String,
}

impl OpenRuns {
    pub fn get(&self, token: &str) -> Option<OpenRun> {
        self.runs.lock().get(token).cloned()
    }

    /// `None` says that there is no endpoint.
    pub fn set_url(&self, url: Option<&str>) {
        self.address.send_replace(url.map_or(Address::Off, |url| Address::At(url.trim_end_matches('/').into())));
    }

    pub fn is_off(&self) -> bool {
        matches!(*self.address.borrow(), Address::Off)
    }

    /// Ends once a run needs the endpoint.
    pub async fn wanted(&self) {
        self.wanted.notified().await;
    }

    pub(super) async fn open(&self, run: OpenRun) -> Result<Ticket<'_>, Error> {
        let mut address = self.address.subscribe();
        self.wanted.notify_one();
        let known = address.wait_for(|address| !matches!(address, Address::NotYet)).await?.clone();
        let Address::At(base) = known else { return Err("the cache's endpoint does not listen".into()) };
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| format!("no random bytes for the run's URL: {error}"))?;
        let token = format!("{:032x}", u128::from_ne_bytes(random));
        self.runs.lock().insert(token.clone(), run);
        Ok(Ticket { runs: self, url: format!("{base}/{token}"), token })
    }
}

impl Ticket<'_> {
    /// `text` without the token. A reconciler's error may well quote the URL of a read.
    pub fn redact(&self, text: &str) -> String {
        text.replace(&self.token, "…")
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.runs.runs.lock().remove(&self.token);
    }
}
