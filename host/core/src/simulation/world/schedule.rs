//! Picks the steps of a run from its seed.

use super::World;
use crate::simulation::history::Checked;
use crate::simulation::logic::Logic;

type Move = fn(&mut World) -> Checked;

/// The ordinary steps, with their greatest weights. A seed scales them, so that in some runs one part falls far behind.
const MOVES: [(Move, u32); 7] = [
    (World::write, 12),
    (World::send, 30),
    (World::step_watch, 30),
    (World::step_catch_up, 20),
    (World::start_run, 20),
    (World::finish_run, 20),
    (World::pass_time, 6),
];

/// A seed turns each of these on or off, since one trouble's sweep would hide what another loses.
const TROUBLES: [(Move, u32); 11] = [
    (World::cut, 3),
    (World::throttle, 4),
    (World::forbid, 2),
    (World::hide_kind, 1),
    (World::change_silently, 1),
    (World::restore, 1),
    (World::uninstall, 1),
    (World::swap, 3),
    (World::rewire, 1),
    (World::trigger, 1),
    (World::sweep, 1),
];

impl World {
    pub fn run(&mut self) -> Checked {
        (0..self.rng.u8(..8)).try_for_each(|_| self.write())?;
        if self.rng.u8(..4) == 0 {
            self.forbid()?;
        }
        self.reload(&[0, 1])?;
        for _ in 0..3 {
            let troubles = TROUBLES.into_iter().filter(|_| self.rng.u8(..5) < 2).collect::<Vec<_>>();
            let weighted = MOVES.into_iter().chain(troubles).map(|(step, most)| (step, self.rng.u32(1..=most)));
            let moves: Vec<Move> =
                weighted.flat_map(|(step, weight)| std::iter::repeat_n(step, weight as usize)).collect();
            self.injector.lock().flakiness = [0.0, 0.0, 0.05, 0.2, 0.8][self.rng.usize(..5)];
            (self.mishaps, self.resyncs) = ([0.0, 0.4][self.rng.usize(..2)], self.rng.u8(..8) == 0);
            self.reload(&[])?;
            for _ in 0..self.rng.u32(20..200) {
                moves[self.rng.usize(..moves.len())](self)?;
                self.observe()?;
            }
            self.come_to_rest()?;
            for watch in self.watches.iter().filter(|watch| !watch.removed) {
                let cached = self.informers[watch.informer].shown().into_iter();
                self.ledger.expect_converged(Logic::of(&watch.spec.policy.info), cached);
            }
            self.informers.iter().try_for_each(|informer| informer.check_cache(self.now))?;
            self.ledger.settle()?;
        }
        Ok(())
    }
}
