//! The contract's `cache` and `setup`: a watch's grants, the objects behind them, and loading a plugin.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Loaded;
use super::document::Document;
use crate::cache::Refusal;
use crate::syntax::label_selector::LabelSelector;
use crate::syntax::path::{self, Stars};
use crate::syntax::reference::Reference;
use crate::{CacheErrorKind, Mapper, Predicate, Query, Reconciler, Result, Selecting, Selector, reconciler};

/// What a plugin runs in: the watch's `reads`, and the cached objects. A new one grants nothing.
///
/// ```
/// # use kube_rewire_sdk::testing::{Host, yaml};
/// let host = Host::new()
///     .grant("v1", "Namespace")
///     .grant_in("v1", "Secret", &["team-a"])
///     .object(yaml("{apiVersion: v1, kind: Namespace, metadata: {name: team-a}}"));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Host {
    /// By apiVersion and kind.
    kinds: BTreeMap<(String, String), Cached>,
}

#[derive(Clone, Debug, Default)]
struct Cached {
    granted: bool,
    /// Empty means all.
    namespaces: Vec<String>,
    failure: Option<CacheErrorKind>,
    objects: BTreeMap<(Option<String>, String), Document>,
}

impl Host {
    /// A host with no grants and no objects.
    pub fn new() -> Self {
        Self::default()
    }

    /// Grants a kind in every namespace.
    pub fn grant(self, api_version: &str, kind: &str) -> Self {
        self.grant_in(api_version, kind, &[])
    }

    /// Grants a kind in these namespaces only. An empty list means all.
    pub fn grant_in(mut self, api_version: &str, kind: &str, namespaces: &[&str]) -> Self {
        let cached = self.cached(api_version, kind);
        cached.granted = true;
        cached.namespaces = namespaces.iter().map(|&namespace| namespace.to_owned()).collect();
        self
    }

    /// Makes every granted read of a kind fail in this way.
    pub fn failing(mut self, api_version: &str, kind: &str, failure: CacheErrorKind) -> Self {
        self.cached(api_version, kind).failure = Some(failure);
        self
    }

    /// Caches an object under its `apiVersion` and `kind`, in place of any of its name. Reading it takes a grant.
    ///
    /// A kind none of whose objects has a namespace counts as cluster-scoped, so a read of it ignores the namespace.
    pub fn object(mut self, object: Value) -> Self {
        let object = Document::new(object);
        self.cached(&object.api_version(), &object.kind()).objects.insert((object.namespace(), object.name()), object);
        self
    }

    /// Configures a predicate. The error is the one that would reject the configuration.
    pub fn predicate<T: Predicate>(&self, settings: Value) -> Result<Loaded<T>> {
        Loaded::new(self, &settings, T::validate)
    }

    /// Configures a mapper. The error is the one that would reject the configuration.
    pub fn mapper<T: Mapper>(&self, settings: Value) -> Result<Loaded<T>> {
        Loaded::new(self, &settings, T::validate)
    }

    /// Configures a reconciler. The error is the one that would reject the configuration.
    pub fn reconciler<T: Reconciler>(&self, settings: Value) -> Result<Loaded<T>> {
        Loaded::new(self, &settings, reconciler::validate)
    }

    /// The host as a plugin sees it while it is configured: nothing has synced.
    pub(super) fn unsynced(&self) -> Self {
        let mut host = self.clone();
        host.kinds.values_mut().for_each(|cached| cached.failure = Some(CacheErrorKind::Unavailable));
        host
    }

