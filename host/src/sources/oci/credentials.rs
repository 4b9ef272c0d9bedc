//! Docker's credential file, and the helper programs that it names. It is read for each sign-in, so it may rotate.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use base64::Engine;
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::RegistryError;

const MAX_BYTES: usize = 1 << 20;
/// The name under which `docker login` files Docker Hub.
const HUB: &str = "https://index.docker.io/v1/";

#[cfg_attr(test, derive(Debug, PartialEq))]
pub enum Credential {
    None,
    Password {
        user: String,
        password: String,
    },
    /// An identity token, which is exchanged for a token.
    Identity(String),
    /// A bearer token, which is sent as it is.
    Token(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
    registrytoken: Option<String>,
}

pub fn path() -> PathBuf {
    let folder = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    folder.unwrap_or_else(|| std::env::home_dir().unwrap_or_else(|| "/".into()).join(".docker")).join("config.json")
}

/// What the file at `path` has for a repository of `registry`. An error never quotes the file.
pub async fn find(path: &Path, registry: &str, repository: &str) -> Result<Credential, RegistryError> {
    let unusable = |why: io::Error| RegistryError::CredentialFile(path.into(), why);
    let file: File = match crate::sources::file::read(path, MAX_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Credential::None),
        Err(error) => return Err(unusable(error)),
        Ok(bytes) if bytes.trim_ascii().is_empty() => return Ok(Credential::None),
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| {
            let at = format!("line {} column {}", error.line(), error.column());
            unusable(io::Error::other(format!("it is not a credential file, at {at}")))
        })?,
    };
    let helper =
        entry_for(file.cred_helpers, registry, repository).or(file.creds_store).filter(|name| !name.is_empty());
    let stored = entry_for(file.auths, registry, repository)
        .map_or(Ok(Credential::None), Entry::credential)
        .map_err(unusable)?;
    let Some(helper) = helper else { return Ok(stored) };
    let program = format!("docker-credential-{helper}");
    match ask(&program, if registry == "docker.io" { HUB } else { registry }).await {
        Ok(Credential::None) => Ok(stored),
        // A file that was copied from a desktop names a helper that a container lacks.
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            tracing::warn!(program, "the credential helper is not on PATH");
            Ok(stored)
        }
        answer => answer.map_err(|error| RegistryError::CredentialHelper(program, error)),
    }
}

/// The entry whose key has the longest path that holds the repository. Among equals, the plainest spelling wins.
fn entry_for<T>(entries: Option<BTreeMap<String, T>>, registry: &str, repository: &str) -> Option<T> {
    let rank = |key: &str| {
        let rest = key.split_once("://").map_or(key, |(_, rest)| rest);
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        // `docker login` may file a registry under the URL of its API.
        let is_api = |path: &str| key.contains("://") && matches!(path, "v1" | "v2");
        let path = ["v1/", "v2/"].iter().find_map(|api| path.strip_prefix(api)).unwrap_or(path).trim_end_matches('/');
        let path = if is_api(path) { "" } else { path };
        let holds = path.is_empty() || format!("{repository}/").starts_with(&format!("{path}/"));
        (holds && is_host(host, registry)).then(|| (path.len(), !host.contains('*'), Reverse(key.len())))
    };
    let ranked = entries?.into_iter().filter_map(|(key, entry)| Some((rank(&key)?, entry)));
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, entry)| entry)
}

/// As for the kubelet, a `*` in a key stands for any text within one label of the name.
fn is_host(key: &str, registry: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let key = if matches!(&*key, "index.docker.io" | "registry-1.docker.io") { "docker.io" } else { &key };
    let registry = registry.to_ascii_lowercase();
    let (pattern, key_port) = key.split_once(':').unwrap_or((key, ""));
    let (name, port) = registry.split_once(':').unwrap_or((&registry, ""));
    let matches = |(pattern, label): (&str, &str)| match pattern.split_once('*') {
        Some((start, end)) => label.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == label,
    };
    let has_as_many = pattern.split('.').count() == name.split('.').count();
    key_port == port && has_as_many && pattern.split('.').zip(name.split('.')).all(matches)
}

