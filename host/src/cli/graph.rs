//! `rewire graph`.

use super::flags::ConfigFlags;
use super::output::{Outcome, Output};
use crate::config::graph::Graph;

#[derive(clap::Args)]
pub struct Args {
    /// How to print
    #[arg(short, long = "output", visible_alias = "format", value_name = "FORMAT", default_value = "mermaid")]
    output: Format,
    #[command(flatten)]
    config: ConfigFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Mermaid,
    Dot,
    Json,
}

pub fn run(args: &Args) -> Outcome {
    let graph = Graph::of(&*args.config.loader().text_only()?);
    let mut out = Output::new();
    match args.output {
        Format::Mermaid => out.raw(graph.mermaid()),
        Format::Dot => out.raw(graph.dot()),
        Format::Json => out.json(&graph),
    }
    out.finish().map(|()| true)
}
