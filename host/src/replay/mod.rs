//! Puts replay input through a configuration's caches and watches, with no cluster, queue or reconciler.
//!
//! The caches and the evaluation are those of a live run. `plain` stands in for the API server where the input is
//! manifests and watch events, and `recorded` follows a recording's own account of what each cache and watch was given.

mod difference;
mod line;
mod plain;
mod recorded;
mod stage;
mod step;

pub use difference::{Difference, Totals, differences};
pub use line::Line;
use plain::Plain;
use recorded::Recorded;
use stage::Stage;
use step::Action;
pub use step::Step;

use crate::load::ControllerPlan;

/// Bad input, with its place.
pub type Error = String;

pub struct Player {
    stage: Stage,
    mode: Mode,
}

enum Mode {
    Plain(Plain),
    Recorded(Recorded),
}

impl Player {
    pub fn new(plans: &[ControllerPlan]) -> Self {
        Self { stage: Stage::new(plans), mode: Mode::Plain(Plain::default()) }
    }

    /// Gives `emit` a line for each event that a watch sees.
    pub fn play(&mut self, step: &Step, emit: &mut dyn FnMut(Line)) -> Result<(), Error> {
        if let Action::Header = step.action {
            self.finish(emit)?;
            self.stage.reset(step.clock);
            self.mode = Mode::Recorded(Recorded::default());
        }
        match &mut self.mode {
            Mode::Plain(plain) => plain.play(step, &mut self.stage, emit),
            Mode::Recorded(recorded) => recorded.play(step, &mut self.stage, emit),
        }
    }

    /// The input has ended.
    pub fn finish(&mut self, emit: &mut dyn FnMut(Line)) -> Result<(), Error> {
        match &mut self.mode {
            Mode::Plain(plain) => plain.end_list(&mut self.stage, emit),
            Mode::Recorded(_) => Ok(()),
        }
    }
}
