//! What the environment says about the host's Pod.

/// An environment variable. One that is empty counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn pod_namespace() -> Option<String> {
    crate::config::namespace(&variable("POD_NAMESPACE")?).ok()
}
