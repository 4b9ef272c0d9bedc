//! Sharding: the keys are split into N parts by their hash, and a host runs the keys of one part.

use std::fmt;
use std::str::FromStr;

use crate::object::Key;

const MAX_SHARDS: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// Less than `count`.
    index: u64,
    count: u64,
}

impl Shard {
    pub fn index(self) -> u64 {
        self.index
    }

    /// This shard and its siblings.
    pub fn all(self) -> impl Iterator<Item = Self> {
        (0..self.count).map(move |index| Self { index, ..self })
    }

    /// The shard that `key` belongs to, among this one and its siblings.
    pub fn of(self, key: &Key) -> Self {
        Self { index: key.stable_hash() % self.count, ..self }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ShardError {
    #[error("shards count from 0, so the last is {}/{count}", count - 1)]
    Index { count: u64 },
    #[error("write I/N, as in 0/3, where N is from 1 to {MAX_SHARDS}")]
    Syntax,
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        match numbers {
            Some((index, count @ 1..=MAX_SHARDS)) if index < count => Ok(Self { index, count }),
            Some((_, count @ 1..=MAX_SHARDS)) => Err(ShardError::Index { count }),
            _ => Err(ShardError::Syntax),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
