//! Asks the API server whether it has each kind, selector and verb that a host would need. It stores nothing.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use kube::api::ListParams;
use kube_rewire_core::object::{Resource, Scope};
use serde_json::{Value, json};

use super::Kinds;
use super::needs::{HostPlacement, RbacOptions, needs};
use super::rule::Need;
use super::watched::{WatchedResource, watched_resources};
use crate::config::{Config, Origin, Place};
use crate::k8s::{Cluster, RequestError};

const MAX_ANSWER: usize = 1 << 20;
const PARALLEL: usize = 8;

/// A kind, a selectable field or a permission that is missing.
pub struct Missing {
    pub at: Option<Place>,
    pub message: String,
    /// Whether the host runs all the same.
    pub optional: bool,
}

/// Returns what `user` lacks (by default, the holder of the credentials), and the kinds as they were discovered.
pub async fn review(
    cluster: &Cluster,
    user: Option<&str>,
    config: &Config,
    origin: &Origin,
    options: &RbacOptions,
) -> Result<(Vec<Missing>, Kinds), RequestError> {
    let reviewer = Reviewer { cluster, user };
    let me = match reviewer.ask("authentication", "SelfSubjectReview", json!({})).await {
        Ok(status) => status["userInfo"]["username"].as_str().map(str::to_owned),
        // SelfSubjectReview came with Kubernetes 1.28.
        Err(error) if error.code() == Some(404) => user.map(str::to_owned),
        Err(error) => return Err(error),
    };
    let account_namespace =
        me.as_ref().and_then(|me| Some(me.strip_prefix("system:serviceaccount:")?.split_once(':')?.0));
    let stated = &options.election.namespace;
    let default = cluster.client().default_namespace().to_owned();
    let namespace =
        options.namespace.clone().or(account_namespace.map(str::to_owned)).or(stated.clone()).unwrap_or(default);
    let lease_namespace = stated.clone().unwrap_or_else(|| namespace.clone());
    let placement = HostPlacement { namespace, lease_namespace, shards: vec![options.election.shard] };

    let mut kinds = Kinds::of(config);
    let mut missing = Vec::new();
    kinds.discover(cluster).await;
    for WatchedResource { resource, at, purpose, optional } in watched_resources(config) {
        if let Some(error) = kinds.failure(resource) {
            let optional = optional && error.code() == Some(404);
            let what =
                if error.code() == Some(404) { String::new() } else { format!("cannot look up {}: ", resource.kind) };
            missing.push(Missing { at: Some(at.clone()), message: format!("{purpose}: {what}{error}"), optional });
        } else if let Some(why) = reviewer.selector_refusal(resource, &kinds).await {
            let message = format!("{purpose}: the server refuses its fieldSelector: {why}");
            missing.push(Missing { at: Some(at.clone()), message, optional: false });
        }
    }
    let needs = needs(config, origin, &kinds, options, &placement);
    let mut seen = BTreeSet::new();
    let me = kube_rewire_core::text::message(me.as_deref().unwrap_or("the user"));
    let distinct: Vec<&Need> =
        needs.iter().filter(|need| seen.insert((&need.rule, need.account.as_ref().map(|it| it.user())))).collect();
    let answers =
        stream::iter(distinct).map(|need| reviewer.check(need, &me)).buffered(PARALLEL).try_collect::<Vec<_>>();
    missing.extend(answers.await?.into_iter().flatten());
    Ok((missing, kinds))
}

struct Reviewer<'a> {
    cluster: &'a Cluster,
    user: Option<&'a str>,
}

impl Reviewer<'_> {
    async fn check(&self, need: &Need, me: &str) -> Result<Option<Missing>, RequestError> {
        let Some(account) = need.account.as_ref().map(|account| account.user()) else {
            return self.check_own(need, me).await;
        };
        match (Reviewer { user: Some(&account), ..*self }).check_own(need, &account).await {
            // The right to impersonate it is a need of its own, and is reported as that.
            Err(error) if error.code() == Some(403) => Ok(None),
            answer => answer,
        }
    }

    async fn check_own(
        &self,
        Need { rule, purpose, at, .. }: &Need,
        me: &str,
    ) -> Result<Option<Missing>, RequestError> {
        let (plural, subresource) = rule.resource.split_once('/').unwrap_or((&rule.resource, ""));
        // A host needs one name at most for each of its rules.
        let name = rule.names.first();
        let mut refused = Vec::new();
        for verb in rule.verbs {
            let attributes = json!({"namespace": rule.namespace, "group": rule.group, "resource": plural, "subresource": subresource, "name": name, "verb": verb});
            let review = json!({"spec": {"resourceAttributes": attributes}});
            if self.ask("authorization", "SelfSubjectAccessReview", review).await?["allowed"] != true {
                refused.push(*verb);
            }
        }
        let resource = [&*rule.resource, &rule.group].join(".");
        let named = name.map(|name| format!(" named {name:?}")).unwrap_or_default();
        let within =
            rule.namespace.as_ref().map_or("across the cluster".into(), |name| format!("in the namespace {name:?}"));
        let resource = resource.trim_end_matches('.');
        let message = format!("{purpose}: {me} may not {} {resource}{named} {within}", refused.join(" or "));
        Ok((!refused.is_empty()).then(|| Missing { at: at.clone(), message, optional: false }))
    }

    /// Only the server knows which fields a kind can be selected by. It checks them before it reads any object.
    async fn selector_refusal(&self, resource: &Resource, kinds: &Kinds) -> Option<RequestError> {
        let fields = Some(resource.fields.to_string()).filter(|fields| !fields.is_empty())?;
        let served = kinds.served(resource)?;
        let namespace = resource.namespaces.first().filter(|_| served.scope == Scope::Namespaced);
        let builder = kube::core::Request::new(served.url(namespace.map(String::as_str)));
        let mut request = builder.list_metadata(&ListParams::default().fields(&fields).limit(1)).ok()?;
        if let Some(user) = self.user {
            request.headers_mut().insert("impersonate-user", user.parse().ok()?);
        }
        self.cluster.fetch(request, MAX_ANSWER).await.err().filter(|error| error.code() == Some(400))
    }

    /// Creates a review of this kind, and returns its `status`.
    async fn ask(&self, group: &str, kind: &str, mut review: Value) -> Result<Value, RequestError> {
        review["apiVersion"] = json!(format!("{group}.k8s.io/v1"));
        review["kind"] = json!(kind);
        let url = format!("/apis/{group}.k8s.io/v1/{}s", kind.to_ascii_lowercase());
        let headers = Vec::from_iter(self.user.map(|user| ("impersonate-user", user)));
        let answer = self.cluster.exchange(Method::POST, &url, Some(&review), &headers, MAX_ANSWER).await?;
        let answer: Value = serde_json::from_str(&answer).map_err(|_| RequestError::Malformed)?;
        Ok(answer["status"].clone())
    }
}
