//! `rewire completions`.

use super::output::{Outcome, Output};

#[derive(clap::Args)]
pub struct Args {
    /// The shell whose script to print
    shell: clap_complete::Shell,
}

pub fn run(args: &Args, mut command: clap::Command) -> Outcome {
    // The generator panics where it cannot write.
    let mut script = Vec::new();
    let mut out = Output::new();
    clap_complete::generate(args.shell, &mut command, "rewire", &mut script);
    out.raw(script);
    out.finish().map(|()| true)
}
