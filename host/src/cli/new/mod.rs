//! `rewire new`.

mod go;
mod python;
mod recipe;
mod rust;
mod scaffold;

use std::path::{Path, PathBuf};

use kube_rewire_core::text::shell_word;
use serde::Serialize;

use self::recipe::Role;
use self::scaffold::{Language, Scaffold};
use super::output::{Outcome, OutputArgs};

#[derive(clap::Args)]
pub struct Args {
    /// The folder to make. Its last part names the plugin
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// Make a predicate, and not a mapper
    #[arg(long)]
    predicate: bool,
    /// Make a whole controller, which returns the objects that should exist
    #[arg(long, conflicts_with = "predicate")]
    reconciler: bool,
    /// The language to write it in
    #[arg(long, value_name = "LANGUAGE", default_value = "rust")]
    lang: Language,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Serialize)]
struct Report {
    name: String,
    role: &'static str,
    folder: String,
    files: Vec<String>,
    /// The commands that lead to the first replay or plan.
    next: Vec<String>,
}

pub fn run(args: &Args) -> Outcome {
    // `.` has no last part of its own.
    let named = if args.folder.file_name().is_some() { None } else { args.folder.canonicalize().ok() };
    let name = named.as_ref().unwrap_or(&args.folder).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let role = match args {
        Args { reconciler: true, .. } => Role::Reconciler,
        Args { predicate: true, .. } => Role::Predicate,
        _ => Role::Mapper,
    };
    let scaffold = Scaffold::new(&name, args.lang, role)?;
    let files = scaffold.write(&args.folder)?;

    let folder = args.folder.display().to_string();
    let enter = (args.folder != Path::new(".")).then(|| format!("cd {}", shell_word(&folder)));
    let report = Report {
        name,
        role: scaffold.role(),
        folder,
        files,
        next: enter.into_iter().chain(scaffold.steps()).collect(),
    };
    args.output.print(&report, |report, out| {
        out.line(format_args!("Made the {} {} in {}. To see it work:", report.role, report.name, report.folder));
        out.line("");
        report.next.iter().for_each(|step| out.line(format_args!("  {step}")));
        out.line("");
        out.line(format_args!("Then edit {}. `{}` runs its tests.", scaffold.source(), scaffold.test()));
    })?;
    Ok(true)
}
