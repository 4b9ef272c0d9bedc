//! The small languages inside a configuration. Each function takes a value's text, and says what is wrong with it.

use std::path::PathBuf;
use std::time::Duration;

use super::{Origin, Source};
use crate::document::quote;
use crate::object::{self, Path};

type Parsed<T> = Result<T, String>;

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

fn checked(text: &str, is_valid: bool, wanted: &str) -> Parsed<String> {
    if is_valid { Ok(text.to_owned()) } else { Err(format!("{} is not {wanted}", quote(text))) }
}

/// Of a controller, a watch or a plugin.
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

pub(super) fn kind(text: &str) -> Parsed<String> {
    let is_valid = is_dns_label(&text.to_ascii_lowercase()) && text.starts_with(char::is_alphabetic);
    checked(text, is_valid, "a kind; write it as a manifest does, as in ConfigMap")
}

pub(super) fn duration(text: &str) -> Parsed<Duration> {
    object::duration::parse(text).map_err(|error| match object::duration::parse(&format!("{text}s")) {
        Ok(_) if text.parse::<f64>().is_ok() => format!("the duration {text} has no unit; did you mean {text}s?"),
        _ => error.to_string(),
    })
}

pub(super) fn positive_duration(text: &str) -> Parsed<Duration> {
    Some(duration(text)?).filter(|duration| !duration.is_zero()).ok_or_else(|| "must be longer than 0".into())
}

/// A Kubernetes quantity of bytes, rounded up.
pub(super) fn size(text: &str) -> Parsed<usize> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = &text[number.len()..];
    let bytes = match (number.parse::<f64>(), SIZE_UNITS.iter().find(|(name, _)| *name == unit)) {
        (Ok(number), Some((_, scale))) => (number * *scale as f64).ceil(),
        (Ok(_), None) if unit.starts_with(['k', 'K', 'm', 'M', 'g', 'G']) => {
            return Err(format!("{} is not a size; did you mean {number}{}i?", quote(text), unit[..1].to_uppercase()));
        }
        _ => return Err(format!("{} is not a size; write one such as 64Mi or 1G", quote(text))),
    };
    if (1.0..=(1u64 << 40) as f64).contains(&bytes) {
        Ok(bytes as usize)
    } else {
        Err("must be from 1 byte to 1Ti".into())
    }
}

pub(super) fn sha256(text: &str) -> Parsed<String> {
    let digits = text.strip_prefix("sha256:").unwrap_or(text).to_ascii_lowercase();
    let is_valid = digits.len() == 64 && digits.chars().all(|c| c.is_ascii_hexdigit());
    checked(text, is_valid, "a SHA-256; give all 64 hexadecimal digits, as sha256sum prints them").map(|_| digits)
}

pub(super) fn url(text: &str) -> Parsed<String> {
    let is_valid = reqwest::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    checked(text, is_valid, "an http or https URL; write one such as http://127.0.0.1:9000/reconcile")
}

pub(super) fn dropped_path(text: &str) -> Parsed<Path> {
    let path = Path::parse(text).map_err(|error| error.to_string())?;
    match IDENTITY.iter().find(|needed| Path::parse(**needed).is_ok_and(|needed| path.covers(&needed))) {
        Some(needed) => Err(format!("{} would remove {needed}, which the cache needs; drop less", quote(text))),
        None => Ok(path),
    }
}

pub(super) fn file(text: &str, origin: &Origin) -> Parsed<PathBuf> {
    let path = PathBuf::from(checked(text, !text.is_empty() && !text.contains(char::is_control), "a file's path")?);
    match origin {
        Origin::File(config) => Ok(config.with_file_name(path.strip_prefix(".").unwrap_or(&path))),
        Origin::ConfigMap(_) if path.is_absolute() => Ok(path),
        Origin::ConfigMap(_) => {
            Err(format!("{} is relative, and a ConfigMap has no folder; give an absolute path", quote(text)))
        }
    }
}

/// As the command line has it: a file is relative to the working directory.
impl std::str::FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Parsed<Self> {
        source(text, &Origin::File(PathBuf::new()))
    }
}

pub(super) fn source(text: &str, origin: &Origin) -> Parsed<Source> {
    if let Some(bundled) = text.strip_prefix("bundled:") {
        name(bundled).map(Source::Bundled).map_err(|_| "expected a plugin's name, as in bundled:owner".into())
    } else if text.starts_with("configmap:") {
        text.parse().map(Source::ConfigMap)
    } else if text.starts_with("oci:") {
        let reference = text.strip_prefix("oci://").filter(|rest| rest.parse::<oci_client::Reference>().is_ok());
        reference.map(|reference| Source::Oci(reference.to_owned())).ok_or_else(|| {
            format!("{} is not an OCI reference; write one such as oci://registry.example/team/plugin:v1", quote(text))
        })
    } else if text.contains("://") {
        Err(format!("{} is not a source; use a file's path, bundled:NAME, configmap://… or oci://…", quote(text)))
    } else {
        file(text, origin).map(Source::File)
    }
}
