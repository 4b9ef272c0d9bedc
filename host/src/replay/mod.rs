//! Puts replay input through a configuration's caches and watches, with no cluster, queue or reconciler.
//!
//! The caches and the evaluation are those of a live run. `plain` stands in for the API server where the input is
//! manifests and watch events, and `recorded` follows a recording's own account of what each cache and watch was given.

mod difference;
mod error;
mod foreign;
mod line;
mod namespaces;
mod pipeline;
mod plain;
mod recorded;
pub mod recording;
mod runs;
mod scopes;
mod step;

pub use difference::{Difference, Totals, differences};
pub use error::Error;
pub use foreign::ForeignFiles;
pub use line::Line;
use pipeline::Pipeline;
use plain::Plain;
use recorded::Recorded;
pub use runs::Runs;
use step::Action;
pub use step::Step;

use crate::sources::ControllerSpec;

pub struct Player {
    pipeline: Pipeline,
    input: InputKind,
}

enum InputKind {
    Plain(Plain),
    Recorded(Recorded),
}

impl Player {
    pub fn new(specs: &[ControllerSpec]) -> Self {
        Self { pipeline: Pipeline::new(specs), input: InputKind::Plain(Plain::default()) }
    }

    /// Gives `emit` a line for each event that a watch sees.
    pub fn play(&mut self, step: &Step, emit: &mut dyn FnMut(Line)) -> Result<(), Error> {
        if let Action::Header = step.action {
            self.finish(emit)?;
            self.pipeline.reset(step.clock);
            self.input = InputKind::Recorded(Recorded::default());
        }
        match &mut self.input {
            InputKind::Plain(plain) => plain.play(step, &mut self.pipeline, emit),
            InputKind::Recorded(recorded) => recorded.play(step, &mut self.pipeline, emit),
        }
    }

    /// Plays what still waits at the end of the input.
    pub fn finish(&mut self, emit: &mut dyn FnMut(Line)) -> Result<(), Error> {
        match &mut self.input {
            InputKind::Plain(plain) => {
                plain.end_list(&mut self.pipeline, emit).inspect(|()| self.pipeline.namespaces.warn_of_missing())
            }
            InputKind::Recorded(_) => Ok(()),
        }
    }
}
