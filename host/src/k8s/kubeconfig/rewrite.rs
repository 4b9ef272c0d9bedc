//! Writes refreshed OIDC tokens back, as kubectl does and kube does not. An issuer may take each refresh token only once.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::file::MAX_FILE;
use crate::net;

/// Replaces each old value with its new one, and leaves the rest of the file's text as it is.
pub fn replace(path: &Path, values: &[(String, String)]) -> io::Result<()> {
    let beside = |path: &Path, suffix: &str| PathBuf::from(format!("{}{suffix}", path.display()));
    // kubectl takes the same lock.
    let _lock = Temporary::create(beside(path, ".lock"))?;
    let path = fs::canonicalize(path)?;
    let metadata = fs::metadata(&path)?;
    if !metadata.is_file() || metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut text =
        String::from_utf8(net::read_within(MAX_FILE, &path)?).map_err(|_| io::Error::other("it is not UTF-8"))?;
    // These need no quotes and no escapes, however the old value is written.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~+/=".contains(c);
    for (old, new) in values {
        let is_whole =
            |(at, _): &(usize, &str)| !text[..*at].ends_with(is_plain) && !text[at + old.len()..].starts_with(is_plain);
        let places = Vec::from_iter(text.match_indices(old.as_str()).filter(is_whole).map(|(at, _)| at));
        match places[..] {
            [at] if new.chars().all(is_plain) => text.replace_range(at..at + old.len(), new),
            _ => return Err(io::Error::other("a token cannot be replaced in its text")),
        }
    }
    let mut staged = Temporary::create(beside(&path, &format!(".{:08x}", fastrand::u32(..))))?;
    staged.file.write_all(text.as_bytes())?;
    std::os::unix::fs::fchown(&staged.file, Some(metadata.uid()), Some(metadata.gid()))?;
    staged.file.set_permissions(metadata.permissions())?;
    staged.file.sync_all()?;
    fs::rename(&staged.path, path)
}

/// A new private file, which is removed when this is dropped.
struct Temporary {
    path: PathBuf,
    file: File,
}

impl Temporary {
    fn create(path: PathBuf) -> io::Result<Self> {
        Ok(Self { file: File::options().write(true).create_new(true).mode(0o600).open(&path)?, path })
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_value_that_stands_once_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config");
        fs::write(&path, "# mine\na: r1\nb: 'r10'\nc: twice\nd: twice\n").unwrap();
        let replace = |old: &str, new: &str| replace(&path, &[(old.into(), new.into())]);
        replace("r1", "r2").unwrap();
        assert!(replace("twice", "once").is_err() && replace("r2", "a\nb: c").is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "# mine\na: r2\nb: 'r10'\nc: twice\nd: twice\n");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
