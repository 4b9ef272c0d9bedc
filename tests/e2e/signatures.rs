//! Plugins that are signed with cosign.
