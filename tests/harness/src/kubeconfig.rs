//! Writes kubeconfig files.

use std::path::PathBuf;

use serde_json::{Value, json};

/// A kubeconfig with one context, which is named `test`.
#[derive(Clone, Debug)]
pub struct Kubeconfig {
    server: String,
    authority: PathBuf,
    user: Value,
}

impl Kubeconfig {
    /// For the server at a URL, whose authority's certificate is in a file. It has no credentials yet.
    pub fn new(server: impl Into<String>, authority: impl Into<PathBuf>) -> Self {
        Self { server: server.into(), authority: authority.into(), user: json!({}) }
    }

    /// Signs in with this token.
    pub fn token(self, token: &str) -> Self {
        Self { user: json!({"token": token}), ..self }
    }

    /// Signs in with the token that this file holds.
    pub fn token_file(self, path: impl Into<PathBuf>) -> Self {
        Self { user: json!({"tokenFile": path.into()}), ..self }
    }

    /// The file's content.
    pub fn text(&self) -> String {
        let cluster = json!({"server": self.server, "certificate-authority": self.authority});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": self.user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        });
        format!("{config:#}\n")
    }
}
