//! Reads the input files one after another, as one stream of items.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::error::{Cause, Error, Position};
use super::files::{self, Source};
use super::items::{Item, Items};
use super::values::Values;

/// Yields each item as soon as it is complete; a list's items come once the list is. An error ends its file, and the
/// next one follows.
pub struct Reader {
    waiting: std::vec::IntoIter<Result<Source, Error>>,
    current: Option<Items>,
    is_in_folder: bool,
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
        Self {
            waiting: sources.into_iter(),
            current: None,
            is_in_folder: false,
            bytes_read: Arc::default(),
            bytes_total,
        }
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

    /// Whether the latest item or error is from a file that was found in a folder.
    pub fn is_in_folder(&self) -> bool {
        self.is_in_folder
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
            self.is_in_folder = source.is_in_folder;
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
