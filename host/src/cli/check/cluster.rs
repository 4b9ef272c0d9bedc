//! `check --cluster`: the kinds that a cluster does not serve, and the verbs that it does not allow.

use crate::cli::flags::RbacFlags;
use crate::config::check::Warning;
use crate::config::{Config, Place, Problem};
use crate::error::HostError;
use crate::k8s::rbac::{Kinds, Missing};
use crate::k8s::{Cluster, rbac};
use crate::sources::Loader;

/// The flags of `check --cluster`.
#[derive(clap::Args)]
#[command(next_help_heading = "Permissions")]
pub struct ClusterCheck {
    /// Also ask the cluster whether it serves each kind, takes each field selector, and allows each verb that the host needs
    #[arg(long)]
    cluster: bool,
    /// Ask as this user, such as system:serviceaccount:NAMESPACE:NAME
    #[arg(long = "as", value_name = "USER", requires = "cluster")]
    user: Option<String>,
    #[command(flatten)]
    access: RbacFlags,
}

pub struct Verdict {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Warning>,
    pub kinds: Kinds,
}

impl ClusterCheck {
    pub fn is_asked(&self) -> bool {
        self.cluster
    }

    pub async fn run(&self, config: &Config, loader: &Loader) -> Result<Verdict, HostError> {
        let origin = loader.origin()?;
        let cluster = Cluster::connect(loader.cluster.clone()).await.map_err(HostError::input)?;
        let review = rbac::review(&cluster, self.user.as_deref(), config, &origin, &self.access.options()).await;
        let (missing, kinds) = review.map_err(|why| HostError::failure(format!("cannot check the cluster: {why}")))?;
        let mut verdict = Verdict { errors: Vec::new(), warnings: Vec::new(), kinds };
        for Missing { at, message, optional } in missing {
            let at = at.unwrap_or_else(|| Place::whole_file(&origin));
            if optional {
                let remedy = "none, if that is meant: the kind is optional, and is looked for every 10 s".into();
                verdict.warnings.push(Warning { at, code: "optional-kind-missing", message, remedy });
            } else {
                verdict.errors.push(Problem::new(at, message));
            }
        }
        Ok(verdict)
    }
}
