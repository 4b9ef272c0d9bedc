//! Outside WebAssembly, the test kit stands where the host would.

pub(crate) use crate::testing::call::{find, get, log, referring, selecting};
pub(crate) use crate::testing::document::Document as Object;
pub(crate) use crate::testing::event::TestEvent as Event;

pub(crate) fn event_kind(event: &Event) -> crate::EventKind {
    event.kind
}

pub(crate) fn readers(event: &Event) -> Vec<crate::Request> {
    event.readers.clone()
}

// There is nothing to export, but the type must still have its traits, and counts as used.
#[doc(hidden)]
#[macro_export]
macro_rules! __component {
    (for $plugin:ty; $($role:ident: $check:expr),+) => {
        $(const _: fn(&$plugin, &$crate::Grants) -> $crate::Result<()> = $check;)+
    };
}