    pub(super) fn get(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Document>, Refusal> {
        let namespace = self.effective_namespace(api_version, kind, namespace);
        let mut objects = self.readable(api_version, kind, namespace)?;
        Ok(objects.find(|object| object.namespace().as_deref() == namespace && object.name() == name).cloned())
    }

    pub(super) fn find(&self, query: &Query<'_>) -> Result<Vec<Document>, Refusal> {
        let namespace = self.effective_namespace(query.api_version, query.kind, query.namespace);
        let objects = self.readable(query.api_version, query.kind, namespace)?;
        let invalid = |detail: String| (CacheErrorKind::Invalid, detail);
        let selector =
            query.labels.unwrap_or_default().parse::<Selector>().map_err(|error| invalid(error.to_string()))?;
        query.fields.iter().try_for_each(|(path, _)| path::check(path, Stars::Allowed)).map_err(invalid)?;
        Ok(objects
            .filter(|object| namespace.is_none() || object.namespace().as_deref() == namespace)
            .filter(|object| selector.matches(|key| object.label(key)))
            .filter(|object| query.fields.iter().all(|(path, value)| object.strings(path).contains(value)))
            .cloned()
            .collect())
    }

    pub(super) fn selecting(&self, search: &Selecting<'_>, target: &Document) -> Result<Vec<Document>, Refusal> {
        let query = Query::new(search.api_version, search.kind).namespace(search.namespace);
        self.referrers(&query, search.path, |_, value| match LabelSelector::from_value(value) {
            Ok(None) => false,
            Ok(Some(selector)) if selector.is_empty() => search.empty_selects,
            Ok(Some(selector)) => selector.matches(|key| target.label(key)),
            Err(_) => true,
        })
    }

    pub(super) fn referring(
        &self,
        api_version: &str,
        kind: &str,
        path: &str,
        target: &Document,
    ) -> Result<Vec<Document>, Refusal> {
        self.referrers(&Query::new(api_version, kind), path, |referrer, value| {
            Reference::from_value(value, referrer.namespace().as_deref())
                .is_some_and(|it| it.refers_to(&target.kind(), target.namespace().as_deref(), &target.name()))
        })
    }

    /// What `query` finds, less the objects with no value at `path` that `links` accepts.
    fn referrers(
        &self,
        query: &Query<'_>,
        path: &str,
        links: impl Fn(&Document, &Value) -> bool,
    ) -> Result<Vec<Document>, Refusal> {
        let mut objects = self.find(query)?;
        path::check(path, Stars::Allowed).map_err(|detail| (CacheErrorKind::Invalid, detail))?;
        objects.retain(|object| object.values(path).into_iter().any(|value| links(object, value)));
        Ok(objects)
    }

    fn effective_namespace<'a>(&self, api_version: &str, kind: &str, asked: Option<&'a str>) -> Option<&'a str> {
        let cached = self.kinds.get(&(api_version.to_owned(), kind.to_owned()));
        // Keys without a namespace sort first.
        let last = cached.and_then(|cached| cached.objects.keys().next_back());
        let is_cluster_scoped = last.is_some_and(|(namespace, _)| namespace.is_none());
        asked.filter(|namespace| !namespace.is_empty() && !is_cluster_scoped)
    }

    /// Every granted object of a kind, if a read of `namespace` would be answered.
    fn readable(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<impl Iterator<Item = &Document>, Refusal> {
        let cached = self.kinds.get(&(api_version.to_owned(), kind.to_owned()));
        let cached =
            cached.filter(|cached| cached.grants(namespace)).ok_or((CacheErrorKind::NotGranted, String::new()))?;
        match cached.failure {
            Some(failure) => Err((failure, "the test made this read fail".to_owned())),
            None => Ok(cached.objects.values().filter(|object| cached.grants(object.namespace().as_deref()))),
        }
    }

    fn cached(&mut self, api_version: &str, kind: &str) -> &mut Cached {
        self.kinds.entry((api_version.to_owned(), kind.to_owned())).or_default()
    }
}

impl Cached {
    fn grants(&self, namespace: Option<&str>) -> bool {
        let listed = |namespace| self.namespaces.iter().any(|granted| granted == namespace);
        self.granted && (self.namespaces.is_empty() || namespace.is_none_or(listed))
    }
}