impl Entry {
    fn credential(self) -> io::Result<Credential> {
        let set = |value: Option<String>| value.filter(|value| !value.is_empty());
        if let Some(token) = set(self.registrytoken) {
            Ok(Credential::Token(token))
        } else if let Some(token) = set(self.identitytoken) {
            Ok(Credential::Identity(token))
        } else if let Some(auth) = set(self.auth) {
            let pair = base64::engine::general_purpose::STANDARD.decode(auth.trim()).unwrap_or_default();
            let pair = String::from_utf8_lossy(&pair);
            let (user, password) =
                pair.split_once(':').ok_or_else(|| io::Error::other("\"auth\" is not USER:PASSWORD in base64"))?;
            Ok(Credential::Password { user: user.into(), password: password.trim_end_matches('\n').into() })
        } else {
            let pair = set(self.username).zip(self.password);
            Ok(pair.map_or(Credential::None, |(user, password)| Credential::Password { user, password }))
        }
    }
}

async fn ask(program: &str, server: &str) -> io::Result<Credential> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    let mut command = tokio::process::Command::new(program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn()?;
    let mut said = String::new();
    if let Some((mut stdin, stdout)) = child.stdin.take().zip(child.stdout.take()) {
        // A helper that serves one registry need not read its name.
        _ = stdin.write_all(server.as_bytes()).await;
        drop(stdin);
        stdout.take(MAX_BYTES as u64).read_to_string(&mut said).await?;
    }
    let status = child.wait().await?;
    match serde_json::from_str(&said) {
        Ok(Answer { secret, .. }) if secret.is_empty() => Ok(Credential::None),
        Ok(Answer { username, secret }) if username == "<token>" => Ok(Credential::Identity(secret)),
        Ok(Answer { username, secret }) => Ok(Credential::Password { user: username, password: secret }),
        Err(_) if said.contains("credentials not found") => Ok(Credential::None),
        Err(_) => Err(io::Error::other(format!("it gave no credentials ({status})"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn found(file: &str, registry: &str) -> Result<Credential, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("config.json"), file).unwrap();
        find(&folder.path().join("config.json"), registry, "team/plugin").await.map_err(|error| error.to_string())
    }

    #[tokio::test]
    async fn each_registry_gets_its_own_entry_in_any_of_dockers_spellings() {
        let file = r#"{"auths": {
            "https://index.docker.io/v1/": {"auth": "aHViOnA6dw=="},
            "https://a.example/v2/": {"username": "a", "password": "b"},
            "a.example:5000": {"auth": "eDo=", "identitytoken": "refresh"},
            "b.example": {}
        }, "credHelpers": null}"#;
        let password =
            |user: &str, password: &str| Credential::Password { user: user.into(), password: password.into() };
        assert_eq!(found(file, "docker.io").await, Ok(password("hub", "p:w")));
        assert_eq!(found(file, "a.example").await, Ok(password("a", "b")));
        assert_eq!(found(file, "a.example:5000").await, Ok(Credential::Identity("refresh".into())));
        for other in ["b.example", "a.example:5001", "a.example.com"] {
            assert_eq!(found(file, other).await, Ok(Credential::None));
        }
    }

    #[test]
    fn the_longest_path_that_holds_the_repository_wins_and_a_star_is_one_label() {
        let keys = ["a.example", "a.example/team", "https://a.example/v2/team/x/", "*.example", "b.example/other"];
        let entries = BTreeMap::from(keys.map(|key| (key.to_owned(), key)));
        let found = |registry, repository| entry_for(Some(entries.clone()), registry, repository);
        assert_eq!(found("a.example", "team/plugin"), Some(keys[1]));
        assert_eq!(found("a.example", "team/x"), Some(keys[2]));
        assert_eq!(found("a.example", "team-b/plugin"), Some(keys[0]));
        assert_eq!(found("b.example", "team/plugin"), Some(keys[3]));
        assert_eq!(found("c.b.example", "team/plugin"), None);
        assert_eq!(found("b.example:5000", "team/plugin"), None);
    }

    #[tokio::test]
    async fn a_broken_file_is_named_and_not_quoted() {
        for file in [r#"{"auths": "hunter2"}"#, r#"{"auths": {"a.example": {"auth": "hunter2"}}}"#] {
            let error = found(file, "a.example").await.unwrap_err();
            assert!(error.contains("config.json") && !error.contains("hunter2"), "{error}");
        }
    }
}
