//! Embeds the host, and keeps a copy named `NAME-copy` of each ConfigMap that has the label `example.com/mirror`.
//!
//! The copy is owned by its source, so an edit or a delete of the copy wakes the source, and is undone.
//!
//! ```sh
//! cargo run --example mirror -- -c host/examples/mirror.yaml
//! ```

use std::process::ExitCode;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ObjectMeta, Patch, PatchParams};
use kube::{Resource, ResourceExt};
use kube_rewire::{Action, Context, Error, Host, Request};

async fn mirror(request: Request, context: Context) -> Result<Action, Error> {
    // Kubernetes collects the copy of a source that is gone.
    let Some(source) = context.object::<ConfigMap>(&request.key)? else { return Ok(Action::Done) };
    let metadata = ObjectMeta {
        name: Some(format!("{}-copy", source.name_any())),
        labels: Some([("example.com/copy".into(), "true".into())].into()),
        owner_references: Some(source.controller_owner_ref(&()).into_iter().collect()),
        ..ObjectMeta::default()
    };
    let copy = ConfigMap { metadata, data: source.data, ..ConfigMap::default() };
    let maps: Api<ConfigMap> = Api::namespaced(context.client(), request.key.namespace().unwrap_or_default());
    maps.patch(&copy.name_any(), &PatchParams::apply("mirror").force(), &Patch::Apply(&copy)).await?;
    Ok(Action::Done)
}

#[tokio::main]
async fn main() -> ExitCode {
    match Host::from_command_line().reconciler("mirror", mirror).run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(error.exit_code())
        }
    }
}
