//! A reconciler that reads at random and remembers each answer, so that the server can tell whether it is stale.

use fastrand::Rng;

use super::bug::Bug;
use super::cluster::{API_VERSION, ITEM, NAMES, PATHS, Server, State, VALUES, WIDGET, key, namespace};
use crate::cache::Query;
use crate::object::{Object, Path};
use crate::queue::Run;
use crate::reads::{Read, Session, Target};

#[derive(Clone, Copy, Debug)]
pub struct Question {
    kind: &'static str,
    /// A list has no name.
    name: Option<u8>,
    namespace: Option<&'static str>,
    /// The value that a list asks of each of [`PATHS`].
    conditions: [Option<u8>; 3],
    /// The only one of [`PATHS`] that is read.
    select: Option<usize>,
}

/// Each object's name and uid, with the field that was read, or else its version.
type Answer = Vec<(u8, u32, u32)>;

impl Question {
    pub fn get(kind: &'static str, name: u8) -> Self {
        Self { kind, name: Some(name), namespace: None, conditions: [None; 3], select: None }
    }

    fn random(rng: &mut Rng) -> Self {
        let get = Self::get(if rng.u8(..6) == 0 { WIDGET } else { ITEM }, rng.u8(..NAMES));
        let select = (rng.u8(..4) > 0).then(|| rng.usize(..PATHS.len()));
        if rng.bool() {
            return Self { select, ..get };
        }
        let conditions = [(); 3].map(|()| (rng.u8(..3) == 0).then(|| rng.u8(..VALUES)));
        Self { name: None, namespace: rng.bool().then(|| namespace(rng.u8(..))), conditions, select, ..get }
    }

    pub fn read(self) -> Read {
        let list = || {
            let labels = self.conditions[0].map(|tier| format!("tier={tier}")).unwrap_or_default();
            let fields = PATHS.into_iter().zip(self.conditions).skip(1);
            let fields = fields.filter_map(|(path, value)| Some((path.to_owned(), value?.to_string()))).collect();
            Target::List(Query::parse(self.namespace.map(str::to_owned), &labels, fields).unwrap())
        };
        let target = self.name.map_or_else(list, |name| Target::Get(key(name)));
        let paths = self.select.map(|index| vec![Path::parse(PATHS[index]).unwrap()]);
        Read { paths, ..Read::new(API_VERSION, self.kind, target) }
    }

    /// The right answer, worked out apart from the caches.
    fn truth(self, server: &Server) -> Answer {
        let matches = |state: &State| {
            state.kind == self.kind
                && self.name.is_none_or(|name| name == state.name)
                && self.namespace.is_none_or(|wanted| wanted == namespace(state.name))
                && self.conditions.iter().zip(state.fields).all(|(wanted, has)| wanted.is_none_or(|it| it == has))
        };
        self.answer(server.objects.values().copied().filter(matches))
    }

    fn answer(self, states: impl Iterator<Item = State>) -> Answer {
        let part = |state: State| self.select.map_or(state.version, |index| state.fields[index].into());
        let mut answer = Answer::from_iter(states.map(|state| (state.name, state.uid, part(state))));
        answer.sort_unstable();
        answer
    }
}

/// What one run has learnt.
#[derive(Default)]
pub struct Knowledge(Vec<(Question, Answer)>);

impl Knowledge {
    /// Describes the first answer that no longer holds.
    pub fn outdated(&self, server: &Server) -> Option<String> {
        let (question, answer) = self.0.iter().find(|(question, answer)| question.truth(server) != *answer)?;
        Some(format!("it read {answer:?} for {question:?}, and the server has {:?}", question.truth(server)))
    }
}

pub struct Reconcile {
    pub run: Run,
    pub session: Session,
    pub knowledge: Knowledge,
    /// The gets that found a whole object, each with it.
    snapshots: Vec<(Question, Vec<Object>)>,
    bug: Option<Bug>,
}

impl Reconcile {
    /// Every run reads its own object first.
    pub fn begin(run: Run, session: Session, bug: Option<Bug>) -> Self {
        let own = Vec::from_iter(session.read_target(&run.key).unwrap());
        let mut this = Self { run, session, knowledge: Knowledge::default(), snapshots: Vec::new(), bug };
        this.learn(Question::get(WIDGET, this.run.key.name().parse().unwrap()), &own);
        this
    }

    pub fn read(&mut self, rng: &mut Rng) -> Question {
        let question = Question::random(rng);
        let unrecorded = || self.session.tracker.read(&mut question.read()).unwrap();
        let objects = match self.bug {
            Some(Bug::ReadCountedAtTheEnd) => unrecorded(),
            Some(Bug::MissNotRecorded) if unrecorded().is_empty() => Vec::new(),
            _ => self.session.read(&mut question.read()).unwrap(),
        };
        self.learn(question, &objects);
        let is_whole = objects.iter().all(|object| !State::of(question.kind, object).fields.contains(&u8::MAX));
        self.snapshots.extend((question.name.is_some() && is_whole).then_some((question, objects)));
        question
    }

    pub fn before_end(&mut self) {
        if self.bug == Some(Bug::PathFromOldSnapshot) {
            for (get, objects) in std::mem::take(&mut self.snapshots) {
                for question in (0..PATHS.len()).map(|index| Question { select: Some(index), ..get }) {
                    self.session.record_unanswered(&mut question.read());
                    self.learn(question, &objects);
                }
            }
        }
        if self.bug == Some(Bug::ReadCountedAtTheEnd) {
            self.knowledge.0.iter().for_each(|(question, _)| self.session.record_unanswered(&mut question.read()));
        }
    }

    fn learn(&mut self, question: Question, objects: &[Object]) {
        let answer = question.answer(objects.iter().map(|object| State::of(question.kind, object)));
        self.knowledge.0.push((question, answer));
    }
}
