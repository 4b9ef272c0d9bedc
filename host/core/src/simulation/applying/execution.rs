//! Carries out the parts of a plan, request by request as `host/src/reconciler/apply/execution.rs` does.

use serde_json::Value;

use super::bug::Bug;
use super::cluster::Api;
use super::server::{API_VERSION, Answer, Refusal};
use crate::controller::apply::{
    MARK_ANNOTATION, Mark, Plan, Prune, Settled, Step, Verdict, Why, same_content, with_finalizer, without_finalizer,
    without_mark,
};
use crate::object::{Object, Path};
use crate::reads::{Read, Session, Target, Write, Written};

const MAX_TRIES: usize = 5;

pub struct Execution {
    pub api: Api,
    pub session: Session,
    pub has_failed: bool,
    pub runs_again: bool,
}

enum Edit {
    Patch(Value),
    Delete,
}

impl Execution {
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
        self.api.intent.has_failed_child = !all_went_well;
        all_went_well
    }

    /// Applies a child or a status. Returns whether that went well.
    pub async fn step(&mut self, step: &mut Step, settled: &mut Settled) -> bool {
        let mut outcome = self.try_step(step, settled).await;
        for _ in 1..MAX_TRIES {
            if outcome != Err(Refusal::Conflict) {
                break;
            }
            outcome = match self.read_live(step).await {
                Ok(()) => self.try_step(step, settled).await,
                refused => refused,
            };
        }
        if outcome.is_ok() && matches!(step.verdict, Verdict::Conflict(_)) {
            self.api.note("conflict");
            self.wake_when_free(step);
            outcome = Err(Refusal::Conflict);
        }
        self.conclude(&outcome)
    }

    /// Deletes a child or takes its mark off, unless it has lost that mark meanwhile. Returns whether that went well.
    pub async fn prune(&mut self, Prune { object, mark, only_unmarks, .. }: &Prune) -> bool {
        let trusts_label = self.api.bug == Some(Bug::LabelTakenForMark);
        let edit = |it: &Object| {
            let is_marked = (trusts_label || Mark::of(it).as_ref() == Some(mark)) && !it.deleting();
            is_marked.then(|| if *only_unmarks { Edit::Patch(without_mark(it, mark)) } else { Edit::Delete })
        };
        let outcome = self.write(object, edit).await;
        self.conclude(&outcome)
    }

    /// Gives the parent with its finalizer, unless that fails or the parent is going.
    pub async fn add_finalizer(&mut self, parent: &Object, controller: &str) -> Option<Object> {
        let edit = |it: &Object| (!it.deleting()).then(|| Edit::Patch(with_finalizer(it, controller)));
        let outcome = self.write(parent, edit).await;
        self.conclude(&outcome);
        outcome.ok().flatten()
    }

    pub async fn remove_finalizer(&mut self, parent: &Object, controller: &str) {
        let outcome = self.write(parent, |it| Some(Edit::Patch(without_finalizer(it, controller)))).await;
        self.conclude(&outcome);
    }

    /// Returns whether a request went well. The run fails if not.
    pub fn conclude<T>(&mut self, outcome: &Answer<T>) -> bool {
        self.has_failed |= outcome.is_err();
        outcome.is_ok()
    }

    async fn try_step(&self, step: &mut Step, settled: &mut Settled) -> Answer<()> {
        if matches!(step.verdict, Verdict::Unsure(_)) && !step.is_whole {
            self.read_live(step).await?;
        }
        match (&step.verdict, &step.existing) {
            (Verdict::Unchanged, Some(existing)) => {
                step.settle(existing, settled);
                return Ok(());
            }
            (Verdict::Unsure(_), Some(existing)) if self.api.bug != Some(Bug::NoDryRun) => {
                if same_content(existing, &self.api.apply(step, true).await?) {
                    step.settle(existing, settled);
                    return Ok(());
                }
            }
            (Verdict::Update(Why::Adopted), _) => self.api.note("adoption"),
            (Verdict::Create | Verdict::Update(_) | Verdict::Unsure(_), _) => {}
            _ => return Ok(()),
        }
        let after = self.api.apply(step, false).await?;
        step.settle(&after, settled);
        self.wrote(step.existing.as_ref(), &after);
        Ok(())
    }

    async fn read_live(&self, step: &mut Step) -> Answer<()> {
        let live = self.api.get(&step.id.kind, &step.key).await?;
        step.judge(live, true);
        Ok(())
    }

    /// Makes the write that `edit` gives for an object's state, and reads the object again if that state is past.
    async fn write(&self, object: &Object, edit: impl Fn(&Object) -> Option<Edit>) -> Answer<Option<Object>> {
        let mut before = object.clone();
        for tries in 1.. {
            let outcome = match edit(&before) {
                None => break,
                Some(Edit::Patch(patch)) => {
                    self.api.merge_patch(&before, &patch).await.inspect(|after| self.wrote(Some(&before), after))
                }
                Some(Edit::Delete) => self.api.delete(&before).await.map(|()| {
                    self.report_write(&before, Written::Deleted { uid: Some(before.uid().into()) });
                    before.clone()
                }),
            };
            if !matches!(outcome, Err(Refusal::Conflict)) || tries == MAX_TRIES {
                return outcome.map(Some);
            }
            match self.api.get(&object.kind(), object.key()).await?.filter(|live| live.uid() == object.uid()) {
                Some(live) => before = live,
                None => break,
            }
        }
        Ok(None)
    }

    fn wake_when_free(&self, step: &Step) {
        let mark = format!("/metadata/annotations/{}", MARK_ANNOTATION.replace('/', "~1"));
        let paths = [mark.as_str(), "/metadata/labels/kube-rewire~1parent", "/metadata/ownerReferences"]
            .map(|path| Path::parse(path).unwrap());
        let read = Read::new(API_VERSION, &step.id.kind, Target::Get(step.key.clone()));
        self.session.read(&mut Read { paths: Some(paths.into()), takes_any_cache: true, ..read }).unwrap();
    }

    fn wrote(&self, before: Option<&Object>, after: &Object) {
        let version = after.resource_version().into_owned();
        match before.map(|before| before.resource_version().into_owned()) {
            None => self.report_write(after, Written::Created { version }),
            Some(previous) if previous != version => {
                self.report_write(after, Written::Updated { version, previous: Some(previous) });
            }
            Some(_) => {}
        }
    }

    fn report_write(&self, object: &Object, what: Written) {
        self.session.wrote([Write::new(API_VERSION, &object.kind(), object.key().clone(), what).unwrap().by_host()]);
    }
}
