//! Runs the propagator with the flags, logs, probes and signals of `rewire run`.

use std::process::ExitCode;

#[tokio::main]
async fn main() -> ExitCode {
    match policy_propagator::reconcilers(kube_rewire::Host::from_command_line()).run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(error.exit_code())
        }
    }
}
