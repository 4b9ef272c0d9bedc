//! `rewire completions`.

use clap::CommandFactory;

use super::output::Output;
use super::{Cli, Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// The shell whose script to print
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Outcome {
    // The generator panics where it cannot write.
    let (mut script, mut out) = (Vec::new(), Output::new());
    clap_complete::generate(args.shell, &mut Cli::command(), "rewire", &mut script);
    out.raw(script);
    out.finish().map(|()| true)
}
