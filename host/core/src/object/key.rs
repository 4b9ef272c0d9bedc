//! The namespace and name by which caches and queues know an object.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use smallvec::SmallVec;

/// The longest namespace and name together, in bytes. No object has a longer one: etcd would not store it.
const MAX_LENGTH: usize = 4096;

/// What to reconcile: a name, and a namespace unless the kind has none. The object need not exist.
///
/// ```
/// # use kube_rewire_core::object::{Key, KeyError};
/// let key: Key = "team-a/baseline".parse()?;
/// assert_eq!((key.namespace(), key.name()), (Some("team-a"), "baseline"));
/// # Ok::<(), KeyError>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key(Arc<str>);

/// Why a namespace and a name are not a [`Key`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// The name is empty.
    #[error("the name is empty")]
    Empty,
    /// The name or the namespace holds a slash.
    #[error("{0:?} holds a slash, which no name or namespace may")]
    Slash(String),
    /// The key is longer than any object's.
    #[error("a namespace and a name are together at most {MAX_LENGTH} bytes long")]
    Long,
}

impl Key {
    /// Makes a key. An empty namespace is the same as none.
    pub fn new(namespace: Option<&str>, name: &str) -> Result<Self, KeyError> {
        let namespace = namespace.unwrap_or_default();
        if name.is_empty() {
            Err(KeyError::Empty)
        } else if namespace.len() + name.len() > MAX_LENGTH {
            Err(KeyError::Long)
        } else if let Some(part) = [namespace, name].into_iter().find(|part| first_slash(part).is_some()) {
            Err(KeyError::Slash(part.to_owned()))
        } else if namespace.is_empty() {
            Ok(Self(name.into()))
        } else {
            let mut text = SmallVec::<[u8; 128]>::new();
            [namespace, "/", name].iter().for_each(|part| text.extend_from_slice(part.as_bytes()));
            Ok(Self(str::from_utf8(&text).expect("it is three strings in a row").into()))
        }
    }

    /// The namespace, if there is one.
    pub fn namespace(&self) -> Option<&str> {
        self.parts().0
    }

    /// The name.
    pub fn name(&self) -> &str {
        self.parts().1
    }

    #[doc(hidden)]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// FNV-1a-64 of `namespace/name`, which is the same in every process.
    #[doc(hidden)]
    pub fn stable_hash(&self) -> u64 {
        let bytes = self.namespace().unwrap_or_default().bytes().chain([b'/']).chain(self.name().bytes());
        bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
    }

    pub(crate) fn without_namespace(&self) -> Self {
        Self(self.name().into())
    }

    fn parts(&self) -> (Option<&str>, &str) {
        first_slash(&self.0).map_or((None, &self.0), |slash| (Some(&self.0[..slash]), &self.0[slash + 1..]))
    }
}

/// A plain loop, because keys are too short for memchr to be faster.
fn first_slash(text: &str) -> Option<usize> {
    text.bytes().position(|byte| byte == b'/')
}

impl FromStr for Key {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        match text.split_once('/') {
            Some((namespace, name)) => Self::new(Some(namespace), name),
            None => Self::new(None, text),
        }
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        self.parts().cmp(&other.parts())
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Serialises as the two members `namespace`, which may be null, and `name`.
impl serde::Serialize for Key {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut key = serializer.serialize_struct("Key", 2)?;
        key.serialize_field("namespace", &self.namespace())?;
        key.serialize_field("name", self.name())?;
        key.end()
    }
}
