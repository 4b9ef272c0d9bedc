//! The CNCF layout for Wasm artifacts: an OCI manifest, a small configuration, and the component as the one layer.

use kube_rewire_core::text;
use kube_rewire_sandbox::{self as sandbox, Interfaces, MAX_COMPONENT};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// An index is no plugin. It is accepted so that the error can say what it is, where the registry would say "unknown".
pub const ACCEPTED: [&str; 4] = [
    MANIFEST,
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
];
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";
/// What tools wrote before there was a common layout.
const OLD_LAYER: &str = "application/vnd.wasm.content.layer.v1+wasm";
const ADVICE: &str = "publish the plugin with `rewire push`";

/// Why a manifest describes no component that the host would load.
#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("it has no OCI manifest; {ADVICE}")]
    Malformed,
    #[error("it is an index of images, not a Wasm artifact; {ADVICE}")]
    Index,
    #[error("it has {0} layers of the type {LAYER}, and a Wasm artifact has one; {ADVICE}")]
    Layers(usize),
    #[error("its layer's digest is not a SHA-256: {}", text::message(.0))]
    Digest(String),
    #[error("it has {0} bytes, and is larger than the limit of {limit} MiB", limit = MAX_COMPONENT >> 20)]
    TooLarge(i64),
}

/// The members that the host needs of an image's manifest, or of an index.
#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
    size: i64,
}

/// Where a manifest says that its component is.
#[derive(Debug)]
pub struct Layer {
    /// `sha256:` and 64 hexadecimal digits, so it is safe in a URL and in a file's name.
    pub digest: String,
    pub size: usize,
}

/// The component that a manifest describes.
pub fn layer(manifest: &[u8]) -> Result<Layer, ManifestError> {
    let mut layers = match serde_json::from_slice(manifest) {
        Ok(Manifest { layers: Some(layers), .. }) => layers,
        Ok(Manifest { manifests: Some(_), .. }) => return Err(ManifestError::Index),
        _ => return Err(ManifestError::Malformed),
    };
    layers.retain(|layer| [LAYER, OLD_LAYER].contains(&&*layer.media_type));
    let [layer] = &layers[..] else { return Err(ManifestError::Layers(layers.len())) };
    if !is_digest(&layer.digest) {
        return Err(ManifestError::Digest(layer.digest.clone()));
    }
    let size = usize::try_from(layer.size).ok().filter(|size| *size <= MAX_COMPONENT);
    Ok(Layer { digest: layer.digest.clone(), size: size.ok_or(ManifestError::TooLarge(layer.size))? })
}

/// Whether `text` is `sha256:` and 64 hexadecimal digits.
pub fn is_digest(text: &str) -> bool {
    let is_hex = |hash: &str| hash.len() == 64 && hash.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
    text.strip_prefix("sha256:").is_some_and(is_hex)
}

/// The configuration and the manifest of a plugin. They depend on its bytes alone, and so does their digest.
pub fn describe(wasm: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let digest = sandbox::digest(wasm);
    let mut config =
        json!({"created": "1970-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip1", "layerDigests": [digest]});
    if Interfaces::is_component(wasm)
        && let Ok(Interfaces { mut imports, mut exports }) = Interfaces::read(wasm)
    {
        // A toolchain's order differs from build to build.
        imports.sort_unstable();
        exports.sort_unstable();
        config["os"] = "wasip2".into();
        config["component"] = json!({"imports": imports, "exports": exports});
    }
    let config = config.to_string().into_bytes();
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": {"mediaType": CONFIG, "digest": sandbox::digest(&config), "size": config.len()},
        "layers": [{
            "mediaType": LAYER,
            "digest": digest,
            "size": wasm.len(),
            "annotations": {"org.opencontainers.image.title": "plugin.wasm"},
        }],
    });
    (config, manifest.to_string().into_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_that_is_too_large_or_whose_digest_is_a_path_is_refused() {
        let manifest: serde_json::Value = serde_json::from_slice(&describe(b"\0asm").1).unwrap();
        let with = |member: &str, value: serde_json::Value| {
            let mut manifest = manifest.clone();
            manifest["layers"][0][member] = value;
            layer(manifest.to_string().as_bytes()).map_err(|error| error.to_string())
        };
        assert_eq!(with("size", MAX_COMPONENT.into()).unwrap().size, MAX_COMPONENT);
        assert!(with("size", (MAX_COMPONENT + 1).into()).unwrap_err().contains("64 MiB"));
        assert!(with("size", (-1).into()).is_err());
        assert!(with("digest", "sha256:../../other".into()).unwrap_err().contains("not a SHA-256"));
    }
}
