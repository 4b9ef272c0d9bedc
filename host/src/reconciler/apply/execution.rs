//! Carries out the parts of a plan, or tries them as dry runs, and notes each change.

use kube_rewire_core::cache::Cache;
use kube_rewire_core::controller::apply::{
    MARK_ANNOTATION, Mark, PARENT_LABEL, Plan, Prune, Settled, Step, Verdict, same_content, with_finalizer,
    without_finalizer, without_mark,
};
use kube_rewire_core::journal::ChangeAction;
use kube_rewire_core::object::{Object, Path};
use kube_rewire_core::reads::{Read, Session, Target, Write, Written};
use serde_json::Value;

use super::changes::{Change, Report};
use super::requests::{Api, Collection};
use crate::k8s::RequestError;

/// How often a write is tried in one run, when others keep changing its object.
const MAX_TRIES: usize = 5;

pub struct Execution<'a> {
    pub api: &'a Api,
    /// The run that hears of the writes.
    pub session: Option<&'a Session>,
    pub is_dry_run: bool,
    pub report: &'a mut Report,
}

impl Execution<'_> {
    /// Applies every child, also after one has failed. Returns whether all went well.
    pub async fn children(&mut self, plan: &mut Plan, parent: &Object, settled: &mut Settled) -> bool {
        plan.begin(parent, settled);
        let mut all_went_well = true;
        for step in &mut plan.children {
            all_went_well &= self.step(step, settled).await;
        }
        if all_went_well {
            plan.children_are_settled(settled);
        }
        all_went_well
    }

    /// Applies a child or a status. Returns whether that went well.
    pub async fn step(&mut self, step: &mut Step, settled: &mut Settled) -> bool {
        let mut outcome = self.try_step(step, settled).await;
        for _ in 1..MAX_TRIES {
            if !is_conflict(&outcome) {
                break;
            }
            outcome = match self.read_live(step).await {
                Ok(()) => self.try_step(step, settled).await,
                Err(error) => Err(error),
            };
        }
        let verb = if step.existing.is_some() { "update" } else { "create" };
        let (action, why) = match (outcome, &step.verdict) {
            (Ok(()), Verdict::Conflict(conflict)) => (ChangeAction::Conflict, conflict.to_string()),
            (Ok(()), _) => return true,
            (Err(error), _) if error.code() == Some(422) && step.existing.is_some() && !step.is_status() => {
                let advice = "the host never replaces an object, so for a field that cannot change, delete it or give it another name";
                (ChangeAction::Error, format!("cannot update it: {error}; {advice}"))
            }
            (Err(error), _) => (ChangeAction::Error, format!("cannot {verb} it: {error}")),
        };
        if action == ChangeAction::Conflict {
            self.wake_when_free(step);
        }
        self.note(step, action, why, None);
        false
    }

    /// Deletes a child or takes its mark off, unless it has lost that mark meanwhile. Returns whether that went well.
    pub async fn prune(&mut self, prune: &Prune, why: &str) -> bool {
        let Prune { cache, object, mark, only_unmarks } = prune;
        let change = match only_unmarks {
            true => Change::of(ChangeAction::Update, object, format!("{why}, so it lost its mark, and stays")),
            false => Change::of(ChangeAction::Delete, object, why),
        };
        let is_marked = |object: &Object| Mark::of(object).as_ref() == Some(mark) && !object.deleting();
        let edit = |it: &Object| {
            is_marked(it).then(|| if *only_unmarks { Edit::Patch(without_mark(it, mark)) } else { Edit::Delete })
        };
        let outcome = match self.is_dry_run {
            true => Ok(true),
            false => self.write(&Collection::of(cache), object, edit).await.map(|it| it.is_some()),
        };
        self.conclude(change, outcome, "remove it")
    }

    /// Gives the parent with its finalizer, unless that fails or the parent is going.
    pub async fn add_finalizer(&mut self, cache: &Cache, parent: &Object, controller: &str) -> Option<Object> {
        let outcome = self
            .write(&Collection::of(cache), parent, |it| {
                (!it.deleting()).then(|| Edit::Patch(with_finalizer(it, controller)))
            })
            .await;
        let patched = outcome.as_ref().ok().cloned().flatten();
        let change =
            Change::of(ChangeAction::Update, parent, "it got a finalizer, for the children that it cannot own");
        self.conclude(Change { after: patched.clone(), ..change }, outcome.map(|it| it.is_some()), "add the finalizer");
        patched
    }

    /// Returns whether that went well.
    pub async fn remove_finalizer(&mut self, collection: &Collection, parent: &Object, controller: &str) -> bool {
        let outcome = self.write(collection, parent, |it| Some(Edit::Patch(without_finalizer(it, controller)))).await;
        let change = Change::of(ChangeAction::Update, parent, "it lost its finalizer");
        self.conclude(change, outcome.map(|it| it.is_some()), "remove the finalizer")
    }

    async fn try_step(&mut self, step: &mut Step, settled: &mut Settled) -> Result<(), RequestError> {
        let is_compared =
            matches!(step.verdict, Verdict::Unsure(_)) || self.is_dry_run && matches!(step.verdict, Verdict::Update(_));
        if is_compared && !step.is_whole && !self.api.is_offline() {
            self.read_live(step).await?;
        }
        let (action, why) = match (&step.verdict, &step.existing) {
            (Verdict::Unchanged, Some(existing)) => {
                step.settle(existing, settled);
                return Ok(());
            }
            (Verdict::Create, _) => (ChangeAction::Create, "it did not exist"),
            (Verdict::Update(why) | Verdict::Unsure(why), _) => (ChangeAction::Update, why.as_str()),
            _ => return Ok(()),
        };
        let is_same = |after: &Object| step.existing.as_ref().filter(|existing| same_content(existing, after));
        if !self.is_dry_run
            && matches!(step.verdict, Verdict::Unsure(_))
            && let Some(existing) = is_same(&self.api.apply(step, true).await?)
        {
            step.settle(existing, settled);
            return Ok(());
        }
        let after = match self.api.apply(step, self.is_dry_run).await {
            // The plan may create its namespace or its CRD first.
            Err(error) if self.is_dry_run && action == ChangeAction::Create && error.code() == Some(404) => {
                Object::parse(step.body.to_string()).map_err(|_| error)?
            }
            after => after?,
        };
        step.settle(&after, settled);
        self.wrote(step.existing.as_ref(), &after);
        if is_same(&after).is_none() {
            let why = if step.is_status() { format!("its status: {why}") } else { why.to_owned() };
            self.note(step, action, why, Some(after));
        }
        Ok(())
    }

    async fn read_live(&self, step: &mut Step) -> Result<(), RequestError> {
        let live = self.api.get(&Collection::in_version(&step.cache, &step.api_version), &step.key).await?;
        step.judge(live, true);
        Ok(())
    }

    /// Makes the write that `edit` gives for an object's state, and reads the object again if that state is past.
    ///
    /// Gives the state after a patch or before a delete, or `None` if there was nothing to write.
    async fn write(
        &self,
        collection: &Collection,
        object: &Object,
        edit: impl Fn(&Object) -> Option<Edit>,
    ) -> Result<Option<Object>, RequestError> {
        let mut before = object.clone();
        for tries in 1.. {
            let outcome = match edit(&before) {
                None => break,
                Some(Edit::Patch(patch)) => self
                    .api
                    .merge_patch(collection, before.key(), &patch)
                    .await
                    .inspect(|after| self.wrote(Some(&before), after)),
                Some(Edit::Delete) => self.api.delete(collection, &before).await.map(|()| {
                    self.report_write(&before, Written::Deleted { uid: Some(before.uid().into()) });
                    before.clone()
                }),
            };
            if !is_conflict(&outcome) || tries == MAX_TRIES {
                return outcome.map(Some);
            }
            match self.api.get(collection, object.key()).await?.filter(|live| live.uid() == object.uid()) {
                Some(live) => before = live,
                None => break,
            }
        }
        Ok(None)
    }

    /// Notes a change that was made, or why it failed. Returns whether all went well.
    fn conclude(&mut self, change: Change, is_made: Result<bool, RequestError>, what: &str) -> bool {
        match &is_made {
            Ok(true) => self.report.changes.push(change),
            Ok(false) => {}
            Err(error) => {
                self.report.changes.push(Change {
                    action: ChangeAction::Error,
                    why: format!("cannot {what}: {error}"),
                    ..change
                });
            }
        }
        is_made.is_ok()
    }

    fn note(&mut self, step: &Step, action: ChangeAction, why: String, after: Option<Object>) {
        let object = step.id.clone();
        self.report.changes.push(Change {
            action,
            api_version: step.api_version.clone(),
            object,
            why,
            before: step.existing.clone(),
            after,
        });
    }

    /// Adds an object that is another's to the read set, so that the key runs once it goes or changes hands.
    fn wake_when_free(&self, step: &Step) {
        let mark = format!("/metadata/annotations/{}", MARK_ANNOTATION.replace('/', "~1"));
        let label = format!("/metadata/labels/{}", PARENT_LABEL.replace('/', "~1"));
        let paths =
            [mark.as_str(), &label, "/metadata/ownerReferences"].into_iter().filter_map(|path| Path::parse(path).ok());
        let resource = &step.cache.resource;
        let read = Read::new(&resource.api_version, &resource.kind, Target::Get(step.key.clone()));
        let mut read = Read { paths: Some(paths.collect()), takes_any_cache: true, ..read };
        self.session.iter().for_each(|session| _ = session.read(&mut read));
    }

    fn wrote(&self, before: Option<&Object>, after: &Object) {
        let version = after.resource_version().into_owned();
        match before.map(|before| before.resource_version().into_owned()) {
            None => self.report_write(after, Written::Created { version }),
            Some(previous) if previous != version => {
                self.report_write(after, Written::Updated { version, previous: Some(previous) })
            }
            Some(_) => {}
        }
    }

    fn report_write(&self, object: &Object, what: Written) {
        if let Some(session) = self.session.filter(|_| !self.is_dry_run) {
            let write = Write::new(&object.api_version(), &object.kind(), object.key().clone(), what);
            session.wrote(write.map(Write::by_host));
        }
    }
}

enum Edit {
    Patch(Value),
    Delete,
}

/// Whether the server says that the object is not in the state which the request named.
fn is_conflict<T>(outcome: &Result<T, RequestError>) -> bool {
    outcome.as_ref().is_err_and(|error| error.code() == Some(409))
}
