//! Reads kubeconfig files into kube's types.
//!
//! kube's own reader has no bound, quotes the text around a mistake, and refuses files that kubectl takes.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use kube::config::{AuthProviderConfig, Kubeconfig};
use kube_rewire_core::text;
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use super::KubeconfigError;
use crate::net;

/// The most bytes of a kubeconfig, or of a file that it names.
pub const MAX_FILE: usize = 16 << 20;

/// The keys that hold a boolean. Every other scalar is a string.
const SWITCHES: [&str; 3] = ["insecure-skip-tls-verify", "disable-compression", "provideClusterInfo"];
/// The member under which an auth-provider is told which file holds it.
const ORIGIN: &str = "origin";

/// Merges the files. One that does not exist is skipped, unless they are `required`.
pub fn read<'a>(paths: impl IntoIterator<Item = &'a PathBuf>, required: bool) -> Result<Kubeconfig, KubeconfigError> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        let bytes = match net::read_within(MAX_FILE, path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound && !required => continue,
            Err(error) => return Err(KubeconfigError::Read(path.clone(), error)),
        };
        for document in parse(path, &bytes)?.into_iter().filter(|document| !document.is_null()) {
            let mut config = convert(path, document)?;
            refuse_duplicates(path, &config)?;
            resolve_paths(path, &mut config);
            merged = merged.merge(config).map_err(Box::new)?;
        }
    }
    Ok(merged)
}

/// The file that holds the provider.
pub fn origin(provider: &AuthProviderConfig) -> PathBuf {
    provider.other.get(ORIGIN).and_then(Value::as_str).unwrap_or_default().into()
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<Value>, KubeconfigError> {
    // A byte order mark selects UTF-16, which PowerShell writes.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    serde_saphyr::from_multiple_with_options(&text, options).map_err(|error| {
        let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
        KubeconfigError::Syntax { path: path.into(), line, column }
    })
}

fn convert(path: &Path, mut document: Value) -> Result<Kubeconfig, KubeconfigError> {
    if let Some(members) = document.as_object_mut() {
        members.retain(|key, _| ["clusters", "users", "contexts", "current-context"].contains(&key.as_str()));
    }
    tidy("", &mut document);
    // kube needs these in every entry, and kubectl only in the one that is used.
    for list in ["clusters", "users", "contexts"] {
        let entries = document.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for entry in entries.filter_map(Value::as_object_mut) {
            entry.entry("name").or_insert("".into());
            if let Some(Value::Object(context)) = entry.get_mut("context") {
                context.entry("cluster").or_insert("".into());
            }
        }
    }
    serde_path_to_error::deserialize(document)
        .map_err(|error| KubeconfigError::Shape { path: path.into(), at: text::message(&error.path().to_string()) })
}

/// Applies Go's rules: a member that is empty or null is unset, and base64 may have line breaks.
fn tidy(key: &str, value: &mut Value) {
    match value {
        Value::Array(entries) if key == "extensions" => entries.retain(|entry| entry.get("extension").is_some()),
        Value::Array(entries) => entries.iter_mut().for_each(|entry| tidy(key, entry)),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null() && member.as_str() != Some(""));
            members.iter_mut().for_each(|(key, member)| tidy(key, member));
        }
        Value::String(data) if key.ends_with("-data") => data.retain(|c| !matches!(c, '\r' | '\n')),
        Value::Bool(_) | Value::Number(_) if !SWITCHES.contains(&key) => *value = value.to_string().into(),
        _ => {}
    }
}

fn refuse_duplicates(path: &Path, config: &Kubeconfig) -> Result<(), KubeconfigError> {
    let clusters = config.clusters.iter().map(|named| ("cluster", &named.name));
    let users = config.auth_infos.iter().map(|named| ("user", &named.name));
    let contexts = config.contexts.iter().map(|named| ("context", &named.name));
    let mut seen = BTreeSet::new();
    match clusters.chain(users).chain(contexts).find(|entry| !seen.insert(*entry)) {
        Some((what, name)) => Err(KubeconfigError::Duplicate { path: path.into(), what, name: name.clone() }),
        None => Ok(()),
    }
}

/// A relative path starts at the kubeconfig's folder.
fn resolve_paths(path: &Path, config: &mut Kubeconfig) {
    let resolve = |file: &mut String| *file = path.parent().unwrap_or(path).join(&file).to_string_lossy().into_owned();
    let clusters = config.clusters.iter_mut().filter_map(|named| named.cluster.as_mut());
    clusters.filter_map(|cluster| cluster.certificate_authority.as_mut()).for_each(resolve);
    for user in config.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        // A command with no slash is looked for on PATH.
        let command = user.exec.as_mut().and_then(|exec| exec.command.as_mut()).filter(|command| command.contains('/'));
        let files = [user.token_file.as_mut(), user.client_certificate.as_mut(), user.client_key.as_mut(), command];
        files.into_iter().flatten().for_each(resolve);
        if let Some(provider) = &mut user.auth_provider {
            provider.other.insert(ORIGIN.into(), path.to_string_lossy().into());
        }
    }
}

/// What is given either in the file at `path` or as base64 in `data`. `keys` are the names of the two.
pub fn content(
    keys: [&'static str; 2],
    path: Option<&str>,
    data: Option<&str>,
) -> Result<Option<Vec<u8>>, KubeconfigError> {
    match (path, data) {
        (Some(_), Some(_)) => Err(KubeconfigError::Conflict(keys[0], keys[1])),
        (Some(path), None) => read_named(keys[0], path).map(Some),
        (None, Some(data)) => {
            base64::prelude::BASE64_STANDARD.decode(data).map(Some).map_err(|_| KubeconfigError::Base64(keys[1]))
        }
        (None, None) => Ok(None),
    }
}

/// Reads the file that `key` names.
pub fn read_named(key: &'static str, path: &str) -> Result<Vec<u8>, KubeconfigError> {
    net::read_within(MAX_FILE, path.as_ref()).map_err(|cause| {
        // These start a JWT, PEM, and PEM in base64: somebody has pasted a credential in place of its path.
        let is_content = ["/eyJ", "-----BEGIN", "/LS0tLS1"].iter().any(|start| path.contains(start));
        let path = if is_content { "it must be a path, and not the content".into() } else { text::message(path) };
        KubeconfigError::File { key, path, cause }
    })
}
