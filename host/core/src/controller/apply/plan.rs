//! The planning step: from a parent, a reply and the caches to the writes that are needed.

use std::convert::Infallible;
use std::sync::Arc;

use serde_json::{Value, json};

use super::child::{self, Child, ChildKind, Desired, Invalid};
use super::compare::hash;
use super::fuse::Prune;
use super::mark::{self, MARK_ANNOTATION, Mark, ObjectId, PARENT_LABEL};
use super::settled::Settled;
use super::step::{Step, Verdict};
use crate::cache::{Cache, IndexUser, Query, ReadDenied};
use crate::object::{Key, Object, Path};

/// Plans for one controller.
pub struct Planner {
    pub controller: String,
    /// The `for` cache.
    pub parents: Arc<Cache>,
    pub kinds: Vec<ChildKind>,
    index_user: IndexUser,
}

/// What a run is to do, in this order. Prunes and the status follow only if all before them went well.
#[derive(Default)]
pub struct Plan {
    /// Whether the parent has yet to get its finalizer.
    pub adds_finalizer: bool,
    pub children: Vec<Step>,
    pub prunes: Vec<Prune>,
    pub status: Option<Step>,
    reply: Option<u64>,
    needs_finalizer: bool,
}

impl Planner {
    pub fn new(controller: &str, parents: Arc<Cache>, kinds: Vec<ChildKind>) -> Self {
        Self { controller: controller.into(), parents, kinds, index_user: IndexUser::default() }
    }

    /// Whether anything may be written for `object`. One that is being deleted, or is this controller's child, gets nothing.
    pub fn is_living_parent(&self, object: &Object) -> bool {
        !object.deleting() && !self.is_child(object)
    }

    pub fn is_child(&self, object: &Object) -> bool {
        Mark::of(object).is_some_and(|mark| mark.controller == self.controller)
    }

    /// `parent` must be a living one. `settled` is what its earlier runs have left.
    pub fn plan(&self, parent: &Object, desired: &Desired, settled: &Settled) -> Result<Plan, Invalid> {
        let mut plan = Plan::default();
        if let Some(children) = &desired.children {
            self.plan_children(parent, children, settled, &mut plan)?;
        }
        plan.adds_finalizer = plan.needs_finalizer && !self.has_finalizer(parent);
        plan.status = desired.status.as_ref().map(|status| self.status(parent, status, settled)).transpose()?;
        Ok(plan)
    }

    /// The children that an orphaning delete of an earlier parent has left with their mark, and with no owner.
    pub fn orphans(&self, key: &Key) -> Vec<Prune> {
        let parent = ObjectId::new(&self.parents.resource.api_version, &self.parents.resource.kind, key);
        let orphan = |(object, kind): (Object, &ChildKind)| {
            let mark = Mark::of(&object).filter(|mark| mark.owned && mark.names(&self.controller, &parent))?;
            let metadata = mark::metadata(&object);
            let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
            let is_orphan = !object.deleting() && !owners.any(|owner| owner["uid"] == *mark.parent_uid);
            is_orphan.then(|| Prune { cache: kind.grant.cache.clone(), object, mark, only_unmarks: true })
        };
        self.labelled(key).into_iter().filter_map(orphan).collect()
    }

    /// What removes `child`, if it has the mark of `parent` and is not on its way out already.
    pub fn prune(&self, parent: &Object, child: Object, kind: &ChildKind) -> Option<Prune> {
        let mark = Mark::of(&child).filter(|mark| mark.belongs_to(&self.controller, parent) && !child.deleting())?;
        // If two entries could hold it, the one that deletes nothing decides.
        let may_hold = |other: &&ChildKind| {
            let resource = &other.grant.cache.resource;
            other.is_for(&mark.child.group, &mark.child.kind)
                && resource.covers_namespace(child.key().namespace())
                && resource.labels.matches(|key| child.label(key))
        };
        let only_unmarks = !kind.prune || self.kinds.iter().filter(may_hold).any(|other| !other.prune);
        Some(Prune { cache: kind.grant.cache.clone(), object: child, mark, only_unmarks })
    }

