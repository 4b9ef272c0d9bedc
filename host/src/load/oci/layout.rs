//! The CNCF layout for Wasm artifacts: an OCI manifest, a small configuration, and the component as the one layer.

use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciManifest, WASM_LAYER_MEDIA_TYPE};
use serde_json::{Value, json};
use wasmparser::{Parser, Payload};

use crate::sandbox::{self, MAX_COMPONENT};
use crate::text;

const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";

/// Where a manifest says that its component is.
#[derive(Debug)]
pub struct Layer {
    /// `sha256:` and 64 hexadecimal digits, so it is safe in a URL and in a file's name.
    pub digest: String,
    pub size: usize,
}

/// The component that a manifest describes, or why it describes none that the host would load.
pub fn layer(manifest: &[u8]) -> Result<Layer, String> {
    const ADVICE: &str = "publish the plugin with `rewire push`";
    let layers = match serde_json::from_slice(manifest) {
        Ok(OciManifest::Image(image)) => image.layers,
        Ok(OciManifest::ImageIndex(_)) => {
            return Err(format!("it is an index of images, not a Wasm artifact; {ADVICE}"));
        }
        Err(_) => return Err(format!("it has no OCI manifest; {ADVICE}")),
    };
    // The second is what tools wrote before there was a common layout.
    let wasm: Vec<_> =
        layers.iter().filter(|layer| [LAYER, WASM_LAYER_MEDIA_TYPE].contains(&&*layer.media_type)).collect();
    let [layer] = wasm[..] else {
        return Err(format!("it has {} layers of the type {LAYER}, and a Wasm artifact has one; {ADVICE}", wasm.len()));
    };
    let is_hex = |hash: &str| hash.len() == 64 && hash.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
    if !layer.digest.strip_prefix("sha256:").is_some_and(is_hex) {
        return Err(format!("its layer's digest is not a SHA-256: {}", text::message(&layer.digest)));
    }
    let size = usize::try_from(layer.size).ok().filter(|size| *size <= MAX_COMPONENT);
    let too_large =
        || format!("it has {} bytes, and is larger than the limit of {} MiB", layer.size, MAX_COMPONENT >> 20);
    Ok(Layer { digest: layer.digest.clone(), size: size.ok_or_else(too_large)? })
}

/// The configuration and the manifest of a plugin. They depend on its bytes alone, and so does their digest.
pub fn describe(wasm: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let digest = sandbox::digest(wasm);
    let mut config =
        json!({"created": "1970-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip1", "layerDigests": [digest]});
    if Parser::is_component(wasm) {
        config["os"] = "wasip2".into();
        config["component"] = interfaces(wasm);
    }
    let config = config.to_string().into_bytes();
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": OCI_IMAGE_MEDIA_TYPE,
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

fn interfaces(component: &[u8]) -> Value {
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(component).map_while(Result::ok) {
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                imports.extend(section.into_iter().flatten().map(|import| import.name.name));
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                exports.extend(section.into_iter().flatten().map(|export| export.name.name));
            }
            _ => {}
        }
    }
    // A toolchain's order differs from build to build.
    imports.sort_unstable();
    exports.sort_unstable();
    json!({"imports": imports, "exports": exports})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_that_is_too_large_or_whose_digest_is_a_path_is_refused() {
        let manifest: Value = serde_json::from_slice(&describe(b"\0asm").1).unwrap();
        let with = |member: &str, value: Value| {
            let mut manifest = manifest.clone();
            manifest["layers"][0][member] = value;
            layer(manifest.to_string().as_bytes())
        };
        assert_eq!(with("size", MAX_COMPONENT.into()).unwrap().size, MAX_COMPONENT);
        assert!(with("size", (MAX_COMPONENT + 1).into()).unwrap_err().contains("64 MiB"));
        assert!(with("size", (-1).into()).is_err());
        assert!(with("digest", "sha256:../../other".into()).unwrap_err().contains("not a SHA-256"));
    }
}
