//! Mistakes that the simulation makes in the host's place, to show that the invariant can fail.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    ReadCountedAtTheEnd,
    MissNotRecorded,
    /// `readers` looks at an object's new state alone, and so not at the lists that it has left.
    LeavingUnseen,
    /// A path counts as read from the moment at which it is taken from an older snapshot.
    PathFromOldSnapshot,
}
