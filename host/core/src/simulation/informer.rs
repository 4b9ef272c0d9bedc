//! Carries the real reflectors' requests to a make-believe server, and works out which events must come of them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use super::history::{Checked, History};
use super::server::{Server, State, Write};
use crate::cache::{Cache, Failure, Listing, PageEnd, Phase, Reflector, Step, Subscriber};
use crate::event::{Event, EventKind};
use crate::object::Resource;
use crate::time::Moment;

/// A change that the host was shown. It is worked out here, apart from the cache, which is under test.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub kind: EventKind,
    pub state: State,
    pub old: Option<State>,
    pub found_by_list: bool,
}

impl Change {
    pub fn new(kind: EventKind, state: State) -> Self {
        Self { kind, state, old: None, found_by_list: false }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} of o{} at state {}", self.kind.as_str(), self.state.name, self.state.serial)
    }
}

pub struct Informer {
    pub server: Server,
    pub cache: Arc<Cache>,
    /// False while every request gets a 404.
    pub is_served: bool,
    pub forbidden: Option<&'static str>,
    namespaces: Vec<Option<String>>,
    /// Empty until discovery has found the kind.
    streams: Vec<Stream>,
    /// What the cache has been told exists.
    told: BTreeMap<u32, State>,
    /// The streams that have never completed a list.
    unlisted: BTreeSet<Option<String>>,
    deletes: Arc<Deletes>,
}

struct Stream {
    reflector: Reflector,
    /// What the next requests get in place of an answer.
    failures: VecDeque<Failure>,
    /// The names that the present list has brought.
    listed: Vec<u32>,
}

/// The delete events of the cache.
#[derive(Default)]
struct Deletes(Mutex<Vec<State>>);

impl Subscriber for Deletes {
    fn event(&self, event: &Event) {
        self.0.lock().extend((event.kind == EventKind::Delete).then(|| State::of(&event.object)));
    }

    fn listing(&self, _: Listing) {}
}

impl Informer {
    pub fn new(namespaces: Vec<Option<String>>, status_changed: tokio::sync::watch::Sender<()>) -> Self {
        let cache = Cache::new(Resource::new("test/v1", "Widget"), status_changed);
        // All that a list brings is compressed.
        cache.compress_above.store(0, std::sync::atomic::Ordering::Relaxed);
        let deletes = Arc::<Deletes>::default();
        cache.subscribe(deletes.clone(), Moment::now());
        let (server, streams, told, unlisted) = Default::default();
        Self { server, cache, is_served: true, forbidden: None, namespaces, streams, told, unlisted, deletes }
    }

    /// The objects that watches have been shown.
    pub fn shown(&self) -> Vec<State> {
        self.told.values().copied().filter(|state| self.shows(*state)).collect()
    }

    /// Has the next request of each stream fail.
    pub fn fail_next(&mut self, failure: Failure) {
        self.streams.iter_mut().for_each(|stream| stream.failures.push_back(failure));
    }

    /// Takes the server down for a moment.
    pub fn go_down(&mut self) {
        self.streams.iter_mut().for_each(|stream| stream.failures.push_front(Failure::Unreachable));
    }

    pub fn is_quiet(&self) -> bool {
        let is_quiet = |stream: &Stream| {
            stream.reflector.step() == Step::Watch
                && stream.failures.is_empty()
                && unsent(&self.server, stream).is_empty()
        };
        !self.streams.is_empty() && self.streams.iter().all(is_quiet)
    }

    /// Answers one request, or part of a watch. Gives the changes that must become events.
    pub fn step(&mut self, rng: &mut Rng, now: Moment, history: &mut History) -> Checked<Vec<Change>> {
        let mut changes = Vec::new();
        if !self.is_served {
            self.streams.clear();
            if self.cache.phase() != Phase::Synced {
                self.told.clear();
            }
            self.cache.write(now).missing();
        } else if self.streams.is_empty() {
            if self.cache.phase() != Phase::Synced {
                self.unlisted = self.namespaces.iter().cloned().collect();
            }
            let stream = |reflector| Stream { reflector, failures: VecDeque::new(), listed: Vec::new() };
            self.streams =
                Reflector::for_each(&self.cache, self.namespaces.clone(), now).into_iter().map(stream).collect();
        } else {
            let mut stream = self.streams.remove(rng.usize(..self.streams.len()));
            changes = self.answer(&mut stream, rng.usize(1..5), now, history);
            self.streams.push(stream);
        }
        let exists = |deleted: &State| self.server.objects().values().any(|state| state.uid == deleted.uid);
        match std::mem::take(&mut *self.deletes.0.lock()).into_iter().find(exists) {
            Some(state) => Err(format!("there was a delete event for o{}, which exists", state.name)),
            None => Ok(changes),
        }
    }

