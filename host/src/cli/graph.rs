//! `rewire graph`.

use super::Outcome;
use super::output::Output;
use crate::graph::Graph;
use crate::load::ConfigOptions;

#[derive(clap::Args)]
pub struct Args {
    /// How to print
    #[arg(short, long = "output", visible_alias = "format", value_name = "FORMAT", default_value = "mermaid")]
    output: Format,
    #[command(flatten)]
    config: ConfigOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Mermaid,
    Dot,
    Json,
}

pub fn run(args: &Args) -> Outcome {
    let (graph, mut out) = (Graph::of(&*args.config.text_only()?), Output::new());
    match args.output {
        Format::Mermaid => out.raw(graph.mermaid()),
        Format::Dot => out.raw(graph.dot()),
        Format::Json => out.json(&graph),
    }
    out.finish().map(|()| true)
}
