//! The contract's `cache` interface: a plugin's gets and searches.

use std::sync::Arc;
use std::time::Instant;

use kube_rewire_core::cache::{Cache, Candidates, Grant, Link, Query, ReadDenied, Referrers, granted};
use kube_rewire_core::object::{Key, Object, Path, Scope};
use kube_rewire_core::policy::FaultKind;
use kube_rewire_core::reads::{Read, ReadError, Target};
use smallvec::SmallVec;
use wasmtime::component::WasmStr;
use wasmtime::{Result, StoreContextMut};

use crate::bindings::rewire::plugin::cache;
use crate::guest::state::{ObjectHandle, State};
use crate::limits::stop;

/// Conditions on fields in one `find`.
const MAX_FIELDS: usize = 64;
/// Bytes in the selector of one `find`.
const MAX_SELECTOR: usize = 16 << 10;
/// Gets and finds in one call of a reconciler.
const MAX_LOOKUPS: usize = 100_000;
/// A search whose values take more bytes than this is not kept for the next to reuse.
const MAX_REUSED: usize = 1024;

/// The answer to a search. The outer error stops the plugin, and the inner one is given to it.
type Found = Result<Result<Vec<ObjectHandle>, cache::Error>>;

/// The apiVersion, the kind, the namespace, the selector and the fields, all still in the guest's memory.
type FindArguments = (WasmStr, WasmStr, Option<WasmStr>, Option<WasmStr>, Vec<(WasmStr, WasmStr)>);

/// A `find` that has been read and allowed.
enum Search {
    OfEvent(Arc<Cache>, Query),
    OfRun(Read),
}

/// It stands in for the generated binding of `find`, which allocates for each string.
pub fn find_in_place(
    mut store: StoreContextMut<'_, State>,
    (api_version, kind, namespace, labels, fields): FindArguments,
) -> Result<(Result<Vec<ObjectHandle>, cache::Error>,)> {
    let last = std::mem::take(&mut store.data_mut().last_query);
    let text = |string: &WasmStr| string.to_str(&store);
    let fields = fields.iter().map(|(path, value)| Ok((text(path)?, text(value)?)));
    let search = store.data().search(
        &text(&api_version)?,
        &text(&kind)?,
        namespace.as_ref().map(text).transpose()?.as_deref(),
        labels.as_ref().map(text).transpose()?.as_deref(),
        &fields.collect::<Result<SmallVec<[_; 4]>>>()?,
        last,
    );
    Ok((store.data_mut().answer(search)?,))
}

impl cache::Host for State {
    fn get(
        &mut self,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        name: String,
    ) -> Result<Result<Option<ObjectHandle>, cache::Error>> {
        let namespace = namespace.as_deref().filter(|namespace| !namespace.is_empty());
        if self.run.is_some() {
            let Ok(key) = Key::new(namespace, &name) else { return Ok(Ok(None)) };
            return Ok(self.look_up(Read::new(&api_version, &kind, Target::Get(key)))?.map(|mut found| found.pop()));
        }
        let cache = match self.readable(&api_version, &kind, namespace) {
            Ok(cache) => cache,
            Err(error) => return Ok(Err(error)),
        };
        let namespace = namespace.filter(|_| cache.scope() != Some(Scope::Cluster));
        let object = Key::new(namespace, &name).ok().and_then(|key| cache.get(&key));
        Ok(Ok(object.map(|object| self.handles.give(object)).transpose()?))
    }

    fn find(
        &mut self,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        labels: Option<String>,
        fields: Vec<(String, String)>,
    ) -> Found {
        self.answer(self.search(
            &api_version,
            &kind,
            namespace.as_deref(),
            labels.as_deref(),
            &fields,
            Query::default(),
        ))
    }

    fn selecting(
        &mut self,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        at: String,
        target: ObjectHandle,
        empty_selects: bool,
    ) -> Found {
        self.referrers(&api_version, &kind, namespace, at, &target, Link::Selector { empty_selects })
    }

    fn referring(&mut self, api_version: String, kind: String, at: String, target: ObjectHandle) -> Found {
        self.referrers(&api_version, &kind, None, at, &target, Link::Reference)
    }
}

impl State {
    fn readable(&self, api_version: &str, kind: &str, namespace: Option<&str>) -> Result<Arc<Cache>, cache::Error> {
        // `configure` must give the same answer at any time, so outside an event a read only tells whether it is granted.
        let open = |grant: &Grant| {
            if self.event.is_some() { grant.check_readable(namespace) } else { Err(ReadDenied::Unavailable) }
        };
        if self.run.is_some() {
            return Err(cache::Error::Invalid("a reconciler reads with `get` and `find` alone".into()));
        } else if self.reads_any_kind {
            return Err(cache::Error::Unavailable);
        }
        let grant = granted(&self.grants, api_version, kind, namespace);
        grant.and_then(|grant| open(grant).map(|()| grant.cache.clone())).map_err(|refusal| match refusal {
            ReadDenied::NotGranted => cache::Error::NotGranted,
            ReadDenied::KindMissing => cache::Error::KindMissing,
            ReadDenied::Unavailable => cache::Error::Unavailable,
        })
    }

