//! A file that may be replaced, rewritten in place, or swapped behind a symbolic link.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use super::{Blob, Fetched};

/// A second write within one tick of the file system's clock leaves the same stamp.
const STAMP_RESOLUTION: Duration = Duration::from_secs(2);

/// A file's device, inode, length and ctime. It changes whenever the content does.
type Stamp = (u64, u64, u64, i64, i64);

#[derive(Default)]
pub struct FollowedFile {
    last: Option<Reading>,
}

struct Reading {
    stamp: Stamp,
    first_seen: Instant,
    /// Whether the content was read late enough that the stamp stands for it.
    is_reliable: bool,
    blob: Blob,
}

impl FollowedFile {
    /// The present content. It is read only if it may have changed.
    pub fn poll(&mut self, path: &Path, limit: usize) -> Fetched {
        self.read(path, limit)
            .map_or_else(|error| Fetched::Invalid(format!("cannot read {}: {error}", path.display())), Fetched::Ready)
    }

    fn read(&mut self, path: &Path, limit: usize) -> io::Result<Blob> {
        let metadata = fs::metadata(path)?;
        let stamp = stamp(&metadata);
        // A pipe gives its content once.
        let is_pipe = !metadata.is_file() && !metadata.is_dir();
        let same = self.last.as_ref().filter(|last| is_pipe || last.stamp == stamp);
        if let Some(last) = same.filter(|last| is_pipe || last.is_reliable) {
            return Ok(last.blob.clone());
        }
        let first_seen = same.map_or_else(Instant::now, |last| last.first_seen);
        let is_reliable = first_seen.elapsed() > STAMP_RESOLUTION;
        let bytes = read(path, limit)?;
        let unchanged = self.last.take().map(|last| last.blob).filter(|blob| blob.bytes == bytes);
        let blob = unchanged.unwrap_or_else(|| Blob::new(bytes.into()));
        Ok(self.last.insert(Reading { stamp, first_seen, is_reliable, blob }).blob.clone())
    }
}

/// A whole file of at most `limit` bytes. A larger one is not read.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    let size = file.metadata()?.len();
    if size <= limit as u64 {
        file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    }
    if size.max(bytes.len() as u64) > limit as u64 {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.dev(), metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}