    fn answer(&mut self, stream: &mut Stream, most: usize, now: Moment, history: &mut History) -> Vec<Change> {
        let is_forbidden = self.forbidden.is_some() && stream.reflector.namespace() == self.forbidden;
        let step = stream.reflector.step();
        if let Some(failure) = stream.failures.pop_front().or(is_forbidden.then_some(Failure::Forbidden)) {
            let is_later_page =
                matches!(step, Step::List | Step::Verify) && stream.reflector.begin_page(now).1.is_some();
            let what = if is_later_page && failure == Failure::Throttled { "throttled page" } else { "failed request" };
            history.note(what, format_args!("{step:?}, {failure:?}"));
            stream.reflector.failed(failure, now);
            return Vec::new();
        }
        match step {
            Step::Probe => stream.reflector.probed(&self.server.version().to_string(), now),
            Step::List | Step::Verify => return self.page(stream, most, now, history),
            Step::Watch => return self.frames(stream, most, now),
        }
        Vec::new()
    }

    fn page(&mut self, stream: &mut Stream, most: usize, now: Moment, history: &mut History) -> Vec<Change> {
        let Stream { reflector, listed, .. } = stream;
        let is_list = reflector.step() == Step::List;
        let namespace = reflector.namespace().map(str::to_owned);
        // A token is the list's version and the next name.
        let (version, first) = match reflector.begin_page(now).1 {
            Some(token) => token.split_once(' ').map(|(a, b)| (a.parse().unwrap(), b.parse().unwrap())).unwrap(),
            None if is_list => (self.server.version(), 0),
            None => (reflector.version().parse().unwrap(), 0),
        };
        let within = |state: &State| namespace.as_ref().is_none_or(|namespace| state.namespace() == namespace);
        let mut rest = self.server.objects_at(version).split_off(&first).into_values().filter(within);
        let page: Vec<State> = rest.by_ref().take(most).collect();
        let continue_token = rest.next().map(|next| format!("{version} {}", next.name)).unwrap_or_default();

        let mut changes = Vec::new();
        if is_list {
            listed.retain(|_| first > 0);
            listed.extend(page.iter().map(|state| state.name));
            page.iter().for_each(|state| changes.extend(self.put(*state)));
        }
        if is_list && continue_token.is_empty() {
            for state in
                Vec::from_iter(self.told.values().copied().filter(|it| within(it) && !listed.contains(&it.name)))
            {
                history.note("delete found by a relist", format_args!("o{}", state.name));
                changes.extend(self.delete(state));
            }
            if self.unlisted.remove(&namespace) && self.cache.phase() == Phase::Synced {
                history.note("namespace listed late", format_args!("{namespace:?}"));
                let late = self.told.values().filter(|state| within(state));
                changes.extend(late.map(|state| Change::new(EventKind::Create, *state)));
            }
        }
        reflector.page_objects(&mut page.into_iter().map(State::object).collect(), now);
        reflector.end_page(PageEnd { version: version.to_string(), continue_token }, 1, now);
        if !is_list && reflector.step() == Step::List {
            history.note("restore found by verifying", format_args!("{namespace:?}"));
        }
        changes.into_iter().map(|change| Change { found_by_list: true, ..change }).collect()
    }

    fn frames(&mut self, stream: &mut Stream, most: usize, now: Moment) -> Vec<Change> {
        let mut changes = Vec::new();
        for Write { state, is_delete } in unsent(&self.server, stream).into_iter().take(most) {
            changes.extend(if is_delete { self.delete(state) } else { self.put(state) });
            let mut writer = self.cache.write(now);
            if is_delete {
                writer.delete(state.object())
            } else {
                writer.put(state.object())
            }
            stream.reflector.watched(&state.version.to_string());
        }
        changes
    }

    fn put(&mut self, state: State) -> Vec<Change> {
        match self.told.insert(state.name, state) {
            old if old == Some(state) || !self.shows(state) => Vec::new(),
            None => vec![Change::new(EventKind::Create, state)],
            Some(old) if old.uid == state.uid => {
                vec![Change { old: Some(old), ..Change::new(EventKind::Update, state) }]
            }
            Some(old) => vec![Change::new(EventKind::Delete, old), Change::new(EventKind::Create, state)],
        }
    }

    fn delete(&mut self, state: State) -> Vec<Change> {
        let was_shown = self.told.remove(&state.name).is_some() && self.shows(state);
        Vec::from_iter(was_shown.then(|| Change::new(EventKind::Delete, state)))
    }

    fn shows(&self, state: State) -> bool {
        self.cache.phase() == Phase::Synced && !self.unlisted.contains(&Some(state.namespace().to_owned()))
    }

    pub fn check_cache(&self, now: Moment) -> Checked {
        let cached = self.cache.snapshot(usize::MAX, now).map(|event| State::of(&event.object));
        let (cached, stored) = (BTreeMap::from_iter(cached.map(|state| (state.name, state))), self.server.objects());
        if cached == stored { Ok(()) } else { Err(format!("the cache has {cached:?}, and the server {stored:?}")) }
    }
}

/// The writes that a stream's watch has yet to bring.
fn unsent(server: &Server, Stream { reflector, .. }: &Stream) -> Vec<Write> {
    let within = |write: &Write| reflector.namespace().is_none_or(|namespace| write.state.namespace() == namespace);
    server.writes_after(reflector.version().parse().unwrap()).filter(within).collect()
}
