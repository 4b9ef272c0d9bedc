//! Finds the files behind the paths on a command line, and opens them as text.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::bufread::MultiGzDecoder;

use super::error::{Cause, Error, Position};
use super::text::Text;
use crate::document;

const EXTENSIONS: [&str; 5] = [".yaml", ".yml", ".json", ".jsonl", ".ndjson"];
/// No text starts with this control character, so one byte identifies gzip, and a live stream need not send a second.
const GZIP_FIRST_BYTE: u8 = 0x1f;

/// A file to read, or standard input.
pub(super) struct Source {
    path: PathBuf,
    /// Unknown for standard input and pipes.
    pub bytes: Option<u64>,
    /// Whether it was found in a folder, and not named by itself.
    pub is_in_folder: bool,
}

impl Source {
    pub fn name(&self) -> Arc<str> {
        name(&self.path)
    }

    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(if is_stdin(&self.path) { Box::new(io::stdin()) } else { Box::new(File::open(&self.path)?) })
    }
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn name(path: &Path) -> Arc<str> {
    if is_stdin(path) { "<stdin>".into() } else { path.to_string_lossy().replace(char::is_control, "\u{fffd}").into() }
}

fn error(path: &Path, cause: Cause) -> Error {
    Error { at: Position { file: name(path), line: 0 }, cause }
}

/// The path itself, or the manifests of the folder that it names.
pub(super) fn find(path: &Path) -> Result<Vec<Source>, Error> {
    if is_stdin(path) {
        return Ok(vec![Source { path: path.into(), bytes: None, is_in_folder: false }]);
    }
    let metadata = fs::metadata(path).map_err(|cause| error(path, Cause::Read(cause)))?;
    if !metadata.is_dir() {
        let bytes = metadata.is_file().then_some(metadata.len());
        return Ok(vec![Source { path: path.into(), bytes, is_in_folder: false }]);
    }
    let mut sources = Vec::new();
    walk(path, &mut HashSet::new(), &mut sources)?;
    if sources.is_empty() { Err(error(path, Cause::EmptyFolder)) } else { Ok(sources) }
}

/// Hidden entries are left out: they are `.git`, editors' copies and the inner folders of a mounted ConfigMap.
/// `visited` skips any folder seen before, where walkdir skips only ancestors (`a_linked_folder_is_read_once`).
fn walk(folder: &Path, visited: &mut HashSet<PathBuf>, sources: &mut Vec<Source>) -> Result<(), Error> {
    let unreadable = |cause| error(folder, Cause::Read(cause));
    if !visited.insert(folder.canonicalize().map_err(unreadable)?) {
        return Ok(());
    }
    let entries = fs::read_dir(folder).map_err(unreadable)?;
    let mut names: Vec<_> =
        entries.map(|entry| Ok(entry?.file_name())).collect::<Result<_, _>>().map_err(unreadable)?;
    names.sort();
    for name in names {
        let path = folder.join(&name);
        let name = name.to_string_lossy().to_lowercase();
        let unzipped = name.strip_suffix(".gz").unwrap_or(&name);
        if name.starts_with('.') {
            continue;
        }
        if path.is_dir() {
            walk(&path, visited, sources)?;
        } else if EXTENSIONS.iter().any(|extension| unzipped.ends_with(extension)) {
            sources.extend(find(&path)?.into_iter().map(|source| Source { is_in_folder: true, ..source }));
        }
    }
    Ok(())
}

/// Unzips and decodes a stream, and adds the bytes that it takes from it to `count`.
pub(super) fn text(stream: Box<dyn Read + Send>, count: Arc<AtomicU64>) -> io::Result<Text<'static>> {
    let mut stream = BufReader::new(Counted { stream, count });
    Ok(Text::from_stream(if stream.fill_buf()?.first() == Some(&GZIP_FIRST_BYTE) {
        Box::new(document::decode(MultiGzDecoder::new(stream)))
    } else {
        Box::new(document::decode(stream))
    }))
}

struct Counted {
    stream: Box<dyn Read + Send>,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.stream.read(buffer)?;
        self.count.fetch_add(bytes as u64, Ordering::Relaxed);
        Ok(bytes)
    }
}
