//! The last good configuration as it is stored. Every later release must read this, so members may only be added.
//!
//! | Key | Holds |
//! |---|---|
//! | `last-good.json` | the [`Record`] |
//! | `last-good.yaml` | the configuration, unless it is large or not UTF-8 |
//! | `last-good.sha256-HASH.gz` | a plugin, the proof of its signature, or else the configuration, in gzip |

use std::collections::BTreeMap;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use crate::config::{Origin, Source};
use crate::k8s::state::Entries;
use crate::sources::{Blob, Fetched, Inputs};

pub const PREFIX: &str = "last-good.";
const RECORD: &str = "last-good.json";
const TEXT: &str = "last-good.yaml";
const VERSION: u32 = 1;

/// The share of the ConfigMap that this may take. The rest is left to other state.
pub const MAX_BYTES: usize = 768 << 10;
const MAX_PLAIN_TEXT: usize = 128 << 10;
/// The most that the compressed entries hold together, unpacked.
const MAX_UNPACKED: usize = 16 << 20;
/// A larger plugin would not fit, so it is not worth compressing.
const MAX_PLUGIN: usize = 4 << 20;
/// The most of a rejection's reason that is kept, in bytes.
const MAX_REASON: usize = 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    version: u32,
    /// What tells this host's record from that of another host with the same ConfigMap.
    pub source: String,
    pub saved_at: String,
    pub accepted: Digests,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<LateRejection>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digests {
    pub config: String,
    /// By name. The bundled plugins are left out, since they go with the binary.
    pub plugins: BTreeMap<String, String>,
}

/// A reload that loaded, and then failed its trial or did not sync. A start does neither, so it would accept it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LateRejection {
    pub digests: Digests,
    pub reason: String,
    /// Whether the same reload may work later.
    pub retry: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("{RECORD} has version {0}, and this release reads version {VERSION}")]
    Version(u32),
    #[error("{RECORD} is damaged: {0}")]
    Json(#[from] serde_json::Error),
    #[error("{RECORD} is damaged: it has a digest that is no SHA-256")]
    Digest,
}

impl Record {
    pub fn new(origin: &Origin, accepted: Digests, saved_at: String) -> Self {
        Self { version: VERSION, source: source(origin), saved_at, accepted, rejected: None }
    }

    pub fn read(entries: &Entries) -> Result<Option<Self>, FormatError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let Some(json) = entries.text.get(RECORD) else { return Ok(None) };
        let Header { version } = serde_json::from_str(json)?;
        if version != VERSION {
            return Err(FormatError::Version(version));
        }
        let record: Self = serde_json::from_str(json)?;
        // Digests become parts of paths and URLs.
        let is_hash = |hash: &str| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_valid = record.accepted.plugins.values().all(|it| it.strip_prefix("sha256:").is_some_and(is_hash));
        if is_valid { Ok(Some(record)) } else { Err(FormatError::Digest) }
    }

    pub fn is_from(&self, origin: &Origin) -> bool {
        self.source == source(origin)
    }

    pub fn write(&self, entries: &mut Entries) {
        entries.text.insert(RECORD.into(), serde_json::to_string_pretty(self).unwrap_or_default());
    }

    /// The record with the configuration and as many `plugins` as fit in `room` bytes, the first ones first.
    /// It returns `None` if the configuration itself does not fit.
    pub fn pack(&self, config: &Blob, plugins: &[&Blob], room: usize) -> Option<Entries> {
        let mut entries = Entries::default();
        Self { rejected: None, ..self.clone() }.write(&mut entries);
        // A rejection must fit in later. It has as many digests as the record, and a reason.
        let room = room.checked_sub(2 * entries.size() + 2 * MAX_REASON)?;
        match str::from_utf8(&config.bytes) {
            Ok(text) if text.len() <= MAX_PLAIN_TEXT => _ = entries.text.insert(TEXT.into(), text.into()),
            _ => _ = entries.binary.insert(key(config), compress(config)?),
        }
        if entries.size() > room {
            return None;
        }
        let mut unpacked = config.bytes.len();
        for plugin in plugins.iter().filter(|plugin| plugin.bytes.len() <= MAX_PLUGIN) {
            if unpacked + plugin.bytes.len() <= MAX_UNPACKED
                && !holds(&entries, plugin)
                && let Some(packed) = compress(plugin).filter(|packed| entries.size() + packed.len() <= room)
            {
                unpacked += plugin.bytes.len();
                entries.binary.insert(key(plugin), packed);
            }
        }
        self.write(&mut entries);
        Some(entries)
    }
}

