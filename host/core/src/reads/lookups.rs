//! A component's reads. It gets handles, so which paths it reads is known only when it returns.

use std::sync::Arc;

use super::read::{Read, ReadError, Target};
use super::session::Session;
use super::sources::{Answerer, answer};
use super::tracker::Tracker;
use crate::object::{Key, Object, Path};

/// A lookup at more paths than this counts as one of whole objects.
const MAX_PATHS: usize = 64;

/// The gets and lists of one call, each with the objects that it gave.
pub struct Lookups {
    tracker: Arc<Tracker>,
    list: Vec<Lookup>,
}

struct Lookup {
    read: Read,
    answerer: Answerer,
    answer: Result<Vec<Object>, ReadError>,
}

/// Names one of [`Lookups`].
#[derive(Clone, Copy, Debug)]
pub struct LookupId(usize);

impl Lookups {
    pub fn new(tracker: Arc<Tracker>) -> Self {
        Self { tracker, list: Vec::new() }
    }

    /// Moves the lookups out.
    pub fn take(&mut self) -> Self {
        Self { tracker: self.tracker.clone(), list: std::mem::take(&mut self.list) }
    }

    pub fn count(&self) -> usize {
        self.list.len()
    }

    /// Notes that the call is given this state of its `for` object.
    pub fn target(&mut self, api_version: &str, kind: &str, key: &Key, object: Option<&Object>) -> LookupId {
        let read = Read::new(api_version, kind, Target::Get(key.clone()));
        self.add(read, Answerer::Targets, Ok(object.into_iter().cloned().collect()))
    }

    pub fn read(&mut self, mut read: Read) -> Result<(LookupId, Vec<Object>), ReadError> {
        read.takes_any_cache = true;
        let found = self
            .tracker
            .consulted(&mut read)
            .and_then(|consulted| answer(&read, &consulted, &self.tracker.index_user()));
        let id = self.add(read, Answerer::Fullest, found.clone());
        Ok((id, found?))
    }

    /// The call has looked at `path` of an object that `lookup` gave. The path may hold `*`.
    pub fn looked_at(&mut self, lookup: LookupId, path: &str) {
        let read = &mut self.list[lookup.0].read;
        let exact = path.split('/').take_while(|segment| *segment != "*").collect::<Vec<_>>().join("/");
        if let Some(paths) = read.paths.as_mut().filter(|paths| paths.iter().all(|known| known.as_str() != exact)) {
            match Path::parse_exact(exact) {
                Ok(path) if paths.len() < MAX_PATHS && !path.as_str().is_empty() => paths.push(path),
                _ => read.paths = None,
            }
        }
    }

    /// Whether a cache had not synced. The plugin may have gone on as if it were empty.
    pub fn met_unsynced_cache(&self) -> bool {
        self.list.iter().any(|lookup| matches!(lookup.answer, Err(ReadError::Unavailable)))
    }

    /// Adds the reads to the run's read set. Returns whether any answer has changed since it was given.
    pub fn record(self, session: &Session) -> bool {
        let mut has_changed = false;
        for Lookup { mut read, answerer, answer } in self.list {
            read.paths.iter_mut().for_each(|paths| paths.sort_unstable());
            let same = |(then, now): (&Object, &Object)| {
                let is_unchanged = |paths: &Vec<Path>| {
                    then.key() == now.key()
                        && then.uid() == now.uid()
                        && !paths.iter().any(|path| then.differs(now, path))
                };
                then.equals(now) || read.paths.as_ref().is_some_and(is_unchanged)
            };
            has_changed |= match (answer, session.read_from(&mut read.clone(), answerer)) {
                (Ok(then), Ok(now)) => then.len() != now.len() || !then.iter().zip(&now).all(same),
                (then, now) => then.is_ok() != now.is_ok(),
            };
        }
        has_changed
    }

    fn add(&mut self, read: Read, answerer: Answerer, answer: Result<Vec<Object>, ReadError>) -> LookupId {
        self.list.push(Lookup { read: Read { paths: Some(Vec::new()), ..read }, answerer, answer });
        LookupId(self.list.len() - 1)
    }
}
