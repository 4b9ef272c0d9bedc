//! The small languages inside a configuration. Each function takes a value's text, and says what is wrong with it.

use std::path::PathBuf;
use std::time::Duration;

use kube_rewire_core::object;
use kube_rewire_core::object::duration::DurationError;
use kube_rewire_core::object::{Path, PathError};
use kube_rewire_core::text::quote;

use super::{ConfigMapKey, Origin, Source};

type Parsed<T> = Result<T, ValueError>;

#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    /// `wanted` says what was expected, and how to write one.
    #[error("{} is not {wanted}", quote(.text))]
    Malformed { text: String, wanted: String },
    #[error(transparent)]
    Duration(#[from] DurationError),
    #[error("the duration {0} has no unit; did you mean {0}s?")]
    NoUnit(String),
    #[error("must be longer than 0")]
    ZeroDuration,
    #[error("must be from 1 byte to 1Ti")]
    SizeRange,
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("{} would remove {needed}, which the cache needs; drop less", quote(.path))]
    DropsIdentity { path: String, needed: &'static str },
    #[error("{} is relative, and a ConfigMap has no folder; give an absolute path", quote(.0))]
    RelativeInConfigMap(String),
    #[error(
        "a configuration in a ConfigMap may not name a token file, or whoever edits it could send any of the host's \
         files anywhere; mount the configuration as a file"
    )]
    TokenFileInConfigMap,
    #[error("expected a plugin's name, as in bundled:owner")]
    BundledName,
}

/// What the host needs to tell one object, and one state of it, from another.
const IDENTITY: [&str; 6] =
    ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", "/metadata/uid", "/metadata/resourceVersion"];

const SIZE_UNITS: [(&str, u64); 9] = [
    ("", 1),
    ("k", 1_000),
    ("M", 1_000_000),
    ("G", 1_000_000_000),
    ("T", 1_000_000_000_000),
    ("Ki", 1 << 10),
    ("Mi", 1 << 20),
    ("Gi", 1 << 30),
    ("Ti", 1 << 40),
];

fn is_not(text: &str, wanted: &str) -> ValueError {
    // What stands before the host of a URL is a credential.
    let account = text.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    let account = account.filter(|(_, host)| !host.starts_with("sha256:"));
    let text = account.map_or(text.to_owned(), |(account, _)| text.replacen(&format!("//{account}@"), "//…@", 1));
    ValueError::Malformed { text, wanted: wanted.to_owned() }
}

fn checked(text: &str, is_valid: bool, wanted: &str) -> Parsed<String> {
    if is_valid { Ok(text.to_owned()) } else { Err(is_not(text, wanted)) }
}

/// The name of a controller, a watch or a plugin.
pub(super) fn name(text: &str) -> Parsed<String> {
    let is_valid = (1..=253).contains(&text.len()) && !text.contains(char::is_control);
    checked(text, is_valid, "a name; use 1 to 253 bytes with no control character")
}

fn is_dns_label(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=63).contains(&text.len()) && text.chars().all(is_allowed) && text.trim_matches('-') == text
}

pub fn namespace(text: &str) -> Parsed<String> {
    checked(text, is_dns_label(text), "a namespace; use up to 63 lower-case letters, digits and inner hyphens")
}

pub(super) fn api_version(text: &str) -> Parsed<String> {
    let (group, version) = text.split_once('/').map_or((None, text), |(group, version)| (Some(group), version));
    let is_valid = group.is_none_or(|group| group.split('.').all(is_dns_label))
        && is_dns_label(version)
        && version.starts_with(char::is_alphabetic);
    checked(text, is_valid, "an API version; write VERSION or GROUP/VERSION, as in v1 or apps/v1")
}

pub(super) fn kind(text: &str, api_version: Option<&str>) -> Parsed<String> {
    if let Some(meant) = api_version.and_then(|api_version| object::kinds::respelled(api_version, text)) {
        return Err(is_not(text, &format!("a kind; did you mean {meant:?}?")));
    }
    let is_valid = is_dns_label(&text.to_ascii_lowercase()) && text.starts_with(char::is_alphabetic);
    checked(text, is_valid, "a kind; write it as a manifest does, as in ConfigMap")
}

pub(super) fn duration(text: &str) -> Parsed<Duration> {
    object::duration::parse(text).map_err(|error| match object::duration::parse(&format!("{text}s")) {
        Ok(_) if text.parse::<f64>().is_ok() => ValueError::NoUnit(text.to_owned()),
        _ => error.into(),
    })
}

pub(super) fn positive_duration(text: &str) -> Parsed<Duration> {
    Some(duration(text)?).filter(|duration| !duration.is_zero()).ok_or(ValueError::ZeroDuration)
}

