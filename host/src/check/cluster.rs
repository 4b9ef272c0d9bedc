//! `check --cluster`: the kinds that a cluster does not serve, and the verbs that it does not allow.

use super::Warning;
use crate::access::{self, AccessOptions, Kinds, Lack};
use crate::cluster::Cluster;
use crate::config::{Config, Origin, Place, Problem};
use crate::error::HostError;
use crate::load::ConfigOptions;

/// The flags of `check --cluster`.
#[derive(clap::Args)]
#[command(next_help_heading = "Permissions")]
pub struct ClusterCheck {
    /// Also ask the cluster whether it serves each kind, and allows each verb that the host needs
    #[arg(long)]
    cluster: bool,
    /// Ask as this user, such as system:serviceaccount:NAMESPACE:NAME
    #[arg(long = "as", value_name = "USER", requires = "cluster")]
    user: Option<String>,
    #[command(flatten)]
    access: AccessOptions,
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

    pub async fn run(&self, config: &Config, options: &ConfigOptions) -> Result<Verdict, HostError> {
        let origin = Origin::parse(options.config.clone()).map_err(HostError::input)?;
        let cluster = Cluster::connect(options.cluster.clone()).await.map_err(HostError::input)?;
        let review = access::review(&cluster, self.user.as_deref(), config, &origin, &self.access).await;
        let (lacks, kinds) = review.map_err(|why| HostError::failure(format!("cannot check the cluster: {why}")))?;
        let mut verdict = Verdict { errors: Vec::new(), warnings: Vec::new(), kinds };
        for Lack { at, message, optional } in lacks {
            let at = at.unwrap_or_else(|| Place { file: origin.to_string().into(), ..Place::default() });
            if optional {
                let remedy = "none, if that is meant: the kind is optional, and is looked for every 10 s".into();
                verdict.warnings.push(Warning { at, code: "optional-kind-missing", message, remedy });
            } else {
                verdict.errors.push(Problem { at, message });
            }
        }
        Ok(verdict)
    }
}
