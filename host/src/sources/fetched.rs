//! What a source gives.

use bytes::Bytes;

#[derive(Clone, Debug)]
pub struct Blob {
    pub bytes: Bytes,
    /// `sha256:` and the hash of the bytes.
    pub digest: String,
}

impl Blob {
    pub fn new(bytes: Bytes) -> Self {
        Self { digest: kube_rewire_sandbox::digest(&bytes), bytes }
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// What a source holds at the moment.
#[derive(Clone, Debug, PartialEq)]
pub enum Fetched {
    Ready(Blob),
    /// A remote source has yet to answer.
    Pending,
    /// A remote source gave no content, and is being tried again.
    Unavailable(String),
    /// The source is wrong, and a retry will not help until somebody edits it.
    Invalid(String),
}

impl Fetched {
    pub fn blob(&self) -> Option<&Blob> {
        if let Self::Ready(blob) = self { Some(blob) } else { None }
    }
}
