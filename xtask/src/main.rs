//! The project's tasks, run as `cargo xtask TASK`.

mod bench;
mod cargo;
mod checks;
mod cluster;
mod conformance;
mod demo;
mod dist;
mod fuzz;
mod languages;
mod plugins;
mod toolchain;

use std::process::ExitCode;

const USAGE: &str = "\
Usage: cargo xtask TASK

  demo             show what edits wake, and swap a mapper under them, on a real API server
  test [FILTER…]   set up what is missing and run every test
  soak             run the long tests at their full size
  simulate [SEED]  run 100,000 seeds of the simulation, or a range such as 0..1000, or narrate one
  bench [OPTION…]  measure rewire beside controller-runtime and kube-rs; --help lists the options
  fuzz [SECONDS]   run each parser's fuzz target, for ten minutes by default
  conformance      compare predicates and mappers with controller-runtime's; takes -seed N and -events N
  lint             run rustfmt, clippy, gofmt, go vet, ruff and mypy
  plugins          rebuild the bundled plugins
  plugins --check  rebuild them aside, and fail unless the committed ones have the same bytes
  dist             build a release, and write its archive and checksum to target/dist
  dist BINARY DIR  the same of a binary that is built already
  cluster          leave a control plane running, and print the path of its kubeconfig
  cluster stop     stop it";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["demo"] => demo::run(),
        ["test", ref filters @ ..] => checks::test(filters),
        ["soak"] => checks::soak(),
        ["simulate"] => checks::simulate("0..100000"),
        ["simulate", seeds] => checks::simulate(seeds),
        ["bench", "provide", what] => bench::provide(what),
        ["bench", ref options @ ..] => bench::run(options),
        ["fuzz"] => fuzz::run("600"),
        ["fuzz", seconds] => fuzz::run(seconds),
        ["conformance", ref flags @ ..] => conformance::run(flags),
        ["lint"] => checks::lint(),
        ["plugins"] => plugins::run(),
        ["plugins", "--check"] => plugins::check(),
        ["dist"] => dist::run(),
        ["dist", binary, folder] => dist::pack(binary.as_ref(), folder.as_ref()),
        ["cluster"] => cluster::start(),
        ["cluster", "stop"] => cluster::stop(),
        ["cluster", cluster::KEEP] => cluster::keep(),
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
