//! What a component says of itself, read without compiling it.

use wasmparser::{Parser, Payload};

use super::screen;

/// The names of a component's imports and exports.
#[derive(Default)]
pub struct Outline {
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

impl Outline {
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        Self::of_component(&screen::admit(bytes)?).map_err(|error| format!("it is damaged or cut short: {error}"))
    }

    fn of_component(bytes: &[u8]) -> wasmparser::Result<Self> {
        // The modules and components inside it have imports and exports of their own.
        let (mut outline, mut depth) = (Self::default(), 0);
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::ComponentImportSection(imports) if depth == 1 => {
                    for import in imports {
                        outline.imports.push(import?.name.name.to_owned());
                    }
                }
                Payload::ComponentExportSection(exports) if depth == 1 => {
                    for export in exports {
                        outline.exports.push(export?.name.name.to_owned());
                    }
                }
                _ => {}
            }
        }
        Ok(outline)
    }

    /// The version of the contract that it was built against.
    pub fn contract(&self) -> Option<&str> {
        self.exports
            .iter()
            .chain(&self.imports)
            .find_map(|name| Some(name.strip_prefix("rewire:plugin/")?.split_once('@')?.1))
    }

    /// Of `predicate` and `mapper`, those that it exports.
    pub fn roles(&self) -> Vec<&'static str> {
        let exports = |role: &&str| self.exports.iter().any(|name| name.starts_with(&format!("rewire:plugin/{role}@")));
        ["predicate", "mapper"].into_iter().filter(exports).collect()
    }
}
