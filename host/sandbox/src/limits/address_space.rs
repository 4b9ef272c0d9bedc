//! Fits plugins into a limit on the process's address space, as `ulimit -v` sets.

use kube_rewire_core::policy::Limits;
use rustix::process::{Resource, getrlimit};

use super::size;

/// Under a limit, a memory reserves its size and this much more. It moves when it outgrows that.
pub const ROOM_TO_GROW: u64 = 32 << 20;
/// What each use of a plugin needs beside its memory: its room to grow, and its share of a thread's stack and heap.
const PER_USE: u64 = 64 << 20;
/// What the host needs for its code, its threads and its heap.
const HOST_SHARE: u64 = 1 << 30;
/// No 32-bit memory is larger, whatever `limits.memory` allows.
const LARGEST_MEMORY: u64 = 4 << 30;

/// The limit on the process's address space, in bytes.
#[derive(Clone, Copy)]
pub struct AddressSpace(Option<u64>);

#[derive(Debug, thiserror::Error)]
#[error(
    "the host and its plugins need {} of address space, and ulimit -v allows {}; raise that, or lower limits.memory",
    size(.needed.next_multiple_of(1 << 20)),
    size(*.limit)
)]
pub struct AddressSpaceError {
    needed: u64,
    limit: u64,
}

impl AddressSpace {
    pub fn of_this_process() -> Self {
        Self(getrlimit(Resource::As).current)
    }

    pub fn is_limited(self) -> bool {
        self.0.is_some()
    }

    /// Checks that each of `uses` can grow to its memory limit.
    pub fn admit(self, uses: impl Iterator<Item = Limits>) -> Result<(), AddressSpaceError> {
        let Some(limit) = self.0 else { return Ok(()) };
        let needed = HOST_SHARE + uses.map(|limits| (limits.memory as u64).min(LARGEST_MEMORY) + PER_USE).sum::<u64>();
        if needed <= limit { Ok(()) } else { Err(AddressSpaceError { needed, limit }) }
    }
}
