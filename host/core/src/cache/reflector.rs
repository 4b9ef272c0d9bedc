//! Decides what an informer asks the server next, and applies the answers to its cache. It does no I/O.
//!
//! ```text
//! List ─► Watch ─► Probe ─► Verify ─► Watch
//!  ▲        │410     │behind  │differs
//!  └────────┴────────┴────────┘
//! ```
//!
//! A probe follows every broken watch. A verification follows only if the server was unreachable meanwhile, because
//! restoring etcd from a backup takes it down.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Cache;
use crate::event::Version;
use crate::object::Object;
use crate::time::Moment;

const PAGE_OBJECTS: usize = 500;
/// Pages of large objects are made shorter, to come to about this size: the server builds each one in memory.
const PAGE_BYTES: usize = 16 << 20;
/// After this many pages in a row without a timeout, pages that were made shorter may double again.
const PAGES_BEFORE_GROWING: u32 = 16;
/// After this many errors in a row inside a watch, it is taken to be stuck at its version.
const STUCK: u32 = 3;

/// The next request to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A page of the present state.
    List,
    /// The changes since [`Reflector::version`].
    Watch,
    /// The server's present resourceVersion, to see whether it went backwards.
    Probe,
    /// A page of the metadata at exactly [`Reflector::version`]. It equals the cache unless history was rewritten.
    Verify,
}

/// Why a request failed, as far as that decides what to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// 410: the server no longer has the version that was asked for.
    Expired,
    /// 429.
    Throttled,
    /// 403.
    Forbidden,
    /// 404, though discovery still has the kind. It may have been removed and installed again.
    NotFound,
    /// Any other 4xx.
    Rejected,
    /// A 5xx, from the server or from a gateway in front of it.
    ServerError,
    Timeout,
    /// No connection could be made.
    Unreachable,
    /// The connection was cut, or the answer was malformed.
    Broken,
}

/// What a list's page says after its items.
#[derive(Debug, Default, PartialEq)]
pub struct PageEnd {
    pub version: String,
    /// Empty on the last page.
    pub continue_token: String,
}

/// Keeps one namespace of a cache up to date, or all of it.
pub struct Reflector {
    cache: Arc<Cache>,
    namespace: Option<String>,
    step: Step,
    version: String,
    /// The same version, for those who wait for the cache.
    progress: Arc<AtomicU64>,
    pages: Pages,
    /// The longest page to ask for. Each timeout halves it.
    max_limit: usize,
    pages_at_limit: u32,
    /// Whether the server has been out of reach since the cache was last known to be right.
    may_be_restored: bool,
    /// Whether the present list has been started again after a failure.
    restarted: bool,
    errors_in_watch: u32,
}

/// How far a list or a verification has got.
#[derive(Default)]
struct Pages {
    token: Option<String>,
    /// How many objects fit in [`PAGE_BYTES`], going by the last page.
    fitting: Option<usize>,
    objects_in_page: usize,
    objects_before: usize,
    /// Whether a verification has met an object that the cache has in another state, or not at all.
    differs: bool,
}

