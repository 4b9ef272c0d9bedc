//! One kind on a make-believe API server. It keeps its history, so that it can be watched and listed at a version.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::history::History;
use crate::object::{Key, Object};

const NAMES: u32 = 8;
pub const NAMESPACES: [&str; 2] = ["even", "odd"];

/// One state of one object. No two states have the same serial, and plugins decide by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    pub name: u32,
    pub serial: u32,
    pub uid: u32,
    pub version: u32,
}

impl State {
    pub fn namespace(self) -> &'static str {
        NAMESPACES[self.name as usize % 2]
    }

    pub fn key(self) -> Key {
        Key::new(Some(self.namespace()), &format!("o{}", self.name)).unwrap()
    }

    pub fn object(self) -> Object {
        let Self { name, serial, uid, version } = self;
        let key = format!(r#""namespace":"{}","name":"o{name}""#, self.namespace());
        let metadata = format!(r#"{key},"uid":"{uid}","resourceVersion":"{version}","generation":{serial}"#);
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

/// A write, at its state's version.
#[derive(Clone, Copy)]
pub struct Write {
    pub state: State,
    pub is_delete: bool,
}

#[derive(Clone, Default)]
struct Stored {
    log: Vec<Write>,
    version: u32,
}

#[derive(Default)]
pub struct Server {
    stored: Stored,
    backup: Stored,
    serial: u32,
}

impl Server {
    /// It is never 0, which is no version to Kubernetes.
    pub fn version(&self) -> u32 {
        self.stored.version + 1
    }

    pub fn objects(&self) -> BTreeMap<u32, State> {
        self.objects_at(u32::MAX)
    }

    pub fn objects_at(&self, version: u32) -> BTreeMap<u32, State> {
        let mut objects = BTreeMap::new();
        for Write { state, is_delete } in self.stored.log.iter().take_while(|write| write.state.version <= version) {
            _ = if *is_delete { objects.remove(&state.name) } else { objects.insert(state.name, *state) };
        }
        objects
    }

    pub fn writes_after(&self, version: u32) -> impl Iterator<Item = Write> {
        self.stored.log.iter().copied().filter(move |write| write.state.version > version)
    }

    /// Creates, updates, deletes or recreates an object.
    pub fn write(&mut self, rng: &mut Rng, history: &mut History) {
        let name = rng.u32(..NAMES);
        let (what, uid) = match (self.objects().remove(&name), rng.u8(..6)) {
            (None, _) => ("create", Some(self.serial)),
            (Some(old), choice @ 0..3) => {
                self.append(old, true);
                if choice == 0 { ("recreate", Some(self.serial)) } else { ("delete", None) }
            }
            (Some(old), _) => ("update", Some(old.uid)),
        };
        if let Some(uid) = uid {
            self.serial += 1;
            self.append(State { name, serial: self.serial, uid, version: 0 }, false);
        }
        history.note(what, format_args!("o{name} at version {}", self.version()));
    }

    /// Deletes every object, as the removal of a CRD does.
    pub fn delete_all(&mut self) {
        self.objects().into_values().for_each(|state| self.append(state, true));
    }

    /// Changes an object with no write and no new version, as a CRD's new default does.
    pub fn change_silently(&mut self, rng: &mut Rng) {
        let Some(chosen) = rng.choice(self.objects().into_values()) else { return };
        self.serial += 1;
        let write = self.stored.log.iter_mut().find(|write| write.state == chosen).unwrap();
        write.state.serial = self.serial;
    }

    pub fn back_up(&mut self) {
        self.backup = self.stored.clone();
    }

    /// Goes back to the last backup, after which old versions are handed out again.
    pub fn restore(&mut self) {
        self.stored = self.backup.clone();
    }

    /// Moves the version on, as writes to other kinds do.
    pub fn skip_versions(&mut self, count: u32) {
        self.stored.version += count;
    }

    fn append(&mut self, state: State, is_delete: bool) {
        self.stored.version += 1;
        self.stored.log.push(Write { state: State { version: self.version(), ..state }, is_delete });
    }
}
