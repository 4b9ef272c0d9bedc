//! Kubernetes' library of URLs. It follows Go's `net/url`, which, unlike a browser, normalizes almost nothing.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use cel::common::types::{CelBool, CelMap, CelString, Kind, Type};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};
use percent_encoding::{percent_decode_str, percent_encode_byte};

use super::opaque::{Named, Opaque};
use crate::json;

/// The marks that Go never escapes in a path.
const PATH_MARKS: &str = "-_.~$&+,/:;=@";
const HOST_MARKS: &str = "-_.~!$&'()*+,;=:[]<>\"%";
const USER_MARKS: &str = "-_.~!$&'()*+,;=:%@";

type Url = Opaque<Parts>;

#[derive(Clone, Debug, Default, PartialEq)]
struct Parts {
    scheme: String,
    user: String,
    host: String,
    /// As it was written. It lacks the first slash in a URL such as `mailto:a@example.com`.
    path: String,
    query: String,
    fragment: String,
}

impl Named for Parts {
    const TYPE: &'static Type = &Type::simple_type(Kind::Opaque, "kubernetes.URL");
}

pub fn add(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn url: (CelString) -> Result<Url>)?;
    add_overload!(env, fn is_url: (CelString) -> CelBool, name = "isURL")?;
    add_member_overload!(env, fn get_scheme: (Url) -> CelString)?;
    add_member_overload!(env, fn get_host: (Url) -> CelString)?;
    add_member_overload!(env, fn get_hostname: (Url) -> CelString)?;
    add_member_overload!(env, fn get_port: (Url) -> CelString)?;
    add_member_overload!(env, fn get_escaped_path: (Url) -> CelString)?;
    add_member_overload!(env, fn get_query: (Url) -> CelMap)
}

impl Parts {
    /// Parses an absolute URL or path, in which `#` means nothing. In a request, only a scheme brings a host.
    fn parse(text: &str, is_request: bool) -> Option<Self> {
        let is_scheme = |word: &str| word.starts_with(|c: char| c.is_ascii_alphabetic()) && consists_of(word, "+-.");
        let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let may_have_host = !scheme.is_empty() || !(is_request || rest.starts_with("///"));
        let (authority, path) = match rest.strip_prefix("//").filter(|_| may_have_host) {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let is_valid = !text.contains(|c: char| c.is_ascii_control())
            && if path.starts_with('/') {
                has_whole_escapes(path)
            } else {
                !scheme.is_empty() || text.starts_with('/') || text == "*"
            }
            && consists_of(user, USER_MARKS)
            && has_whole_escapes(authority)
            && is_host(host);
        is_valid.then(|| Self {
            scheme: scheme.to_ascii_lowercase(),
            user: user.to_owned(),
            host: percent_decode_str(host).decode_utf8_lossy().into_owned(),
            path: path.to_owned(),
            query: query.to_owned(),
            fragment: String::new(),
        })
    }
}

fn consists_of(text: &str, marks: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

fn has_whole_escapes(text: &str) -> bool {
    text.split('%').skip(1).all(|rest| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2)
}

fn is_host(host: &str) -> bool {
    let (name, _) = split_port(host);
    if host.starts_with('[') {
        let address = name.split_once("%25").map_or(name, |(address, _zone)| address);
        return address.parse::<Ipv6Addr>().is_ok();
    }
    let has_bad_port = name.len() == host.len() && host.contains(':');
    // Only what is not ASCII may be escaped.
    let escapes_ascii = name.split('%').skip(1).any(|rest| rest < "8" && !rest.starts_with("25"));
    !has_bad_port && !escapes_ascii && consists_of(&name.replace(|c: char| !c.is_ascii(), ""), HOST_MARKS)
}

/// The host's name without its brackets, and the port.
fn split_port(host: &str) -> (&str, &str) {
    let has_port = |(_, port): &(&str, &str)| port.bytes().all(|byte| byte.is_ascii_digit());
    let (name, port) = host.rsplit_once(':').filter(has_port).unwrap_or((host, ""));
    (name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name), port)
}

fn url(text: &CelString<'_>) -> Result<Url, ExecutionError> {
    let text = text.inner();
    let (front, fragment) = text.split_once('#').unwrap_or((text, ""));
    let parts =
        Parts::parse(text, true).and_then(|_| Parts::parse(front, false)).filter(|_| has_whole_escapes(fragment));
    let bad = || ExecutionError::function_error("url", format!("{text:?} is not an absolute URL or path"));
    Ok(Opaque(Parts { fragment: fragment.to_owned(), ..parts.ok_or_else(bad)? }))
}

fn is_url(text: &CelString<'_>) -> CelBool {
    Parts::parse(text.inner(), true).is_some().into()
}

fn get_scheme(url: &Url) -> CelString<'static> {
    url.0.scheme.clone().into()
}

fn get_host(url: &Url) -> CelString<'static> {
    url.0.host.clone().into()
}

fn get_hostname(url: &Url) -> CelString<'static> {
    split_port(&url.0.host).0.to_owned().into()
}

fn get_port(url: &Url) -> CelString<'static> {
    split_port(&url.0.host).1.to_owned().into()
}

/// A path that is validly escaped stays as it was written. Any other is decoded, and escaped anew.
fn get_escaped_path(url: &Url) -> CelString<'static> {
    let path = if url.0.path.starts_with('/') || url.0.scheme.is_empty() { url.0.path.as_str() } else { "" };
    if consists_of(path, &format!("{PATH_MARKS}!'()*[]%")) {
        return path.to_owned().into();
    }
    let escaped = percent_decode_str(path).map(|byte| match char::from(byte).to_string() {
        plain if consists_of(&plain, PATH_MARKS) => plain,
        _ => percent_encode_byte(byte).to_owned(),
    });
    escaped.collect::<String>().into()
}

/// A pair with a semicolon or a broken escape is left out.
fn get_query(url: &Url) -> CelMap<'static> {
    let pairs = url.0.query.split('&').filter(|pair| !pair.contains(';') && has_whole_escapes(pair));
    let mut query = BTreeMap::<String, Vec<String>>::new();
    for (key, value) in pairs.flat_map(|pair| form_urlencoded::parse(pair.as_bytes())) {
        query.entry(key.into_owned()).or_default().push(value.into_owned());
    }
    json::map(query.into_iter().map(|(key, values)| (key, json::to_cel(values.into()))))
}
