//! The invariants. It keeps its own account of whose child each object is, and never reads a mark.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::reconciler::reconcile;
use super::server::{ITEM, Server, Stored, WIDGET};
use crate::object::{Key, Object};
use crate::simulation::history::{Checked, History};

/// The controller's configuration.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub adopt: bool,
    pub prune: bool,
    pub budget: usize,
    /// Whether only the metadata of children is cached.
    pub metadata_only: bool,
    pub backlog: usize,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Parent {
    key: Key,
    uid: String,
}

/// What a run has been told, and what it has met.
pub struct Intent {
    pub key: Key,
    /// The parent that the reconciler was asked about, and the children in its reply, if that has any list.
    pub reply: Option<(Parent, BTreeSet<Key>)>,
    pub has_failed_child: bool,
    pub permit: Option<Permit>,
}

/// How things stood when a run asked the fuse. Its prunes count as made then, however long the server takes.
#[derive(Clone, Copy)]
pub struct Permit {
    at: Instant,
    period: u32,
    was_held: bool,
}

pub struct Ledger {
    setup: Setup,
    /// By the child's uid.
    parents: BTreeMap<String, Parent>,
    /// The uids of the parents that were deleted with their children orphaned.
    pub orphaning: BTreeSet<String>,
    /// Each approval and each restart begins a period, with a whole budget.
    period: u32,
    pruned: Vec<Instant>,
    approved: BTreeSet<Key>,
}

impl Setup {
    pub fn random(rng: &mut Rng) -> Self {
        Self {
            adopt: rng.u8(..3) == 0,
            prune: rng.u8(..8) > 0,
            budget: [0, 1, 2, 3, 100][rng.usize(..5)],
            metadata_only: rng.u8(..5) == 0,
            backlog: if rng.u8(..8) == 0 { 2 } else { 1000 },
        }
    }
}

impl Parent {
    pub fn of(object: &Object) -> Self {
        Self { key: object.key().clone(), uid: object.uid().into() }
    }

    fn is_living(&self, server: &Server) -> bool {
        server.get(WIDGET, &self.key).is_some_and(|it| it.object.uid() == self.uid && !it.object.deleting())
    }
}

impl Ledger {
    pub fn new(setup: Setup) -> Self {
        let (parents, orphaning, period, pruned, approved) = Default::default();
        Self { setup, parents, orphaning, period, pruned, approved }
    }

    pub fn parent_of(&self, object: &Object) -> Option<&Parent> {
        self.parents.get(&*object.uid())
    }

    pub fn disown(&mut self, child: &Object) {
        self.parents.remove(&*child.uid());
    }

    pub fn begin_period(&mut self, approved: BTreeSet<Key>) {
        self.period += 1;
        self.pruned.clear();
        self.approved = approved;
    }

    pub fn permit(&self, at: Instant, was_held: bool) -> Permit {
        Permit { at, period: self.period, was_held }
    }

    /// The host has created or changed an Item.
    pub fn applied(&mut self, intent: &Intent, before: Option<&Stored>, after: &Object) -> Checked {
        let (key, child) = (&intent.key, after.key());
        let Some((parent, _)) = intent.reply.as_ref().filter(|(_, wanted)| wanted.contains(child)) else {
            return Err(format!("{key} applies {child}, which its reply does not have"));
        };
        if before.is_some_and(|it| self.parent_of(&it.object) != Some(parent) && !self.may_adopt(parent, it)) {
            return Err(format!("{key} changes {child}, which is not its child"));
        }
        self.parents.insert(after.uid().into(), parent.clone());
        Ok(())
    }

    /// The host has deleted an Item, or has taken its mark off.
    pub fn removed(&mut self, intent: &Intent, child: &Object, is_delete: bool, server: &Server) -> Checked {
        let broken = |why: &str| Err(format!("{} removes {}, {why}", intent.key, child.key()));
        let Some(parent) = self.parents.remove(&*child.uid()).filter(|parent| parent.key == intent.key) else {
            return broken("which is not its child");
        };
        match &intent.reply {
            _ if is_delete && !self.setup.prune => broken("although `prune` is off"),
            None if parent.is_living(server) => broken("although no reply lists its children"),
            None => Ok(()),
            Some((asked, _)) if *asked != parent => broken("which is the child of an earlier parent"),
            Some((_, wanted)) if wanted.contains(child.key()) => broken("which its reply wants"),
            Some(_) if intent.has_failed_child => broken("after a child has failed"),
            Some(_) if is_delete => self.count(intent.permit, child.key()).map_or(Ok(()), broken),
            Some(_) => Ok(()),
        }
    }