impl Reflector {
    /// One for each of `namespaces`, where `None` stands for all. The cache syncs once they have listed.
    pub fn for_each(cache: &Arc<Cache>, namespaces: Vec<Option<String>>, now: Moment) -> Vec<Self> {
        cache.write(now).expect_lists(&namespaces);
        let new = |namespace: Option<String>| Self {
            cache: cache.clone(),
            progress: cache.progress.stream(namespace.as_deref()),
            namespace,
            step: Step::List,
            version: String::new(),
            pages: Pages::default(),
            max_limit: PAGE_OBJECTS,
            pages_at_limit: 0,
            may_be_restored: false,
            restarted: false,
            errors_in_watch: 0,
        };
        namespaces.into_iter().map(new).collect()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    pub fn step(&self) -> Step {
        self.step
    }

    /// The resourceVersion that the cache reflects.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Starts a page of a list or a verification, or tries one again. Gives its limit and its continue token.
    pub fn begin_page(&mut self, now: Moment) -> (usize, Option<String>) {
        if self.step == Step::List && self.pages.token.is_none() {
            self.may_be_restored = false;
            self.cache.write(now).begin_list(self.namespace());
        }
        self.pages.objects_in_page = 0;
        (self.pages.fitting.unwrap_or(PAGE_OBJECTS).clamp(1, self.max_limit), self.pages.token.clone())
    }

    /// Takes some of the page's objects, as they arrive.
    pub fn page_objects(&mut self, objects: &mut Vec<Object>, now: Moment) {
        self.pages.objects_in_page += objects.len();
        if self.step == Step::List {
            let mut writer = self.cache.write(now);
            objects.drain(..).for_each(|object| writer.put_listed(object));
        } else {
            let is_cached =
                |object: Object| self.cache.get_stored(object.key()).is_some_and(|it| same_state(&it, &object));
            self.pages.differs |= !objects.drain(..).all(is_cached);
        }
    }

    /// Ends a page that was read whole, and had `bytes`. Only the last page of a list deletes anything.
    pub fn end_page(&mut self, end: PageEnd, bytes: usize, now: Moment) {
        self.pages_at_limit += 1;
        if self.pages_at_limit == PAGES_BEFORE_GROWING {
            self.set_max_limit(self.max_limit * 2);
        }
        let pages = &mut self.pages;
        pages.objects_before += pages.objects_in_page;
        pages.fitting = Some(PAGE_BYTES * pages.objects_in_page.max(1) / bytes.max(1));
        if !end.continue_token.is_empty() && !pages.differs {
            pages.token = Some(end.continue_token);
        } else if self.step == Step::List {
            self.cache.write(now).end_list(self.namespace(), &end.version);
            self.watched(&end.version);
            self.restarted = false;
            self.go_to(if self.may_be_restored { Step::Probe } else { Step::Watch });
        } else if pages.differs || pages.objects_before != self.cache.count_in(self.namespace.as_deref()) {
            self.relist_after_restore("the server's history differs from what it sent before", now);
        } else {
            self.may_be_restored = false;
            self.go_to(Step::Watch);
        }
    }

    /// The server's present resourceVersion is `present`.
    pub fn probed(&mut self, present: &str, now: Moment) {
        if Version::new(0, present).precedes(&Version::new(0, &self.version)) {
            self.relist_after_restore("the server's resourceVersion went backwards", now);
        } else {
            self.go_to(if self.may_be_restored { Step::Verify } else { Step::Watch });
        }
    }

    /// The watch has brought the cache up to `version`.
    pub fn watched(&mut self, version: &str) {
        version.clone_into(&mut self.version);
        self.progress.store(version.parse().unwrap_or(0), Ordering::Release);
        self.errors_in_watch = 0;
    }

    /// The watch has brought an error, or something unreadable. [`Self::failed`] follows.
    pub fn note_error_in_watch(&mut self) {
        self.errors_in_watch += 1;
    }

    pub fn failed(&mut self, failure: Failure, now: Moment) {
        use Failure::*;
        let was_down = matches!(failure, Unreachable | ServerError) || failure == Timeout && self.step != Step::List;
        self.may_be_restored |= was_down;
        match (self.step, failure) {
            // Starting again would load a busy server even more, and might never reach the end.
            (Step::List | Step::Verify, Throttled) => {}
            (Step::List | Step::Verify, Timeout) => self.set_max_limit(self.max_limit / 2),
            // The continue token may be at fault, so the list starts again once. After that the page is retried.
            (Step::List, ServerError | Broken) if self.restarted => {}
            (Step::List, _) => {
                self.restarted |= self.pages.token.is_some();
                if failure == Forbidden {
                    self.cache.write(now).list_forbidden(self.namespace());
                }
                self.go_to(Step::List);
            }
            (Step::Verify, Unreachable) => self.go_to(Step::Probe),
            // Where the server cannot give the past, a list of the present makes the cache right.
            (Step::Verify, _) | (_, Expired | NotFound) => self.go_to(Step::List),
            (Step::Watch, _) if self.errors_in_watch >= STUCK => self.go_to(Step::List),
            (Step::Watch | Step::Probe, _) => self.go_to(Step::Probe),
        }
    }

    fn relist_after_restore(&mut self, evidence: &str, now: Moment) {
        tracing::warn!(kind = self.cache.resource.kind, seen = self.version, "{evidence}; listing again");
        self.cache.write(now).begin_era();
        self.progress.store(0, Ordering::Release);
        self.go_to(Step::List);
    }

    fn set_max_limit(&mut self, objects: usize) {
        // Only a probe asks for one object.
        self.max_limit = objects.clamp(2, PAGE_OBJECTS);
        self.pages_at_limit = 0;
    }

    fn go_to(&mut self, step: Step) {
        self.step = step;
        self.pages = Pages::default();
    }
}

/// Compares what a list of metadata can tell.
fn same_state(a: &Object, b: &Object) -> bool {
    a.resource_version() == b.resource_version() && a.uid() == b.uid() && a.generation() == b.generation()
}