impl Digests {
    /// Returns `None` unless every source has content.
    pub fn of(inputs: &Inputs) -> Option<Self> {
        let digest = |fetched: &Fetched| Some(fetched.blob()?.digest.clone());
        let plugins = inputs.plugins.iter().filter(|(_, (plugin, _))| !matches!(plugin.source, Source::Bundled(_)));
        let plugins = plugins.map(|(name, (_, fetched))| Some((name.clone(), digest(fetched)?)));
        Some(Self { config: digest(&inputs.text)?, plugins: plugins.collect::<Option<_>>()? })
    }
}

impl LateRejection {
    pub fn new(digests: Digests, reason: &str, retry: bool) -> Self {
        Self { digests, reason: reason[..reason.floor_char_boundary(MAX_REASON)].to_owned(), retry }
    }
}

pub fn holds(entries: &Entries, plugin: &Blob) -> bool {
    entries.binary.contains_key(&key(plugin))
}

/// The configuration and the plugins. Each has the digest of what it holds, so a damaged one is simply not found.
pub fn unpack(entries: &Entries) -> Vec<Blob> {
    let mut blobs = Vec::from_iter(entries.text.get(TEXT).map(|text| Blob::new(text.clone().into())));
    let mut allowed = MAX_UNPACKED;
    for packed in entries.binary.values() {
        let mut bytes = Vec::new();
        _ = GzDecoder::new(&packed[..]).take(allowed as u64).read_to_end(&mut bytes);
        allowed -= bytes.len();
        blobs.push(Blob::new(bytes.into()));
    }
    blobs
}

/// A file is known by its name alone, because its folder may change from one release or pod to the next.
fn source(origin: &Origin) -> String {
    match origin {
        Origin::File(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        Origin::ConfigMap(key) => key.to_string(),
    }
}

fn key(blob: &Blob) -> String {
    format!("{PREFIX}{}.gz", blob.digest.replace(':', "-"))
}

fn compress(blob: &Blob) -> Option<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&blob.bytes).and_then(|()| encoder.finish()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(length: usize) -> Blob {
        let mut bytes = vec![0; length];
        fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
        Blob::new(bytes.into())
    }

    fn stored(json: &str) -> Result<Option<Record>, FormatError> {
        Record::read(&Entries { text: [(RECORD.into(), json.into())].into(), ..Entries::default() })
    }

    /// This text stands for what released hosts have stored. It is never changed.
    const VERSION_1: &str = r#"{
        "version": 1, "source": "rewire.yaml", "savedAt": "2026-01-01T00:00:00.000Z",
        "accepted": {
            "config": "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
            "plugins": {"mine": "sha256:ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"}
        },
        "rejected": {"digests": {"config": "sha256:0", "plugins": {}}, "reason": "why", "retry": true},
        "ofALaterRelease": 1
    }"#;

    #[test]
    fn version_1_stays_readable_and_what_is_not_that_is_refused() {
        let record = stored(VERSION_1).unwrap().unwrap();
        assert!(record.is_from(&Origin::File("/etc/rewire.yaml".into())) && record.rejected.unwrap().retry);
        assert!(matches!(stored(r#"{"version": 2}"#), Err(FormatError::Version(2))));
        assert!(matches!(stored(r#"{"version": 1}"#), Err(FormatError::Json(_))));
        assert!(matches!(stored(&VERSION_1.replace("sha256:ca97", "sha256:../.")), Err(FormatError::Digest)));
    }

    #[test]
    fn what_fits_comes_back_and_the_rest_is_left_out() {
        let record = stored(VERSION_1).unwrap().unwrap();
        let [config, large, small] = [1000, 20_000, 2000].map(noise);
        let entries = record.pack(&config, &[&large, &small, &small], 10_000).unwrap();
        let blobs = unpack(&entries);
        assert_eq!([&config, &large, &small].map(|blob| blobs.contains(blob)), [true, false, true]);
        assert!(entries.size() <= 10_000 && record.pack(&large, &[], 10_000).is_none());
    }

    #[test]
    fn entries_unpack_to_a_bounded_size() {
        let member = compress(&Blob::new(vec![0; MAX_UNPACKED / 4 + 1].into())).unwrap();
        let binary = (0..6).map(|index| (index.to_string(), member.clone())).collect();
        let blobs = unpack(&Entries { binary, ..Entries::default() });
        assert_eq!(blobs.iter().map(|blob| blob.bytes.len()).sum::<usize>(), MAX_UNPACKED);
    }
}
