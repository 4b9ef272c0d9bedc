//! Mistakes that the simulation makes in the host's place, to show that each invariant can fail.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// A child that must change is deleted, to be made again.
    ChangedChildReplaced,
    /// A reply that says nothing of children counts as one that wants none.
    SilenceTakenForNone,
    LabelTakenForMark,
    DeleteWithoutPreconditions,
    /// A create is a plain apply, which also overwrites an object that the cache has yet to see.
    CreateAsUpsert,
    PruneAfterFailure,
    FuseForEachRun,
    HoldLostInRestart,
    NoFinalizer,
    /// A parent that has been finalized counts as living for as long as the `for` cache lags.
    FinalizedParentRuns,
    NoDryRun,
    ChildrenWakeNobody,
}
