//! Requests the owners of one group and kind, of the old and the new object.

use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::{ApiVersion, Kind};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Owner {
    api_version: ApiVersion,
    kind: Kind,
    #[serde(default)]
    controller_only: bool,
    #[serde(default)]
    scope: Scope,
}

#[derive(Default, Deserialize, PartialEq)]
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
            let mut owners: Vec<OwnerReference> = object.field("/metadata/ownerReferences")?.unwrap_or_default();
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
