//! Kubernetes' library of semantic versions.

use cel::common::types::{CelBool, CelInt, CelString, Kind, Type};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};
use semver::{BuildMetadata, Version};

use super::opaque::{Named, Opaque, compare_to, is_greater_than, is_less_than};

type Semver = Opaque<Version>;

impl Named for Version {
    const TYPE: &'static Type = &Type::simple_type(Kind::Opaque, "kubernetes.Semver");
}

pub fn add(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn strict: (CelString) -> Result<Semver>, name = "semver")?;
    add_overload!(env, fn parse: (CelString, CelBool) -> Result<Semver>, name = "semver")?;
    add_overload!(env, fn is_strict: (CelString) -> CelBool, name = "isSemver")?;
    add_overload!(env, fn is_semver: (CelString, CelBool) -> CelBool)?;
    add_member_overload!(env, fn major: (Semver) -> CelInt)?;
    add_member_overload!(env, fn minor: (Semver) -> CelInt)?;
    add_member_overload!(env, fn patch: (Semver) -> CelInt)?;
    add_member_overload!(env, fn is_less_than: (Semver, Semver) -> CelBool)?;
    add_member_overload!(env, fn is_greater_than: (Semver, Semver) -> CelBool)?;
    add_member_overload!(env, fn compare_to: (Semver, Semver) -> CelInt)
}

fn parse(text: &CelString<'_>, normalize: &CelBool) -> Result<Semver, ExecutionError> {
    let text = text.inner();
    let version = if *normalize.inner() { normalized(text).parse() } else { text.parse::<Version>() };
    let bad =
        |error| ExecutionError::function_error("semver", format!("{text:?} is not a version such as 1.2.3: {error}"));
    // The build plays no part in comparisons, and nothing else shows it.
    Ok(Opaque(Version { build: BuildMetadata::EMPTY, ..version.map_err(bad)? }))
}

/// Drops a `v` and leading zeros, and adds a missing minor and patch.
fn normalized(text: &str) -> String {
    let parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(|part| {
        let trimmed = part.trim_start_matches('0');
        let needs_zero = !part.is_empty() && !trimmed.starts_with(|c: char| c.is_ascii_digit());
        format!("{}{trimmed}", if needs_zero { "0" } else { "" })
    });
    parts.chain(["0".to_owned(), "0".to_owned()]).take(3).collect::<Vec<_>>().join(".")
}

fn strict(text: &CelString<'_>) -> Result<Semver, ExecutionError> {
    parse(text, &false.into())
}

fn is_semver(text: &CelString<'_>, normalize: &CelBool) -> CelBool {
    parse(text, normalize).is_ok().into()
}

fn is_strict(text: &CelString<'_>) -> CelBool {
    strict(text).is_ok().into()
}

fn major(version: &Semver) -> CelInt {
    version.0.major.cast_signed().into()
}

fn minor(version: &Semver) -> CelInt {
    version.0.minor.cast_signed().into()
}

fn patch(version: &Semver) -> CelInt {
    version.0.patch.cast_signed().into()
}