    /// The new query takes over the memory of `last`.
    fn search(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        labels: Option<&str>,
        fields: &[(impl AsRef<str>, impl AsRef<str>)],
        last: Query,
    ) -> Result<Search, cache::Error> {
        let labels = labels.unwrap_or_default();
        let query = |namespace| {
            if fields.len() > MAX_FIELDS || labels.len() > MAX_SELECTOR {
                let limits =
                    format!("a search has at most {MAX_FIELDS} fields, and a selector of {MAX_SELECTOR} bytes");
                return Err(cache::Error::Invalid(limits));
            }
            last.reparse(namespace, labels, fields).map_err(|error| cache::Error::Invalid(error.to_string()))
        };
        if self.run.is_some() {
            let query = query(namespace.filter(|namespace| !namespace.is_empty()))?;
            return Ok(Search::OfRun(Read::new(api_version, kind, Target::List(query))));
        }
        let (cache, namespace) = self.searchable(api_version, kind, namespace)?;
        Ok(Search::OfEvent(cache, query(namespace)?))
    }

    fn answer(&mut self, search: Result<Search, cache::Error>) -> Found {
        match search {
            Ok(Search::OfEvent(cache, query)) => {
                let found = self.finish(cache.search(&query, &self.index_user));
                let texts = query.fields.iter().map(|(_, value)| value).chain(&query.namespace);
                if texts.map(String::capacity).sum::<usize>() <= MAX_REUSED {
                    self.last_query = query;
                }
                found
            }
            Ok(Search::OfRun(read)) => self.look_up(read),
            Err(error) => Ok(Err(error)),
        }
    }

    /// A reconciler's read. It goes to its controller's caches, and joins the key's read set.
    fn look_up(&mut self, read: Read) -> Found {
        let run = self.run.as_ref().ok_or_else(|| stop(FaultKind::Trap, "it read after its call"))?;
        let started = Instant::now();
        run.prepare.iter().for_each(|prepare| prepare(&read));
        self.stopwatch.excuse(started.elapsed());
        let mut lookups = run.lookups.lock();
        if lookups.count() > MAX_LOOKUPS {
            return Err(stop(FaultKind::Limit, format_args!("it made more than {MAX_LOOKUPS} reads in one call")));
        }
        let (lookup, found) = match lookups.read(read) {
            Ok(found) => found,
            Err(ReadError::NotGranted | ReadError::Partial) => return Ok(Err(cache::Error::NotGranted)),
            Err(ReadError::KindMissing) => return Ok(Err(cache::Error::KindMissing)),
            Err(ReadError::Unavailable | ReadError::RunIsOver) => return Ok(Err(cache::Error::Unavailable)),
        };
        self.stopwatch.check()?;
        found.into_iter().map(|object| self.handles.give_from(object, Some(lookup))).collect::<Result<_>>().map(Ok)
    }

    /// The cache to search, and the namespace to search it in.
    fn searchable<'a>(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&'a str>,
    ) -> Result<(Arc<Cache>, Option<&'a str>), cache::Error> {
        let namespace = namespace.filter(|namespace| !namespace.is_empty());
        let cache = self.readable(api_version, kind, namespace)?;
        let namespace = namespace.filter(|_| cache.scope() != Some(Scope::Cluster));
        Ok((cache, namespace))
    }

    fn referrers(
        &mut self,
        api_version: &str,
        kind: &str,
        namespace: Option<String>,
        at: String,
        target: &ObjectHandle,
        link: Link,
    ) -> Found {
        let target = self.handles.get(target)?.clone();
        let prepared = self.searchable(api_version, kind, namespace.as_deref()).and_then(|(cache, namespace)| {
            let path = Path::parse(at).map_err(|error| cache::Error::Invalid(error.to_string()))?;
            Ok((cache, Referrers { target, path, link, namespace: namespace.map(str::to_owned) }))
        });
        match prepared {
            Ok((cache, search)) => self.finish(cache.referrers(&search, &self.index_user)),
            Err(error) => Ok(Err(error)),
        }
    }

    fn finish(&mut self, candidates: Candidates<impl Fn(&Object) -> bool>) -> Found {
        self.stopwatch.excuse(candidates.indexing);
        let found = candidates.finish(|| self.stopwatch.check())?;
        found.into_iter().map(|object| self.handles.give(object)).collect::<Result<_>>().map(Ok)
    }
}
