//! `explain`, for a key and for an object. Lists are newest first. A key is `NAME` or `NAMESPACE/NAME`.

use kube_rewire_core::event::EventKind;
use kube_rewire_core::journal::{ChangeNote, Pass};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct KeyQuestion {
    /// `NAME` or `NAMESPACE/NAME`.
    pub key: String,
    /// Entries of each list, at most 10,000. By default 20 runs, 50 missed events, 50 timers and 100 reads.
    pub limit: Option<usize>,
    pub runs_offset: Option<usize>,
    /// The most relevant events come on the first page.
    pub missed_offset: Option<usize>,
    pub timers_offset: Option<usize>,
    pub reads_offset: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ObjectQuestion {
    /// `KIND/NAME` or `KIND/NAMESPACE/NAME`. The kind may be a plural or a short name, such as `cm`.
    pub object: String,
    /// Only this controller's watches.
    pub controller: Option<String>,
    pub watches_offset: Option<usize>,
    /// All by default.
    pub watches_limit: Option<usize>,
    /// Decisions to skip, of each watch.
    pub offset: Option<usize>,
    /// Decisions to give, of each watch: 50 by default, and at most 10,000.
    pub limit: Option<usize>,
    /// Only the decisions with this `eventId`.
    pub event: Option<u64>,
    /// Requests to skip, of each decision.
    pub requests_offset: Option<usize>,
}

/// Why a key did or did not run.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyStory {
    pub controller: String,
    pub key: String,
    /// Whether the `for` cache holds an object of this name.
    pub cached: bool,
    /// What else bears on the answer, such as a selector or a kind that is missing.
    pub notes: Vec<String>,
    /// For how long it has been running, if it is.
    pub running_ms: Option<u64>,
    pub waiting: Option<WaitingKey>,
    /// How long the controller's `minInterval` keeps it from starting again, if it does.
    pub paced_for_ms: Option<u64>,
    #[serde(default)]
    pub timer_count: usize,
    pub timers: Vec<TimerView>,
    /// What its runs have read through the host. Null if that is nothing.
    pub read_set: Option<ReadSet>,
    /// How many of its runs the journal holds.
    pub run_count: usize,
    /// The latest 20 by default.
    pub runs: Vec<RunView>,
    /// How many events that may concern the key did not wake it.
    pub missed_count: usize,
    /// The 50 most relevant by default.
    pub missed: Vec<Miss>,
    /// Dropped events of other objects that could not be put to a mapper: they are no longer kept, or time ran out.
    pub unexamined: usize,
    pub horizon: Horizon,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReadSet {
    pub count: usize,
    /// Whether the set was full, so that further reads count as reads of a whole namespace or kind.
    pub widened: bool,
    /// 100 by default. The one that woke the key comes first, and then those that have changed.
    pub reads: Vec<ReadEntry>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadEntry {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    /// Null for a list.
    pub name: Option<String>,
    /// A list's conditions, each as a parameter of the cache's endpoint.
    pub conditions: Vec<String>,
    /// Null where whole objects were read.
    pub paths: Option<Vec<String>>,
    /// Whether this is the first read whose answer had changed when the latest run began.
    pub woke_last_run: bool,
    /// Whether its answer has changed since.
    pub changed: bool,
}

/// What became of an object's events.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectStory {
    pub kind: String,
    pub object: String,
    pub notes: Vec<String>,
    /// If the question had no namespace and several hold the name: up to 20 of those objects.
    #[serde(default)]
    pub candidates: Vec<String>,
    #[serde(default)]
    pub watch_count: usize,
    /// Each watch of the kind.
    pub watches: Vec<WatchStory>,
    pub horizon: Horizon,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WatchStory {
    pub controller: String,
    pub watch: String,
    pub cached: bool,
    pub notes: Vec<String>,
    /// How many decisions on the object the journal holds.
    pub decision_count: usize,
    /// The latest 50 by default.
    pub decisions: Vec<DecisionView>,
}

/// How far back an answer sees.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Horizon {
    pub now: String,
    pub host_started_at: String,
    /// From when the journal holds every decision.
    pub decisions_since: String,
    /// From when it holds every run.
    pub runs_since: String,
    /// Whether nothing has been forgotten since the host started.
    pub complete: bool,
    /// Only an event that is still kept whole has changed paths, and can be put to a mapper.
    pub recent_events: Vec<RecentEvents>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RecentEvents {
    pub controller: String,
    pub watch: String,
    pub count: usize,
    /// The time of the oldest.
    pub since: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaitingKey {
    pub key: String,
    pub priority: i32,
    pub waited_ms: u64,
    pub causes: Vec<CauseView>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TimerView {
    pub key: String,
    pub source: TimerSource,
    pub due_at: String,
    pub due_in_ms: u64,
    pub priority: i32,
    pub causes: Vec<CauseView>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TimerSource {
    /// After a failure.
    Retry,
    /// The reconciler's `requeueAfter`.
    Requeue,
    /// A mapper's request with a delay.
    Mapper,
    /// The requests of a watch with `debounce`.
    Debounce,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunView {
    pub started_at: String,
    pub waited_ms: u64,
    pub took_ms: u64,
    pub priority: i32,
    pub attempt: u32,
    pub result: RunResult,
    pub error: Option<String>,
    /// The delay of the retry or the requeue that the run set.
    pub again_in_ms: Option<u64>,
    pub causes: Vec<CauseView>,
    /// How many things the host did for the reply.
    #[serde(default)]
    pub change_count: usize,
    /// Up to 20 of them, failures first.
    #[serde(default)]
    pub changes: Vec<ChangeNote>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunResult {
    Success,
    RequeueAfter,
    Failure,
    TerminalFailure,
}

/// One thing that woke a key.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "cause", rename_all = "lowercase")]
pub enum CauseView {
    Event(Box<EventView>),
    /// The reconciler's `requeueAfter`.
    Requeue,
    /// An operator, the program that embeds the host, or the host itself after a reload or a sweep.
    Enqueue,
}

/// An event, and the version of the watch that saw it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventView {
    pub at: String,
    pub watch: String,
    pub event: EventKind,
    pub occasion: kube_rewire_core::event::Occasion,
    pub kind: String,
    pub object: String,
    pub resource_version: String,
    /// Up to 32 paths that an update changed. Null for other events, and where the event is no longer kept.
    pub changed_paths: Option<Vec<String>>,
    /// The watch's mapper, or the first of its list.
    pub mapper: PluginName,
    /// The rest of that list.
    #[serde(default)]
    pub further_mappers: Vec<PluginName>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PluginName {
    pub name: String,
    pub digest: String,
}

/// What a watch made of an event. All of it is on record.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DecisionView {
    #[serde(flatten)]
    pub event: EventView,
    /// The same for every try of one event.
    #[serde(default)]
    pub event_id: u64,
    pub pass: Pass,
    pub outcome: DecisionOutcome,
    pub dropped_by: Option<DroppedBy>,
    /// A plugin's failure.
    pub error: Option<String>,
    pub request_count: usize,
    /// Up to 20, from `requestsOffset` on.
    pub requests: Vec<RequestView>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DecisionOutcome {
    /// A predicate said no.
    Dropped,
    /// The mapper answered, perhaps with no key.
    Mapped,
    /// The mapper failed, and the event was to be tried again.
    Failed,
    /// The mapper failed for the last time, and the event waits for a swap.
    Parked,
    /// It went with a backlog that overflowed, and a sweep stands in for it.
    Discarded,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DroppedBy {
    /// The top-level predicate, as in `any(generation-changed, labels-changed)`.
    pub predicate: String,
    /// Whether it is one of the controller's.
    pub controller_wide: bool,
    pub plugins: Vec<PluginName>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequestView {
    pub key: String,
    pub priority: i32,
    pub after_ms: u64,
    /// The start of the key's first run on record after the request was due.
    pub ran_at: Option<String>,
}

/// An event that did not wake the key.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Miss {
    #[serde(flatten)]
    pub decision: DecisionView,
    /// Why it is shown for this key.
    pub relevance: Relevance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Relevance {
    /// The mapper, asked now and with the caches as they are now, gives the key for this event.
    WouldWake,
    /// It is an event of the key's own `for` object.
    OwnObject,
    /// Another event of the same object woke the key, or would have.
    RelatedObject,
    /// No mapper answered, so nobody knows whom it concerned.
    Unknown,
}
