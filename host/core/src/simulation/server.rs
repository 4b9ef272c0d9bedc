//! One kind on a simulated API server, and the connection over which its cache hears of it.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use fastrand::Rng;

use super::history::{Checked, History};
use crate::cache::{Cache, Phase};
use crate::event::EventKind;
use crate::object::{Object, Resource};
use crate::time::Moment;

const NAMES: u32 = 8;

/// One state of one object. No two states have the same serial, and plugins decide by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    pub name: u32,
    pub serial: u32,
    uid: u32,
    version: u32,
}

impl State {
    fn object(self) -> Object {
        let Self { name, serial, uid, version } = self;
        let metadata = format!(r#""name":"o{name}","uid":"{uid}","resourceVersion":"{version}","generation":{serial}"#);
        Object::parse(format!(r#"{{"apiVersion":"test/v1","kind":"Widget","metadata":{{{metadata}}}}}"#)).unwrap()
    }

    pub fn of(object: &Object) -> Self {
        Self {
            name: object.key().name()[1..].parse().unwrap(),
            serial: object.generation().unwrap() as u32,
            uid: object.uid().parse().unwrap(),
            version: object.resource_version().parse().unwrap(),
        }
    }
}

/// A change that the host was shown. It is worked out here, apart from the cache, which is under test.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub kind: EventKind,
    pub state: State,
    pub old: Option<State>,
}

impl Change {
    pub fn new(kind: EventKind, state: State) -> Self {
        Self { kind, state, old: None }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} of o{} at state {}", self.kind.as_str(), self.state.name, self.state.serial)
    }
}

#[derive(Clone, Default)]
struct Stored {
    objects: BTreeMap<u32, State>,
    version: u32,
}

enum Link {
    Down,
    /// What is left of a list, which is a snapshot at `version`.
    Listing {
        left: Vec<State>,
        listed: Vec<u32>,
        version: u32,
    },
    Watching,
}

pub struct Server {
    pub cache: Arc<Cache>,
    stored: Stored,
    backup: Stored,
    serial: u32,
    /// Puts (true) and deletes since the start of the last list, which the watch has yet to bring.
    unsent: VecDeque<(bool, State)>,
    link: Link,
    /// What the cache has been told exists.
    pub shown: BTreeMap<u32, State>,
}

impl Server {
    pub fn new(status_changed: tokio::sync::watch::Sender<()>) -> Self {
        let cache = Cache::new(Resource::new("test/v1", "Widget"), status_changed);
        let (stored, backup, unsent, shown) = Default::default();
        Self { cache, stored, backup, serial: 0, unsent, link: Link::Down, shown }
    }

    /// Creates, updates, deletes or recreates an object.
    pub fn write(&mut self, rng: &mut Rng, history: &mut History) {
        let name = rng.u32(..NAMES);
        let (what, uid) = match (self.stored.objects.get(&name).copied(), rng.u8(..6)) {
            (None, _) => ("create", Some(self.serial)),
            (Some(old), choice @ 0..3) => {
                self.stored.version += 1;
                self.stored.objects.remove(&name);
                self.unsent.push_back((false, State { version: self.stored.version, ..old }));
                if choice == 0 { ("recreate", Some(self.serial)) } else { ("delete", None) }
            }
            (Some(old), _) => ("update", Some(old.uid)),
        };
        if let Some(uid) = uid {
            (self.serial, self.stored.version) = (self.serial + 1, self.stored.version + 1);
            let state = State { name, serial: self.serial, uid, version: self.stored.version };
            self.stored.objects.insert(name, state);
            self.unsent.push_back((true, state));
        }
        history.note(what, format_args!("o{name} is {:?}", self.stored.objects.get(&name)));
    }

    /// Breaks a list or a watch, and loses the history that the watch would need to resume.
    pub fn cut(&mut self) {
        self.link = Link::Down;
    }

    pub fn back_up(&mut self) {
        self.backup = self.stored.clone();
    }

    /// Goes back to the last backup, after which old resourceVersions are handed out again.
    pub fn restore(&mut self, now: Moment) {
        self.stored = self.backup.clone();
        self.cut();
        self.cache.write(now).begin_era();
    }

    /// Stops serving the kind, until the next list.
    pub fn uninstall(&mut self, now: Moment) -> Vec<Change> {
        self.stored.objects.clear();
        self.cut();
        let was_synced = self.cache.phase() == Phase::Synced;
        self.cache.write(now).missing();
        let gone = std::mem::take(&mut self.shown).into_values().filter(|_| was_synced);
        gone.map(|state| Change::new(EventKind::Delete, state)).collect()
    }

    pub fn is_quiet(&self) -> bool {
        matches!(self.link, Link::Watching) && self.unsent.is_empty()
    }

    /// Shows the cache up to `most` objects of a list or frames of a watch. Gives the changes that are to be events.
    pub fn send(&mut self, most: usize, now: Moment, history: &mut History) -> Vec<Change> {
        let (was_synced, mut changes) = (self.cache.phase() == Phase::Synced, Vec::new());
        let mut writer = self.cache.write(now);
        match &mut self.link {
            Link::Down => {
                writer.begin_list(None);
                self.unsent.clear();
                let left = self.stored.objects.values().copied().collect();
                self.link = Link::Listing { left, listed: Vec::new(), version: self.stored.version };
            }
            Link::Listing { left, listed, version } => {
                for state in left.drain(..most.min(left.len())) {
                    listed.push(state.name);
                    writer.put(state.object());
                    changes.extend(show(&mut self.shown, state));
                }
                if left.is_empty() {
                    writer.end_list(None, &version.to_string());
                    writer.synced();
                    for (name, state) in self.shown.extract_if(.., |name, _| !listed.contains(name)) {
                        history.note("delete found by a relist", format_args!("o{name}"));
                        changes.push(Change::new(EventKind::Delete, state));
                    }
                    self.link = Link::Watching;
                }
            }
            Link::Watching => {
                for (exists, state) in self.unsent.drain(..most.min(self.unsent.len())) {
                    if exists {
                        writer.put(state.object());
                        changes.extend(show(&mut self.shown, state));
                    } else {
                        writer.delete(state.object());
                        changes.extend(self.shown.remove(&state.name).map(|_| Change::new(EventKind::Delete, state)));
                    }
                }
            }
        }
        if was_synced { changes } else { Vec::new() }
    }

    pub fn check_cache(&self, now: Moment) -> Checked {
        let cached = self.cache.snapshot(usize::MAX, now).map(|event| State::of(&event.object));
        let (cached, stored): (BTreeMap<_, _>, _) = (cached.map(|s| (s.name, s)).collect(), &self.stored.objects);
        if cached == *stored { Ok(()) } else { Err(format!("the cache has {cached:?}, and the server {stored:?}")) }
    }
}

fn show(shown: &mut BTreeMap<u32, State>, state: State) -> Vec<Change> {
    match shown.insert(state.name, state) {
        None => vec![Change::new(EventKind::Create, state)],
        Some(old) if old == state => Vec::new(),
        Some(old) if old.uid == state.uid => vec![Change { kind: EventKind::Update, state, old: Some(old) }],
        Some(old) => vec![Change::new(EventKind::Delete, old), Change::new(EventKind::Create, state)],
    }
}
