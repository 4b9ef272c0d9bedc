//! The configuration file: from its bytes to the [`Config`] that the host runs, or to all that is wrong with it.
//!
//! The text becomes a tree, `de` reads the tree into the types of `file`, and `resolve` checks those and fills in
//! the defaults. Each step notes a mistake and goes on, so that one run reports them all.

pub mod check;
mod de;
mod field;
mod file;
pub mod graph;
mod model;
mod problem;
mod report;
mod resolve;
#[cfg(test)]
mod tests;
mod values;

use std::io::Read as _;

use kube_rewire_input::document;
use kube_rewire_input::document::{Cause, Loader, Mark, Node};
pub use model::*;
pub use problem::{Place, Problem, Problems};
use report::Report;
pub use values::{namespace, size};

/// The largest configuration, as a file and with its aliases expanded.
pub const MAX_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 64;
const TOO_LARGE: &str = "the configuration is larger than 4 MiB";

/// Reads a configuration in YAML or JSON. It does no I/O: plugins' names, files and settings are checked as they load.
pub fn parse(bytes: &[u8], origin: &Origin) -> Result<Config, Problems> {
    parse_or_salvage(bytes, origin).map_err(|(problems, _)| problems)
}

/// Like [`parse`], but an error also holds the configuration without its wrong parts. That remainder must not run; it
/// serves to check the plugins.
pub fn parse_or_salvage(bytes: &[u8], origin: &Origin) -> Result<Config, (Problems, Option<Config>)> {
    let report = Report::new(origin);
    let root = text(bytes, &report).and_then(|text| tree(&text, &report));
    let config = root.as_ref().and_then(|root| resolve::config(&de::read(root, &report), origin, &report));
    match config {
        Some(config) if report.is_empty() => Ok(config),
        rest => Err((report.into_problems(root.as_ref()), rest)),
    }
}

/// The JSON Schema of the file, for editors.
pub fn schema() -> serde_json::Value {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<file::Config>().to_value()
}

fn text(bytes: &[u8], report: &Report) -> Option<String> {
    if bytes.len() > MAX_BYTES {
        return report.refuse(Mark::START, TOO_LARGE);
    }
    let mut decoded = Vec::new();
    if let Err(error) = document::decode(bytes).read_to_end(&mut decoded) {
        return report.refuse(Mark::START, error);
    }
    // UTF-16 without a byte-order mark can be valid UTF-8, but holds NULs.
    let text = decoded.utf8_chunks().next().and_then(|chunk| chunk.valid().split('\0').next()).unwrap_or_default();
    if text.len() < decoded.len() {
        let advice = "invalid UTF-8; save the file as UTF-8, or as UTF-16 with a byte-order mark";
        return report.refuse(Mark::after(text), advice);
    }
    Some(text.to_owned())
}

fn tree(text: &str, report: &Report) -> Option<Node> {
    let mut duplicates = Vec::new();
    let limits = document::Limits { bytes: MAX_BYTES, depth: MAX_DEPTH };
    let mut loader = Loader::new(text.chars(), limits).noting_duplicates(&mut duplicates);
    let note = |error: document::Error| match error.cause {
        Cause::TooLarge => report.add(error.at, TOO_LARGE),
        Cause::TooDeep => report.add(error.at, format!("the nesting is deeper than {MAX_DEPTH} levels")),
        cause => report.add(error.at, cause),
    };
    let root = loader.document().map_err(note).ok();
    if let Some(Some(_)) = root
        && let Ok(Some(second)) = loader.document().map_err(note)
    {
        report.add(second.at, "a second document starts here; a configuration is one document, so join them");
    }
    drop(loader);
    duplicates.into_iter().for_each(note);
    root?.or_else(|| {
        report.refuse(Mark::START, "the configuration is empty; it needs \"version: 1\" and \"controllers\"")
    })
}
