//! A reference whose first part has no dot and no port names a repository on Docker Hub, and not a registry.

use oci_spec::distribution::Reference;

/// Warns if `written`, which is what follows `oci://`, means Docker Hub without saying so.
pub fn warn_if_implied(written: &str, reference: &Reference) {
    let elsewhere = match written.split_once('/') {
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => return,
        Some((host, rest)) => format!("oci://{host}:443/{rest} for a registry named {host}"),
        None => format!("oci://REGISTRY/{written} for another registry"),
    };
    tracing::warn!("oci://{written} means Docker Hub; write oci://{reference} if that is meant, or {elsewhere}");
}
