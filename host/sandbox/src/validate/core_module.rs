//! A core module that has no WIT of its own, such as Go builds.
//!
//! Its world is made of the contract's interfaces that its imports and exports name. So the contract can grow with no
//! change here, and a module keeps the world that it was built for.

use std::collections::BTreeSet;

use kube_rewire_core::text;
use wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1;
use wasmparser::{Parser, Payload};
use wit_component::StringEncoding;
use wit_parser::Resolve;

use crate::bindings::{CONTRACT, WIT, is_supported};
use crate::error::{Language, LoadError};

/// The interfaces of the contract that a module uses. Those that this host lacks are never kept, which bounds the sets.
#[derive(Default)]
pub struct CoreModule {
    imports: BTreeSet<String>,
    exports: BTreeSet<String>,
    uses_wasi: bool,
}

impl CoreModule {
    pub(super) fn read(bytes: &[u8]) -> Result<Self, LoadError> {
        let mut module = Self::default();
        let mut is_command = false;
        let mut is_for_browser = false;
        let mut lacking = None;
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let from = import?.module;
                        is_for_browser |= from == "gojs";
                        match interface(from)? {
                            Some(name) => _ = module.imports.insert(name.to_owned()),
                            None if from == PREVIEW_1 => module.uses_wasi = true,
                            None => lacking = Some(from),
                        }
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let name = export?.name;
                        is_command |= name == "_start";
                        module.exports.extend(interface(name)?.map(str::to_owned));
                    }
                }
                _ => {}
            }
        }
        match (Language::of(bytes), module.exports.is_empty(), lacking) {
            (Language::Go, ..) if is_for_browser => Err(LoadError::GoForBrowser),
            (Language::Go, ..) if is_command => Err(LoadError::GoCommand),
            (Language::Go, true, _) => Err(LoadError::GoUnregistered),
            (language, true, _) => Err(LoadError::BareModule(language)),
            (.., Some(from)) => Err(LoadError::Import(text::message(from.trim_start_matches("cm32p2|")))),
            _ => Ok(module),
        }
    }

    /// The contract's interfaces as the component imports them, and WASI as the module does.
    pub fn imports(&self) -> Vec<String> {
        self.imports.iter().map(|name| full_name(name)).chain(self.uses_wasi.then(|| PREVIEW_1.to_owned())).collect()
    }

    pub fn exports(&self) -> Vec<String> {
        self.exports.iter().map(|name| full_name(name)).collect()
    }

    /// Appends the section that wit-bindgen would have written.
    pub(super) fn embed_wit(&self, module: &mut Vec<u8>) -> Result<(), String> {
        let imports = self.imports.iter().map(|name| format!("import {};", full_name(name)));
        let exports = self.exports.iter().map(|name| format!("export {};", full_name(name)));
        let world = format!("package rewire:guest; world guest {{ {} }}", String::from_iter(imports.chain(exports)));
        let mut resolve = Resolve::default();
        let package = resolve.push_str("plugin.wit", WIT).and_then(|_| resolve.push_str("guest.wit", &world));
        let world = resolve.select_world(&[package.map_err(|error| format!("{error:#}"))?], None);
        let embedded = world
            .and_then(|world| wit_component::embed_component_metadata(module, &resolve, world, StringEncoding::UTF8));
        embedded.map_err(|error| format!("{error:#}"))
    }
}

fn full_name(interface: &str) -> String {
    format!("rewire:plugin/{interface}@{CONTRACT}")
}

/// The interface of this host's contract that a core name belongs to. The Go SDK writes
/// `cm32p2|rewire:plugin/mapper@1|requests`, which fits every 1.x; wit-bindgen's `rewire:plugin/mapper@1.0.0#requests` is
/// understood too.
fn interface(name: &str) -> Result<Option<&str>, LoadError> {
    let ours = name.trim_start_matches("cm32p2|").strip_prefix("rewire:plugin/").and_then(|it| it.split_once('@'));
    let Some((interface, rest)) = ours else { return Ok(None) };
    let version = rest.split(['|', '#']).next().unwrap_or(rest);
    if !is_supported(version) {
        return Err(LoadError::Contract(text::message(version)));
    }
    Ok(WIT.contains(&format!("\ninterface {interface} {{")).then_some(interface))
}
