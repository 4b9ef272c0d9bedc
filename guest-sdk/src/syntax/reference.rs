//! References as objects hold them: `{name, namespace?, kind?}`.

use serde_json::Value;

/// What a reference says of its target. A part that is none stands for any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference<'a> {
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    pub kind: Option<&'a str>,
}

impl<'a> Reference<'a> {
    /// Reads a reference that an object in the namespace `home` holds. A value with no name is none.
    ///
    /// A member that is empty, or is no string, counts as absent.
    pub fn from_value(value: &'a Value, home: Option<&'a str>) -> Option<Self> {
        let member = |name: &str| value[name].as_str().filter(|text| !text.is_empty());
        Some(Self { name: member("name")?, namespace: member("namespace").or(home), kind: member("kind") })
    }

    /// Whether it refers to this object. For one that has no namespace, the reference's does not count.
    pub fn refers_to(&self, kind: &str, namespace: Option<&str>, name: &str) -> bool {
        self.name == name
            && self.kind.is_none_or(|own| own == kind)
            && self.namespace.zip(namespace).is_none_or(|(own, namespace)| own == namespace)
    }
}
