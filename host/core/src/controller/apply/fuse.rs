//! `deleteBudget`: once a minute's prunes would exceed it, all prunes are held until somebody approves them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::mark::{self, Mark, ObjectId};
use crate::cache::Cache;
use crate::object::{Key, Object};
use crate::time::{Moment, rfc3339};

const WINDOW: Duration = Duration::from_secs(60);
/// The most deletes that a hold lists.
const SHOWN: usize = 100;

/// A child that is no longer wanted.
#[derive(Clone)]
pub struct Prune {
    pub cache: Arc<Cache>,
    /// The state in which its mark was checked.
    pub object: Object,
    pub mark: Mark,
    /// Whether it stays, and only loses its mark.
    pub only_unmarks: bool,
}

/// Deletes that wait for `rewire approve`.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    /// Names exactly these deletes. It changes when they do.
    pub id: String,
    pub reason: HoldReason,
    pub since: String,
    pub delete_count: usize,
    /// The first 100.
    pub deletes: Vec<ObjectId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HoldReason {
    /// The running version has exceeded the budget. Its creates and updates go on.
    Budget,
    /// A new version would exceed it, and does not run at all.
    Version,
}

/// Each object that is to be deleted, with its uid.
type Deletes = BTreeSet<(ObjectId, String)>;

#[derive(Default)]
pub struct Fuse {
    /// Each attempt at a prune in the window, with its object's uid.
    attempts: VecDeque<(Instant, String)>,
    /// The latest of those for each uid. One that failed counts, since the server may have made it. Its retries do not.
    recent: HashMap<String, Instant>,
    /// When the budget was exceeded, until that is approved.
    pub blown_at: Option<String>,
    held: BTreeMap<Key, Deletes>,
    /// The uids of the latest approval that have yet to be deleted.
    approved: HashSet<String>,
}

fn deletes(prunes: &[Prune]) -> Deletes {
    prunes.iter().filter(|it| !it.only_unmarks).map(|it| (it.mark.child.clone(), it.object.uid().into())).collect()
}

impl Hold {
    /// The hold of a new `version`, if its prunes exceed the budget.
    pub fn of_version(version: &str, prunes: &[Prune], budget: usize, now: Moment) -> Option<Self> {
        let deletes = deletes(prunes);
        (deletes.len() > budget).then(|| Self::new(HoldReason::Version, version, rfc3339(now.unix_ms), deletes.iter()))
    }

    /// What is held, and what to do.
    pub fn advice(&self, controller: &str) -> String {
        let what = match self.reason {
            HoldReason::Budget => "deleteBudget was exceeded, so prunes are held",
            HoldReason::Version => "a new version's plan exceeds deleteBudget, so that version is held",
        };
        let name = crate::text::shell_word(controller);
        format!("{what}; to allow its deletes ({}), run `rewire approve {name} {}`", self.delete_count, self.id)
    }

    fn new<'a>(
        reason: HoldReason,
        about: &str,
        since: String,
        deletes: impl Iterator<Item = &'a (ObjectId, String)> + Clone,
    ) -> Self {
        let text = String::from_iter(deletes.clone().map(|(id, uid)| format!("\n{id} {uid}")));
        let id = mark::short_digest(format!("{about}{text}").as_bytes())[..12].to_owned();
        let shown = deletes.clone().take(SHOWN).map(|(id, _)| id.clone()).collect();
        Self { id, reason, since, delete_count: deletes.count(), deletes: shown }
    }
}

impl Fuse {
    /// Leaves in `prunes` those of one key that may be made now, and gives the others, which are held.
    pub fn admit(&mut self, key: &Key, prunes: &mut Vec<Prune>, budget: usize, now: Moment) -> Vec<Prune> {
        self.held.remove(key);
        while let Some((at, uid)) = self.attempts.pop_front_if(|(at, _)| *at + WINDOW <= now.instant) {
            if self.recent.get(&uid) == Some(&at) {
                self.recent.remove(&uid);
            }
        }
        let counts = |prune: &Prune| !prune.only_unmarks && !self.approved.contains(&*prune.object.uid());
        let uids = Vec::from_iter(prunes.iter().filter(|it| counts(it)).map(|it| it.object.uid().into_owned()));
        let count = uids.iter().filter(|uid| !self.recent.contains_key(*uid)).count();
        if uids.is_empty() || self.blown_at.is_none() && self.recent.len() + count <= budget {
            self.recent.extend(uids.iter().map(|uid| (uid.clone(), now.instant)));
            self.attempts.extend(uids.into_iter().map(|uid| (now.instant, uid)));
            return Vec::new();
        }
        let held = Vec::from_iter(prunes.extract_if(.., |prune| counts(prune)));
        self.blown_at.get_or_insert_with(|| rfc3339(now.unix_ms));
        self.held.insert(key.clone(), deletes(&held));
        held
    }

    /// Forgets what is held for a key whose parent is gone, or wants those children again.
    pub fn forget(&mut self, key: &Key) {
        self.held.remove(key);
    }

    /// A prune that was admitted has been made, or has failed. One that has failed stays approved.
    pub fn ended(&mut self, prune: &Prune, is_made: bool) {
        if is_made {
            self.approved.remove(&*prune.object.uid());
        }
    }

    pub fn hold(&self) -> Option<Hold> {
        let since = self.blown_at.as_ref()?;
        Some(Hold::new(HoldReason::Budget, since, since.clone(), self.held.values().flatten()))
    }

    /// Each child whose delete is held, with its parent's key.
    pub fn held(&self) -> impl Iterator<Item = (&Key, &ObjectId)> {
        self.held.iter().flat_map(|(parent, deletes)| deletes.iter().map(move |(child, _)| (parent, child)))
    }

    /// Lets the held deletes be made, and starts a new minute. Gives their keys, which must run again.
    pub fn approve(&mut self) -> Vec<Key> {
        let held = std::mem::take(self).held;
        self.approved = held.values().flatten().map(|(_, uid)| uid.clone()).collect();
        held.into_keys().collect()
    }

    /// Lets the deletes of a new version's plan be made, whatever the budget.
    pub fn approve_planned(&mut self, prunes: &[Prune]) {
        self.approved = deletes(prunes).into_iter().map(|(_, uid)| uid).collect();
    }
}
