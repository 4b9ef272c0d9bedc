//! Asks the API server whether it serves each kind, and allows each verb, that a host would need. It stores nothing.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::{Value, json};

use super::{AccessOptions, Home, Informed, Kinds, Need, informed, needs};
use crate::cluster::{Cluster, RequestError};
use crate::config::{Config, Origin, Place};

const MAX_ANSWER: usize = 1 << 20;
const PARALLEL: usize = 8;

/// A kind or a permission that is missing.
pub struct Lack {
    pub at: Option<Place>,
    pub message: String,
    /// Whether the host runs all the same.
    pub optional: bool,
}

/// What `user` lacks, or else the holder of the credentials, and what was discovered on the way.
pub async fn review(
    cluster: &Cluster,
    user: Option<&str>,
    config: &Config,
    origin: &Origin,
    options: &AccessOptions,
) -> Result<(Vec<Lack>, Kinds), String> {
    let asker = Asker { cluster, user };
    let me = match asker.ask("authentication", "SelfSubjectReview", json!({})).await {
        Ok(status) => status["userInfo"]["username"].as_str().map(str::to_owned),
        // It came with Kubernetes 1.28.
        Err(error) if error.code() == Some(404) => user.map(str::to_owned),
        Err(error) => return Err(error.to_string()),
    };
    let account_namespace =
        me.as_ref().and_then(|me| Some(me.strip_prefix("system:serviceaccount:")?.split_once(':')?.0));
    let (stated, default) =
        (&options.election.leader_election_namespace, cluster.client().default_namespace().to_owned());
    let namespace =
        options.namespace.clone().or(account_namespace.map(str::to_owned)).or(stated.clone()).unwrap_or(default);
    let lease_namespace = stated.clone().unwrap_or_else(|| namespace.clone());
    let home = Home { namespace, lease_namespace, shards: vec![options.election.shard] };

    let (mut kinds, mut lacks) = (Kinds::of(config), Vec::new());
    kinds.discover(cluster).await;
    for Informed { resource, at, purpose, optional } in informed(config) {
        if let Some(error) = kinds.failure(resource) {
            let optional = optional && error.code() == Some(404);
            let what =
                if error.code() == Some(404) { String::new() } else { format!("cannot look up {}: ", resource.kind) };
            lacks.push(Lack { at: Some(at.clone()), message: format!("{purpose}: {what}{error}"), optional });
        }
    }
    let (needs, mut seen) = (needs(config, origin, &kinds, options, &home), BTreeSet::new());
    let me = crate::text::message(me.as_deref().unwrap_or("the user"));
    let distinct: Vec<&Need> = needs.iter().filter(|need| seen.insert(&need.rule)).collect();
    let answers = stream::iter(distinct).map(|need| asker.lack(need, &me)).buffered(PARALLEL).try_collect::<Vec<_>>();
    lacks.extend(answers.await.map_err(|error| error.to_string())?.into_iter().flatten());
    Ok((lacks, kinds))
}

struct Asker<'a> {
    cluster: &'a Cluster,
    user: Option<&'a str>,
}

impl Asker<'_> {
    async fn lack(&self, Need { rule, purpose, at }: &Need, me: &str) -> Result<Option<Lack>, RequestError> {
        // A host needs one name at most for each of its rules.
        let (name, mut refused) = (rule.names.first(), Vec::new());
        for verb in rule.verbs {
            let attributes = json!({"namespace": rule.namespace, "group": rule.group, "resource": rule.resource, "name": name, "verb": verb});
            let spec = json!({"spec": {"resourceAttributes": attributes}});
            if self.ask("authorization", "SelfSubjectAccessReview", spec).await?["allowed"] != true {
                refused.push(*verb);
            }
        }
        let resource = [&*rule.resource, &rule.group].join(".");
        let named = name.map(|name| format!(" named {name:?}")).unwrap_or_default();
        let within =
            rule.namespace.as_ref().map_or("across the cluster".into(), |name| format!("in the namespace {name:?}"));
        let (verbs, resource) = (refused.join(" or "), resource.trim_end_matches('.'));
        let message = format!("{purpose}: {me} may not {verbs} {resource}{named} {within}");
        Ok((!refused.is_empty()).then(|| Lack { at: at.clone(), message, optional: false }))
    }

    /// The `status` of a review.
    async fn ask(&self, group: &str, kind: &str, mut review: Value) -> Result<Value, RequestError> {
        (review["apiVersion"], review["kind"]) = (json!(format!("{group}.k8s.io/v1")), json!(kind));
        let url = format!("/apis/{group}.k8s.io/v1/{}s", kind.to_ascii_lowercase());
        let headers = Vec::from_iter(self.user.map(|user| ("impersonate-user", user)));
        let answer = self.cluster.exchange(Method::POST, &url, Some(&review), &headers, MAX_ANSWER).await?;
        let answer: Value = serde_json::from_str(&answer).map_err(|_| RequestError::Malformed)?;
        Ok(answer["status"].clone())
    }
}
