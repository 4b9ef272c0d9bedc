//! Reads replay input: watch events, objects and lists, as JSON or YAML, from files, folders and standard input.
//!
//! Bytes become text (`files`, `text`), text becomes JSON values (`values`, `json`, `yaml`), and values become items
//! (`items`). Time is linear in the input, and memory follows the largest object: a long list waits on disk (`spool`).

mod error;
mod files;
mod items;
mod json;
mod spool;
#[cfg(test)]
mod tests;
mod text;
mod values;
mod yaml;

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use error::Cause;
pub use error::{Error, Position};
use files::Source;
use items::Items;
use values::Values;

/// The bounds of one object, as compact JSON.
const MAX_OBJECT_BYTES: usize = 16 << 20;
const MAX_OBJECT_DEPTH: usize = 256;
/// The bounds while a value is read, with room for the event and the lists around its object.
const MAX_VALUE_BYTES: usize = MAX_OBJECT_BYTES + (64 << 10);
const MAX_VALUE_DEPTH: usize = MAX_OBJECT_DEPTH + 8;

/// A watch event or a plain object.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// Where it starts.
    pub at: Position,
    /// A watch event's `type`, unchecked. `None` for a plain object.
    pub kind: Option<String>,
    /// A watch event's `time`, in Unix milliseconds.
    pub time: Option<u64>,
    /// A valid, compact JSON object with its members in order. Only a watch event can lack one.
    pub object: Option<String>,
    /// A watch event's other members.
    pub extra: serde_json::Map<String, serde_json::Value>,
}

/// Yields each item as soon as it is complete; a list's items come once the list is. An error ends its file, and the
/// next one follows.
pub struct Reader {
    waiting: std::vec::IntoIter<Result<Source, Error>>,
    current: Option<Items>,
    bytes_read: Arc<AtomicU64>,
    bytes_total: Option<u64>,
}

impl Reader {
    /// Reads `paths` in order. `-` is standard input, and a folder is its manifests at any depth, in name order.
    pub fn open(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let mut sources = Vec::new();
        for path in paths {
            match files::find(path.as_ref()) {
                Ok(found) => sources.extend(found.into_iter().map(Ok)),
                Err(error) => sources.push(Err(error)),
            }
        }
        let bytes_total = sources.iter().flatten().map(|source| source.bytes).sum();
        Self { waiting: sources.into_iter(), current: None, bytes_read: Arc::default(), bytes_total }
    }

    /// Reads one stream, as a file of this name.
    pub fn of_stream(name: Arc<str>, stream: impl Read + Send + 'static) -> Self {
        let mut reader = Self::open(None::<&Path>);
        reader.waiting = Vec::from_iter(reader.start(name, Ok(Box::new(stream))).err().map(Err)).into_iter();
        reader
    }

    /// The bytes taken from the files so far, before unzipping.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    /// The size of all files, unless one is a stream.
    pub fn bytes_total(&self) -> Option<u64> {
        self.bytes_total
    }

    fn start(&mut self, file: Arc<str>, stream: io::Result<Box<dyn Read + Send>>) -> Result<(), Error> {
        match stream.and_then(|stream| files::text(stream, self.bytes_read.clone())) {
            Ok(text) => self.current = Some(Items::new(file, Values::new(text))),
            Err(error) => return Err(Error { at: Position { file, line: 0 }, cause: Cause::Read(error) }),
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Item>, Error> {
        loop {
            if let Some(items) = &mut self.current {
                let outcome = items.next().map_err(|fault| Error {
                    at: Position { file: items.file.clone(), line: fault.line },
                    cause: fault.cause,
                });
                if let Ok(Some(_)) = outcome {
                    return outcome;
                }
                self.current = None;
                outcome?;
            }
            let Some(source) = self.waiting.next().transpose()? else { return Ok(None) };
            self.start(source.name(), source.open())?;
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Item, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
