//! `rewire push`.

use std::path::PathBuf;

use kube_rewire_sandbox::MAX_COMPONENT;
use oci_spec::distribution::Reference;
use serde_json::json;

use super::flags::{BadValue, CompileFlags, RegistryFlags};
use super::inspect;
use super::output::{Format, Outcome, OutputArgs};
use crate::error::HostError;
use crate::sources::{file, oci};
use crate::telemetry::logging;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's component, or its module if it is written in Go
    file: PathBuf,
    /// Where to publish it, as in oci://registry.example/team/plugin:v1
    #[arg(value_name = "oci://REF", value_parser = target)]
    target: (String, Reference),
    #[command(flatten)]
    compile: CompileFlags,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    registry: RegistryFlags,
}

/// The reference as it is written, and what it means.
fn target(text: &str) -> Result<(String, Reference), BadValue> {
    let written = text.strip_prefix("oci://").ok_or("it must start with oci://")?;
    let reference: Reference = written.parse().map_err(|error| format!("{error}; write oci://REGISTRY/NAME:TAG"))?;
    if reference.digest().is_some() {
        return Err("the digest follows from the plugin; give a tag".into());
    }
    Ok((written.into(), reference))
}

pub fn run(args: &Args) -> Outcome {
    let path = args.file.display();
    let (written, reference) = &args.target;
    oci::warn_if_implied(written, reference);
    let target = format!("oci://{reference}");
    let wasm = file::read(&args.file, MAX_COMPONENT)
        .map_err(|error| HostError::input(format!("cannot read {path}: {error}")))?;
    let sandbox = args.compile.sandbox()?;
    let module = sandbox.load_named(&path.to_string(), &wasm, &|| false);
    let module = module.map_err(|why| HostError::input(format!("{path}: {why}")))?;
    if let Some(why) = inspect::problem(&module) {
        return Err(HostError::input(format!("{path}: {why}")));
    }
    let size = wasm.len();
    let pin = module.digest.replace("sha256:", "");
    let pushed =
        tokio::runtime::Handle::current().block_on(oci::push(wasm.into(), reference, &args.registry.options()));
    let digest = pushed.map_err(|why| HostError::failure(format!("cannot push to {target}: {why}")))?;
    let report = json!({"reference": format!("{target}@{digest}"), "digest": digest, "sha256": pin, "size": size});
    args.output.print(&report, |_, out| out.line(&digest))?;
    if args.output.output == Format::Text {
        logging::print_before_exit(format!("Pushed {target}@{digest}\nThe component's sha256 is {pin}\n"));
    }
    Ok(true)
}
