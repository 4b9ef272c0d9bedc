//! Lists a component's imports and exports without compiling it.

use wasmparser::{Parser, Payload};

use crate::error::LoadError;
use crate::validate;

/// The names of a component's imports and exports.
#[derive(Default)]
pub struct Interfaces {
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

impl Interfaces {
    pub fn read(bytes: &[u8]) -> Result<Self, LoadError> {
        if let Some(module) = validate::admit(bytes)? {
            return Ok(Self { imports: module.imports(), exports: module.exports() });
        }
        let component = validate::as_component(bytes).map_err(|error| LoadError::Wrap(error.0))?;
        Ok(Self::of_component(&component)?)
    }

    /// Whether the bytes are a component, and not a core module that the host would wrap.
    pub fn is_component(bytes: &[u8]) -> bool {
        Parser::is_component(bytes)
    }

    fn of_component(bytes: &[u8]) -> wasmparser::Result<Self> {
        // Nested modules and components have imports and exports of their own, so only depth 1 counts.
        let mut depth = 0;
        let mut interfaces = Self::default();
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::ComponentImportSection(imports) if depth == 1 => {
                    for import in imports {
                        interfaces.imports.push(import?.name.name.to_owned());
                    }
                }
                Payload::ComponentExportSection(exports) if depth == 1 => {
                    for export in exports {
                        interfaces.exports.push(export?.name.name.to_owned());
                    }
                }
                _ => {}
            }
        }
        Ok(interfaces)
    }

    /// The version of the contract that the component was built against.
    pub fn contract(&self) -> Option<&str> {
        self.exports
            .iter()
            .chain(&self.imports)
            .find_map(|name| Some(name.strip_prefix("rewire:plugin/")?.split_once('@')?.1))
    }

    /// Which of `predicate` and `mapper` the component exports.
    pub fn roles(&self) -> Vec<&'static str> {
        let exports = |role: &&str| self.exports.iter().any(|name| name.starts_with(&format!("rewire:plugin/{role}@")));
        ["predicate", "mapper", "reconciler"].into_iter().filter(exports).collect()
    }
}