    fn plan_children(&self, parent: &Object, text: &str, settled: &Settled, plan: &mut Plan) -> Result<(), Invalid> {
        if let Some(kind) = self.kinds.iter().find(|kind| !kind.grant.is_settled()) {
            return Err(Invalid::NotSynced(kind.grant.cache.resource.to_string()));
        }
        let labelled = self.labelled(parent.key());
        let kinds = Vec::from_iter(self.kinds.iter().map(|kind| (kind.grant.cache.id, kind.prune)));
        let reply = hash((text, parent.uid(), kinds));
        let objects = Vec::from_iter(labelled.iter().map(|(object, _)| object.clone()));
        if settled.reply == Some(reply) && settled.has_exactly(&objects, &ObjectId::of(parent)) {
            plan.needs_finalizer = settled.needs_finalizer;
            return Ok(());
        }
        let children = child::check_all(text, &self.controller, &self.kinds, parent)?;
        plan.reply = Some(reply);
        plan.needs_finalizer = children.iter().any(|child| !child.is_owned);
        let wanted = hashbrown::HashSet::<_>::from_iter(children.iter().map(|child| &child.id));
        let unwanted = labelled.into_iter().filter(|(object, _)| !wanted.contains(&ObjectId::of(object)));
        let is_readable = |(object, kind): &(Object, &ChildKind)| {
            kind.grant.check_readable(object.key().namespace()) != Err(ReadDenied::Unavailable)
        };
        plan.prunes =
            unwanted.filter(is_readable).filter_map(|(object, kind)| self.prune(parent, object, kind)).collect();
        drop(wanted);
        plan.children = children.into_iter().map(|child| self.step(child, settled)).collect();
        Ok(())
    }

    fn step(&self, Child { id, key, api_version, kind, body, .. }: Child, settled: &Settled) -> Step {
        let cache = kind.grant.cache;
        let mark =
            body["metadata"]["annotations"][MARK_ANNOTATION].as_str().and_then(|it| serde_json::from_str(it).ok());
        let (existing, is_whole) =
            (cache.get(&key), cache.resource.is_whole() && cache.resource.api_version == api_version);
        let last = settled.objects.get(&id).cloned();
        let (adopt, verdict) = (kind.adopt, Verdict::Create);
        let mut step = Step { id, key, api_version, cache, body, existing: None, is_whole, verdict, mark, adopt, last };
        step.judge(existing, is_whole);
        step
    }

    fn status(&self, parent: &Object, text: &str, settled: &Settled) -> Result<Step, Invalid> {
        let mut status = serde_json::from_str::<Value>(text).ok().filter(Value::is_object).ok_or(Invalid::Status)?;
        if !self.parents.has_status() {
            return Err(Invalid::NoStatusSubresource(parent.kind().into()));
        }
        child::remove_nulls(&mut status);
        let (id, key, api_version) = (ObjectId::of(parent), parent.key().clone(), parent.api_version().into_owned());
        let metadata = json!({"name": key.name(), "uid": parent.uid()});
        let body = json!({"apiVersion": api_version, "kind": id.kind, "metadata": metadata, "status": status});
        let last = settled.objects.get(&id).cloned();
        let (cache, verdict) = (self.parents.clone(), Verdict::Create);
        let mut step = Step {
            id,
            key,
            api_version,
            cache,
            body,
            existing: None,
            is_whole: false,
            verdict,
            mark: None,
            adopt: false,
            last,
        };
        step.judge(Some(parent.clone()), self.parents.resource.is_whole());
        Ok(step)
    }

    fn has_finalizer(&self, parent: &Object) -> bool {
        let name = mark::finalizer(&self.controller);
        parent.label(&name).is_some() && parent.has_finalizer(&name)
    }

    /// The cached objects that have the label of a key's children, each once. Only the mark says whether they are.
    fn labelled(&self, key: &Key) -> Vec<(Object, &ChildKind)> {
        let path = Path::parse(format!("/metadata/labels/{}", PARENT_LABEL.replace('/', "~1")));
        let fields = path.into_iter().map(|path| (path, mark::label_value(&self.controller, key))).collect();
        let query = Query { fields, ..Query::default() };
        let mut found = Vec::new();
        for kind in &self.kinds {
            let Ok(objects) = kind.grant.cache.search(&query, &self.index_user).finish(|| Ok::<_, Infallible>(()));
            found.extend(objects.into_iter().map(|object| (object, kind)));
        }
        if self.kinds.len() > 1 {
            found.sort_by_cached_key(|(object, _)| (ObjectId::of(object), std::cmp::Reverse(object.version_number())));
            found.dedup_by_key(|(object, _)| ObjectId::of(object));
        }
        found
    }
}

impl Plan {
    /// Call it before the first write. What is known of children that are not wanted any more is forgotten.
    pub fn begin(&self, parent: &Object, settled: &mut Settled) {
        if self.reply.is_some() {
            settled.reply = None;
            let parent = ObjectId::of(parent);
            let wanted = hashbrown::HashSet::<_>::from_iter(self.children.iter().map(|step| &step.id).chain([&parent]));
            settled.objects.retain(|id, _| wanted.contains(id));
        }
    }

    /// Call it once every child is settled. The same reply then needs no look at its children.
    pub fn children_are_settled(&self, settled: &mut Settled) {
        if self.reply.is_some() && !self.children.iter().any(|step| matches!(step.verdict, Verdict::Deleting)) {
            settled.reply = self.reply;
            settled.needs_finalizer = self.needs_finalizer;
        }
    }
}
