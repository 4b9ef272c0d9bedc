//! The `rewire` command. Exit codes: 0 fine; 1 a failure, or a difference found; 2 bad usage or input.

mod ask;
mod check;
mod client;
mod completions;
#[cfg(target_os = "linux")]
mod event_loop;
mod flags;
mod graph;
mod inspect;
mod new;
mod output;
mod plan;
mod plugins;
mod push;
mod rbac;
mod release;
mod replay;
mod run;
mod show;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use kube_rewire_core::text;
use kube_rewire_sandbox::CONTRACT;

use crate::error::HostError;
use crate::host::{Host, limits};
use crate::telemetry::logging;

/// Runs Kubernetes controllers whose predicates and mappers are WebAssembly components.
#[derive(Parser)]
#[command(name = "rewire", version = version(), max_term_width = 110)]
#[command(after_help = "Exit codes: 0 fine; 1 a failure, or a difference found; 2 bad usage or input.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a configuration's controllers against a cluster
    Run(run::Args),
    /// Put recorded events or manifests through a configuration, with no cluster and no reconciler
    Replay(replay::Args),
    /// Show what a configuration's reconcilers would create, change and delete, and write nothing
    Plan(plan::Args),
    /// Load a configuration and its plugins, report every mistake, and warn of known traps
    Check(check::Args),
    /// Print the least Roles and ClusterRoles that a host needs for a configuration, and their bindings
    Rbac(rbac::Args),
    /// Print a configuration's wiring as Mermaid or DOT
    Graph(graph::Args),
    /// Print the JSON Schema of the configuration, for editors
    Schema(check::SchemaArgs),
    /// Publish a plugin in an OCI registry, and print its digest
    Push(push::Args),
    /// Start a plugin of your own, with a test, a configuration and sample events
    New(new::Args),
    /// Describe a plugin, and say whether this host can load it
    Inspect(inspect::Args),
    /// List the bundled plugins with their settings
    Plugins(plugins::Flags),
    #[command(flatten)]
    Ask(ask::Command),
    /// Take the finalizer of a controller that is gone off its parents
    Release(release::Args),
    /// Print the script that completes these commands in a shell
    Completions(completions::Args),
}

/// The binary's `main`.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        #[cfg(target_os = "linux")]
        command @ Command::Run(_) => event_loop::EventLoop::start().map(|event_loop| {
            let outcome = execute(command, &event_loop.handle);
            (outcome, event_loop.stop())
        }),
        // Plugins have threads of their own. The rest fits on one, and more would only pass tasks and memory around.
        command => (tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build())
            .map(|runtime| (execute(command, runtime.handle()), Some(runtime))),
    };
    let (outcome, runtime) =
        outcome.unwrap_or_else(|error| (Err(HostError::failure(format!("cannot start: {error}"))), None));
    // Dropping the tasks ends their child processes. A plugin's start or trial may still run, and is not waited for.
    runtime.into_iter().for_each(|runtime| runtime.shutdown_timeout(std::time::Duration::from_secs(1)));
    match outcome {
        Ok(succeeded) => ExitCode::from(u8::from(!succeeded)),
        Err(error) => exit_with(&error),
    }
}

/// Returns whether the command has succeeded.
fn execute(command: Command, runtime: &tokio::runtime::Handle) -> Result<bool, HostError> {
    let _entered = runtime.enter();
    if !matches!(command, Command::Run(_)) {
        logging::install_for_command();
        limits::adapt();
    }
    match command {
        Command::Run(args) => runtime.block_on(Host::with(Ok(args.options()), true).run()).map(|()| true),
        Command::Replay(args) => replay::run(&args),
        Command::Plan(args) => plan::run(&args),
        Command::Release(args) => runtime.block_on(release::run(args)),
        Command::Check(args) => check::run(&args),
        Command::Rbac(args) => rbac::run(&args),
        Command::Graph(args) => graph::run(&args),
        Command::Schema(args) => check::schema(&args),
        Command::Push(args) => push::run(&args),
        Command::Completions(args) => completions::run(&args, Cli::command()),
        Command::New(args) => new::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Plugins(flags) => plugins::run(&flags),
        Command::Ask(command) => runtime.block_on(command.run()),
    }
}

fn version() -> String {
    format!("{} (commit {}, contract {CONTRACT})", env!("CARGO_PKG_VERSION"), env!("REWIRE_COMMIT"))
}

fn exit_with(error: &HostError) -> ExitCode {
    logging::print_before_exit(error.to_string().lines().map(|line| format!("{}\n", text::plain(line))).collect());
    ExitCode::from(error.exit_code())
}
