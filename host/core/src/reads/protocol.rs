//! What an HTTP reconciler sends: the URLs of its reads, and its reply. A component's reply is the same.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::read::{Read, Target};
use super::writes::Write;
use crate::cache::Query;
use crate::object::selector::SelectorError;
use crate::object::{FieldSelectorError, Key, KeyError, Path, PathError, SECRET_PATHS, duration, kinds};
use crate::text::quote;

/// The most `where` and `select` parameters of one read, together.
const MAX_PARAMETERS: usize = 64;
const MAX_QUERY_BYTES: usize = 16 << 10;
/// Parameters that clients send, and that make no difference to a cache. A list always comes whole.
const IGNORED: &str = "limit continue resourceVersion resourceVersionMatch timeout timeoutSeconds pretty includeObject \
                       allowWatchBookmarks";

/// What a URL below the cache's address asks for.
#[derive(Debug)]
pub enum Route {
    /// A document of discovery, or the server's version.
    Discovery,
    Objects(Objects),
}

#[derive(Debug)]
pub struct Objects {
    pub api_version: String,
    pub plural: String,
    pub target: Target,
    pub select: Vec<Path>,
}

#[derive(Debug, thiserror::Error)]
pub enum RouteError {
    #[error("the cache has only the API's paths for reading objects, and those of discovery")]
    Unknown,
    #[error("the cache cannot be watched; have the host watch the kind, with `watches` or `watchReads`")]
    Watch,
    #[error("the cache does not hold the subresource {0}; ask the API server")]
    Subresource(String),
    #[error(transparent)]
    Malformed(#[from] QueryError),
}

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("there is no parameter {0}; a read takes labelSelector, fieldSelector, where and select")]
    Parameter(String),
    #[error("{0} is given twice; join the two with a comma")]
    Repeated(&'static str),
    #[error("where={0} lacks its value; write where=PATH=TEXT")]
    NoValue(String),
    #[error("a read of one object by its name takes no condition")]
    ConditionOnGet,
    #[error("a read has at most {MAX_PARAMETERS} of where and select, within {MAX_QUERY_BYTES} bytes")]
    TooLarge,
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Labels(#[from] SelectorError),
    #[error(transparent)]
    Fields(#[from] FieldSelectorError),
    #[error(transparent)]
    Key(#[from] KeyError),
}

impl Route {
    /// Takes a URL's segments and parameters, both decoded.
    pub fn parse(segments: &[&str], parameters: &[(&str, &str)]) -> Result<Self, RouteError> {
        let is_name = |text: &&str| {
            text.starts_with(char::is_alphanumeric)
                && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
        };
        let (root, rest) = match segments {
            ["api", rest @ ..] => rest.split_at(rest.len().min(1)),
            ["apis", rest @ ..] => rest.split_at(rest.len().min(2)),
            ["version"] => return Ok(Self::Discovery),
            _ => return Err(RouteError::Unknown),
        };
        let (namespace, plural, rest) = match rest {
            _ if !root.iter().all(is_name) => return Err(RouteError::Unknown),
            [] => return Ok(Self::Discovery),
            ["watch", ..] => return Err(RouteError::Watch),
            ["namespaces", namespace, plural, rest @ ..] if *plural != "status" => (Some(*namespace), plural, rest),
            [plural, rest @ ..] => (None, plural, rest),
        };
        let name = match rest {
            _ if !is_name(plural) => return Err(RouteError::Unknown),
            [] => None,
            [name] | [name, "status"] => Some(*name),
            [_, subresource, ..] => return Err(RouteError::Subresource(quote(subresource))),
        };
        let is_off = |value: &str| value == "0" || value.eq_ignore_ascii_case("false");
        if parameters.iter().any(|(name, value)| *name == "watch" && !is_off(value)) {
            return Err(RouteError::Watch);
        }
        let (target, select) = target(namespace, name, parameters)?;
        Ok(Self::Objects(Objects { api_version: root.join("/"), plural: (*plural).to_owned(), target, select }))
    }
}

fn target(
    namespace: Option<&str>,
    name: Option<&str>,
    all: &[(&str, &str)],
) -> Result<(Target, Vec<Path>), QueryError> {
    let (mut query, mut select) = (Query::default(), Vec::new());
    if all.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_QUERY_BYTES {
        return Err(QueryError::TooLarge);
    }
    for selector in ["labelSelector", "fieldSelector"] {
        if all.iter().filter(|(name, _)| *name == selector).count() > 1 {
            return Err(QueryError::Repeated(selector));
        }
    }
    for &(parameter, value) in all {
        match parameter {
            "labelSelector" => query.labels = value.parse()?,
            "fieldSelector" => query.field_selector = value.parse()?,
            "select" => select.push(Path::parse_exact(value)?),
            "where" => {
                let (path, text) = value.split_once('=').ok_or_else(|| QueryError::NoValue(quote(value)))?;
                query.fields.push((Path::parse(path)?, text.to_owned()));
            }
            _ if parameter == "watch" || IGNORED.split(' ').any(|known| known == parameter) => {}
            _ => return Err(QueryError::Parameter(quote(parameter))),
        }
    }
    if select.len() + query.fields.len() > MAX_PARAMETERS {
        return Err(QueryError::TooLarge);
    }
    select.sort_unstable();
    select.dedup();
    let key = Key::new(namespace, name.unwrap_or("any"))?;
    let target = match name {
        Some(_) if query != Query::default() => return Err(QueryError::ConditionOnGet),
        Some(_) => Target::Get(key),
        None => Target::List(Query { namespace: key.namespace().map(str::to_owned), ..query }),
    };
    Ok((target, select))
}

/// Whether the answer to a read would show a Secret's data, or tell anything of it.
pub fn reveals_secret_data(read: &Read) -> bool {
    let [data, string_data, _last_applied] = SECRET_PATHS;
    let selects_data = |paths: &Vec<Path>| paths.iter().any(|it| it.overlaps(data) || it.overlaps(string_data));
    kinds::is_secret(&read.api_version, &read.kind)
        && (read.paths.as_ref().is_none_or(selects_data)
            || read.condition_paths().any(|path| SECRET_PATHS.iter().any(|secret| path.overlaps(secret))))
}

/// A reconciler's answer to a run.
#[derive(Debug, Default)]
pub struct Reply {
    pub requeue_after: Option<Duration>,
    pub error: Option<String>,
    pub is_terminal: bool,
    pub wrote: Vec<Write>,
    /// The apiVersion and the kind of what it read from elsewhere.
    pub untracked: Vec<(String, String)>,
    /// What should exist, as JSON.
    pub children: Option<String>,
    pub status: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReplyError {
    #[error("it must be empty, or a JSON object")]
    NoObject,
    #[error("it is terminal, and has no error")]
    TerminalSuccess,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Duration(#[from] duration::DurationError),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ReplyJson {
    requeue_after: Option<String>,
    error: Option<String>,
    terminal: Option<bool>,
    wrote: Option<Vec<Write>>,
    untracked: Option<Vec<KindJson>>,
    children: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct KindJson {
    api_version: String,
    kind: String,
}

impl Reply {
    pub fn parse(body: &[u8]) -> Result<Self, ReplyError> {
        let json: ReplyJson = match body.trim_ascii() {
            [] => return Ok(Self::default()),
            [b'{', ..] => serde_json::from_slice(body)?,
            _ => return Err(ReplyError::NoObject),
        };
        let is_terminal = json.terminal.unwrap_or(false);
        if is_terminal && json.error.is_none() {
            return Err(ReplyError::TerminalSuccess);
        }
        // As in controller-runtime, a delay that is not positive asks for nothing.
        let delay = |text: String| match text.strip_prefix('-') {
            Some(size) => duration::parse(size).map(|_| Duration::ZERO),
            None => duration::parse(&text),
        };
        Ok(Self {
            requeue_after: json.requeue_after.filter(|_| json.error.is_none()).map(delay).transpose()?,
            error: json.error,
            is_terminal,
            children: json.children.map(|raw| Box::<str>::from(raw).into()),
            status: json.status.map(|raw| Box::<str>::from(raw).into()),
            wrote: json.wrote.unwrap_or_default(),
            untracked: json.untracked.into_iter().flatten().map(|it| (it.api_version, it.kind)).collect(),
        })
    }
}
