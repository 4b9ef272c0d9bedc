//! Compiled code and pulled components on disk. A failure here is treated as a cache miss.
//!
//! Compiled code runs outside the sandbox's checks, so it is taken only from a folder that nobody but this user can
//! write to, and only if it carries the checksum of its own name and content.

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

/// Beyond either limit, the least recently used entries are removed.
const MAX_BYTES: u64 = 512 << 20;
const MAX_ENTRIES: usize = 1024;
const CHECKSUM: usize = 32;

#[derive(Clone)]
pub struct DiskCache {
    /// None if no private folder could be made. Then nothing is cached.
    folder: Option<PathBuf>,
    max_bytes: u64,
}

impl DiskCache {
    /// Keeps its entries in `plugins` under `root`, by default the user's cache folder.
    pub fn open(root: Option<PathBuf>) -> Self {
        let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let user = || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        let folder = root.or_else(|| Some(user()?.join("rewire"))).map(|root| root.join("plugins"));
        let folder = folder.filter(|folder| {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
            let private = made.and_then(|()| private(&fs::metadata(folder)?));
            private.inspect_err(|error| tracing::debug!(?folder, %error, "compiled code is not cached")).is_ok()
        });
        Self { folder, max_bytes: MAX_BYTES }
    }

    /// The component or the manifest of this digest.
    pub fn blob(&self, digest: &str) -> Option<Vec<u8>> {
        self.read(&name(digest, "blob")).filter(|bytes| self::digest(bytes) == digest)
    }

    pub fn keep_blob(&self, bytes: &[u8]) {
        self.write(&name(&self::digest(bytes), "blob"), bytes);
    }

    /// The bytes that `keep_note` last stored under the key `subject`.
    pub fn note(&self, subject: &str) -> Option<Vec<u8>> {
        self.read(&name(&self::digest(subject.as_bytes()), "note"))
    }

    pub fn keep_note(&self, subject: &str, note: &[u8]) {
        self.write(&name(&self::digest(subject.as_bytes()), "note"), note);
    }

    pub(super) fn code(&self, engine: &Engine, digest: &str) -> Option<Component> {
        let code = self.read(&code_name(engine, digest))?;
        #[allow(unsafe_code)]
        // SAFETY: `read` has checked that this user wrote these very bytes under this name, and `keep_code` writes
        // only what the compiler gave.
        unsafe { Component::deserialize(engine, code) }.ok()
    }

    pub(super) fn keep_code(&self, engine: &Engine, digest: &str, code: &[u8]) {
        self.write(&code_name(engine, digest), code);
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        let mut file = File::open(self.folder.as_ref()?.join(name)).ok()?;
        let metadata =
            file.metadata().ok().filter(|m| m.is_file() && m.len() <= self.max_bytes && private(m).is_ok())?;
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.read_to_end(&mut bytes).ok()?;
        let sum = bytes.split_off(bytes.len().checked_sub(CHECKSUM)?);
        _ = file.set_modified(SystemTime::now());
        (sum == checksum(name, &bytes)).then_some(bytes)
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        let Some(folder) = &self.folder else { return };
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(bytes)?;
            file.write_all(&checksum(name, bytes))?;
            file.persist(folder.join(name))?;
            self.trim(folder)
        };
        if let Err(error) = write() {
            tracing::debug!(?folder, %error, "cannot write to the plugin cache");
        }
    }

    fn trim(&self, folder: &Path) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder)?.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let name = entry.file_name().to_string_lossy().into_owned();
            let used = metadata.modified()?;
            // A writer that was killed leaves its temporary file.
            if name.starts_with(".tmp") && used.elapsed().is_ok_and(|age| age > Duration::from_secs(3600)) {
                _ = fs::remove_file(entry.path());
            } else if name.starts_with("sha256-") {
                entries.push((std::cmp::Reverse(used), metadata.len(), entry.path()));
            }
        }
        entries.sort();
        let mut total = 0;
        for (count, (_, size, path)) in entries.into_iter().enumerate() {
            total += size;
            if total > self.max_bytes || count >= MAX_ENTRIES {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// `sha256:` and the hash of `bytes`.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

fn private(metadata: &Metadata) -> io::Result<()> {
    if metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0 {
        return Ok(());
    }
    Err(io::Error::other("another user can write to it"))
}

fn checksum(name: &str, bytes: &[u8]) -> [u8; CHECKSUM] {
    Sha256::new().chain_update(name).chain_update(bytes).finalize().into()
}

fn name(digest: &str, extension: &str) -> String {
    format!("{}.{extension}", digest.replace(':', "-"))
}

fn code_name(engine: &Engine, digest: &str) -> String {
    let mut hasher = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut hasher);
    name(digest, &format!("{:016x}.code", hasher.finish()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn cache() -> (tempfile::TempDir, DiskCache, PathBuf) {
        let root = tempfile::tempdir().unwrap();
        let cache = DiskCache::open(Some(root.path().into()));
        let folder = root.path().join("plugins");
        cache.write("sha256-a", b"code");
        assert_eq!(cache.read("sha256-a").unwrap(), b"code");
        (root, cache, folder)
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_not_read() {
        let (_root, cache, folder) = cache();
        fs::copy(folder.join("sha256-a"), folder.join("sha256-b")).unwrap();
        assert_eq!(cache.read("sha256-b"), None);
        let mut bytes = fs::read(folder.join("sha256-a")).unwrap();
        bytes[1] ^= 1;
        fs::write(folder.join("sha256-a"), bytes).unwrap();
        assert_eq!(cache.read("sha256-a"), None);
    }

    #[test]
    fn what_others_can_write_to_is_not_read() {
        let (root, cache, folder) = cache();
        assert_eq!(fs::metadata(&folder).unwrap().mode() & 0o777, 0o700);
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(DiskCache::open(Some(root.path().into())).read("sha256-a"), None);
        fs::set_permissions(folder.join("sha256-a"), fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!(cache.read("sha256-a"), None);
    }

    #[test]
    fn the_entry_that_was_used_longest_ago_goes_first() {
        let (_root, mut cache, folder) = cache();
        cache.max_bytes = 80;
        cache.write("sha256-b", b"code");
        File::open(folder.join("sha256-b")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        cache.write("sha256-c", b"code");
        assert_eq!(["sha256-a", "sha256-b", "sha256-c"].map(|name| cache.read(name).is_some()), [true, false, true]);
    }
}
