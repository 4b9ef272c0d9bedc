//! What has happened in one run.

use std::collections::BTreeMap;
use std::fmt::Arguments;

/// Orders what happens. The clock cannot, since it stands still through most steps.
pub type Tick = u64;

/// A description of the first promise that the host broke. It is only ever printed.
type BrokenPromise = String;

pub type Checked<T = ()> = Result<T, BrokenPromise>;

pub struct History {
    narrate: bool,
    tick: Tick,
    /// One line for each tick, if the run is narrated.
    pub story: Vec<String>,
    pub tally: BTreeMap<&'static str, u64>,
}

impl History {
    pub fn new(narrate: bool) -> Self {
        Self { narrate, tick: 0, story: Vec::new(), tally: BTreeMap::new() }
    }

    pub fn note(&mut self, what: &'static str, detail: Arguments<'_>) -> Tick {
        self.tick += 1;
        *self.tally.entry(what).or_default() += 1;
        if self.narrate {
            self.story.push(format!("{:>5}  {what}: {detail}", self.tick));
        }
        self.tick
    }
}
