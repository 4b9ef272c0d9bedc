//! Counts requests by their method and the status of their answer.

use std::collections::HashMap;

use http::Method;
use parking_lot::Mutex;

/// A request that got no answer has no status.
pub type Counts = HashMap<(Method, Option<u16>), u64>;

/// A request under way. It is counted when this is dropped, so one that its deadline cancels is too.
pub struct Sent<'a> {
    pub counts: &'a Mutex<Counts>,
    pub method: Method,
    pub status: Option<u16>,
}

impl Drop for Sent<'_> {
    fn drop(&mut self) {
        *self.counts.lock().entry((self.method.clone(), self.status)).or_default() += 1;
    }
}