/// A Kubernetes quantity of bytes, rounded up.
pub fn size(text: &str) -> Parsed<usize> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = &text[number.len()..];
    let bytes = match (number.parse::<f64>(), SIZE_UNITS.iter().find(|(name, _)| *name == unit)) {
        (Ok(number), Some((_, scale))) => (number * *scale as f64).ceil(),
        (Ok(_), None) if unit.starts_with(['k', 'K', 'm', 'M', 'g', 'G']) => {
            return Err(is_not(text, &format!("a size; did you mean {number}{}i?", unit[..1].to_uppercase())));
        }
        _ => return Err(is_not(text, "a size; write one such as 64Mi or 1G")),
    };
    if (1.0..=(1u64 << 40) as f64).contains(&bytes) { Ok(bytes as usize) } else { Err(ValueError::SizeRange) }
}

pub(super) fn sha256(text: &str) -> Parsed<String> {
    let digits = text.strip_prefix("sha256:").unwrap_or(text).to_ascii_lowercase();
    let is_valid = digits.len() == 64 && digits.chars().all(|c| c.is_ascii_hexdigit());
    checked(text, is_valid, "a SHA-256; give all 64 hexadecimal digits, as sha256sum prints them").map(|_| digits)
}

pub(super) fn url(text: &str) -> Parsed<reqwest::Url> {
    let url = reqwest::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| is_not(text, "an http or https URL; write one such as http://127.0.0.1:9000/reconcile"))
}

pub(super) fn token_file(text: &str, origin: &Origin) -> Parsed<PathBuf> {
    match origin {
        Origin::File(_) => file(text, origin),
        Origin::ConfigMap(_) => Err(ValueError::TokenFileInConfigMap),
    }
}

pub(super) fn dropped_path(text: &str) -> Parsed<Path> {
    let path = Path::parse(text)?;
    match IDENTITY.iter().find(|needed| Path::parse(**needed).is_ok_and(|needed| path.covers(&needed))) {
        Some(needed) => Err(ValueError::DropsIdentity { path: text.to_owned(), needed }),
        None => Ok(path),
    }
}

pub(super) fn file(text: &str, origin: &Origin) -> Parsed<PathBuf> {
    let path = PathBuf::from(checked(text, !text.is_empty() && !text.contains(char::is_control), "a file's path")?);
    match origin {
        Origin::File(config) => Ok(config.with_file_name(path.strip_prefix(".").unwrap_or(&path))),
        Origin::ConfigMap(_) if path.is_absolute() => Ok(path),
        Origin::ConfigMap(_) => Err(ValueError::RelativeInConfigMap(text.to_owned())),
    }
}

/// Parses a source on the command line, where a file is relative to the working directory.
impl std::str::FromStr for Source {
    type Err = ValueError;

    fn from_str(text: &str) -> Parsed<Self> {
        source(text, &Origin::File(PathBuf::new()))
    }
}

pub(super) fn source(text: &str, origin: &Origin) -> Parsed<Source> {
    if let Some(bundled) = text.strip_prefix("bundled:") {
        name(bundled).map(Source::Bundled).map_err(|_| ValueError::BundledName)
    } else if text.starts_with("configmap:") {
        text.parse().map(Source::ConfigMap)
    } else if text.starts_with("oci:") {
        let reference =
            text.strip_prefix("oci://").filter(|rest| rest.parse::<oci_spec::distribution::Reference>().is_ok());
        reference
            .map(|reference| Source::Oci(reference.to_owned()))
            .ok_or_else(|| is_not(text, "an OCI reference; write one such as oci://registry.example/team/plugin:v1"))
    } else if text.contains("://") {
        Err(is_not(text, "a source; use a file's path, bundled:NAME, configmap://… or oci://…"))
    } else {
        file(text, origin).map(Source::File)
    }
}

impl std::str::FromStr for ConfigMapKey {
    type Err = ValueError;

    fn from_str(text: &str) -> Parsed<Self> {
        let plain = |part: &&str| {
            !part.trim_matches('.').is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        let parts: Vec<&str> = text.strip_prefix("configmap://").unwrap_or_default().split('/').collect();
        match parts[..] {
            [namespace, name, key] if parts.iter().all(plain) => {
                Ok(Self { namespace: namespace.to_owned(), name: name.to_owned(), key: key.to_owned() })
            }
            _ => Err(is_not(text, "of the form configmap://NAMESPACE/NAME/KEY")),
        }
    }
}

impl Origin {
    /// Parses the value of `--config`.
    pub fn parse(place: PathBuf) -> Parsed<Self> {
        match place.to_str().filter(|text| text.starts_with("configmap://")) {
            Some(text) => text.parse().map(Self::ConfigMap),
            None => Ok(Self::File(place)),
        }
    }
}
