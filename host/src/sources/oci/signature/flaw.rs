//! Why a manifest counts as unsigned.

use std::collections::BTreeSet;
use std::fmt;

use kube_rewire_core::text;

/// The most flaws that a message names.
const MAX_SHOWN: usize = 3;

/// What is wrong with one signature. The most telling come first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Flaw {
    #[error("a signature is of another digest, {}", text::message(.0))]
    OtherDigest(String),
    #[error("a signature was made by none of the keys in publicKeys")]
    OtherKey,
    #[error("an attestation of the type {} is not a signature", text::quote(.0))]
    Attestation(String),
    #[error("only the latest {0} signatures and referrers are read")]
    TooMany(usize),
    #[error("a signature is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("a signature is damaged, or is not one of cosign's")]
    Malformed,
}

#[derive(Debug)]
pub struct Unsigned {
    /// The manifest's digest.
    pub manifest: String,
    pub flaws: BTreeSet<Flaw>,
}

impl fmt::Display for Unsigned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let manifest = &self.manifest;
        if self.flaws.is_empty() {
            return write!(f, "the registry has no signature of {manifest}; sign that digest with `cosign sign --key`");
        }
        let flaws = Vec::from_iter(self.flaws.iter().take(MAX_SHOWN).map(Flaw::to_string));
        write!(f, "{manifest} has no valid signature: {}", flaws.join("; "))
    }
}

impl std::error::Error for Unsigned {}
