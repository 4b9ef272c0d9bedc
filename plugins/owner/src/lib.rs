use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::{ApiVersion, Kind};

const OWNERS: &str = "/metadata/ownerReferences";

/// Requests the owners of one group and kind, of the old and the new object.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[describe(looks_at(OWNERS), requests_owners(&self.api_version, &self.kind, self.scope == Scope::Cluster))]
struct Owner {
    /// The owners' apiVersion; only its group counts.
    api_version: ApiVersion,
    /// The owners' kind.
    kind: Kind,
    /// `true` takes only the owner that is the controller.
    #[serde(default)]
    controller_only: bool,
    /// The owners' scope: Namespaced, the default, or Cluster.
    #[serde(default)]
    scope: Scope,
}

#[derive(Default, Deserialize, Describe, PartialEq)]
enum Scope {
    #[default]
    Namespaced,
    Cluster,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OwnerReference {
    api_version: Option<String>,
    kind: Option<String>,
    name: Option<String>,
    controller: Option<bool>,
}

impl Mapper for Owner {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let mut requests = Vec::new();
        for object in event.objects() {
            let mut owners: Vec<OwnerReference> = object.field(OWNERS)?.unwrap_or_default();
            if self.controller_only {
                // An object has one controller. Where it claims more, Kubernetes takes the first.
                owners.retain(|owner| owner.controller == Some(true));
                owners.truncate(1);
            }
            owners.retain(|owner| self.is_wanted(owner));
            requests.extend(object.siblings(owners.into_iter().map(|owner| owner.name.unwrap_or_default())));
        }
        if self.scope == Scope::Cluster {
            requests.iter_mut().for_each(|request| request.namespace = None);
        }
        Ok(requests)
    }
}

impl Owner {
    fn is_wanted(&self, owner: &OwnerReference) -> bool {
        owner.kind.as_deref() == Some(&*self.kind)
            && group(owner.api_version.as_deref().unwrap_or_default()) == group(&self.api_version)
    }
}

fn group(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

kube_rewire_sdk::export!(mapper: Owner);

#[cfg(test)]
mod tests;