    /// The cluster holds what should exist, and nothing else of the controller's.
    pub fn check_at_rest(&self, server: &Server, history: &mut History) -> Checked {
        for item in server.all(ITEM) {
            let Some(parent) = self.parent_of(&item.object).filter(|it| !it.is_living(server)) else { continue };
            // The key's runs are then those of a later parent, which leave its predecessor's children alone.
            if !(self.orphaning.contains(&parent.uid) && server.get(WIDGET, &parent.key).is_some()) {
                return Err(format!("{} has outlived its parent {}", item.object.key(), parent.key));
            }
        }
        for widget in server.all(WIDGET) {
            if widget.object.deleting() {
                return Err(format!("{} is stuck on its finalizer", widget.object.key()));
            } else if widget.value["metadata"]["labels"]["on"] == "true" {
                let checked = self.check_parent(widget, server, history);
                checked.map_err(|why| format!("at rest, {} {why}", widget.object.key()))?;
            }
        }
        Ok(())
    }

    fn check_parent(&self, widget: &Stored, server: &Server, history: &mut History) -> Checked {
        let parent = Parent::of(&widget.object);
        let get = |kind: &str, key: Key, _: &str| Some(server.get(kind, &key)?.object.clone());
        let Some(reply) = reconcile(&widget.object, get) else { return Ok(()) };
        let is_child = |item: &Stored| self.parent_of(&item.object) == Some(&parent);
        let mut has_conflict = false;
        for (key, spec) in reply.children.iter().flatten() {
            let item = server.get(ITEM, key).ok_or_else(|| format!("lacks its child {key}"))?;
            if !is_child(&item) && self.may_adopt(&parent, &item) {
                return Err(format!("has not adopted {key}"));
            } else if !is_child(&item) {
                history.note("conflict at rest", format_args!("{} wants {key}", parent.key));
                has_conflict = true;
            } else if ["size", "note"].iter().any(|name| item.value["spec"][name] != spec[name]) {
                return Err(format!("wants {spec} in {key}, which has {}", item.value["spec"]));
            }
        }
        // A conflict fails the run before its prunes and its status.
        if has_conflict {
            return Ok(());
        }
        let is_unwanted = |key: &Key| reply.children.as_ref().is_some_and(|wanted| !wanted.contains_key(key));
        if let Some(item) = server.all(ITEM).find(|item| is_child(item) && is_unwanted(item.object.key())) {
            return Err(format!("still has the child {}", item.object.key()));
        }
        match reply.status.filter(|status| *status != widget.value["status"]) {
            Some(status) => Err(format!("should have the status {status}, and has {}", widget.value["status"])),
            None => Ok(()),
        }
    }

    fn may_adopt(&self, parent: &Parent, item: &Stored) -> bool {
        self.setup.adopt
            && self.parent_of(&item.object).is_none_or(|other| other.key == parent.key)
            && item.list("ownerReferences").iter().all(|owner| owner["name"] == parent.key.name())
    }

    /// Counts a prune. Gives why it should not have been made, if so.
    fn count(&mut self, permit: Option<Permit>, child: &Key) -> Option<&'static str> {
        let Some(Permit { at, period, was_held }) = permit else { return Some("and has not asked the fuse") };
        if period != self.period || self.approved.remove(child) {
            return None;
        } else if was_held {
            return Some("although prunes are held");
        }
        self.pruned.push(at);
        let in_minute = |start: &Instant| {
            self.pruned.iter().filter(|at| (*start..*start + Duration::from_secs(60)).contains(*at)).count()
        };
        self.pruned.iter().any(|start| in_minute(start) > self.setup.budget).then_some("which exceeds the budget")
    }
}
