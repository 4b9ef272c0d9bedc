//! Runs a credential plugin. kube would run it three times for each client, with no time limit, and again in the
//! path of whichever request finds the token old.

use std::io::{self, IsTerminal};
use std::process::Stdio;
use std::time::Duration;

use kube::config::{ExecConfig, ExecInteractiveMode};
use kube_rewire_core::text;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::error::PluginError;
use super::stated::{Credential, bearer};
use crate::k8s::tls::Identity;

const MAX_OUTPUT: usize = 1 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// On a terminal, a person may have to sign in first.
const ATTENDED_TIME_LIMIT: Duration = Duration::from_secs(600);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Answer {
    api_version: Option<String>,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

/// Dropping the future ends the plugin.
pub async fn run(exec: &ExecConfig) -> Result<Credential, PluginError> {
    let is_interactive = io::stdin().is_terminal() && exec.interactive_mode != Some(ExecInteractiveMode::Never);
    if !is_interactive && exec.interactive_mode == Some(ExecInteractiveMode::Always) {
        return Err(PluginError::NoTerminal);
    }
    let mut spec = json!({"interactive": is_interactive});
    if let Some(cluster) = &exec.cluster {
        spec["cluster"] = json!(cluster);
    }
    let info = json!({"kind": "ExecCredential", "apiVersion": exec.api_version, "spec": spec});
    let mut command = Command::new(exec.command.as_deref().unwrap_or_default());
    command.args(exec.args.iter().flatten());
    for variable in exec.env.iter().flatten() {
        command.envs(variable.get("name").map(|name| (name, variable.get("value").map_or("", String::as_str))));
    }
    command.env("KUBERNETES_EXEC_INFO", info.to_string()).stdout(Stdio::piped()).kill_on_drop(true);
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() });
    // A group of its own lets the plugin's children be ended with it, but would cut it off from the terminal.
    let is_attended = io::stdin().is_terminal() || io::stderr().is_terminal();
    if !is_attended {
        command.process_group(0);
    }
    let mut child = command.spawn().map_err(|cause| {
        let hint = exec.install_hint.as_deref().map(|hint| format!("; {}", text::message(hint)));
        PluginError::Start { cause, hint: hint.unwrap_or_default() }
    })?;
    let mut group = KillOnDrop(child.id().filter(|_| !is_attended).and_then(|id| Pid::from_raw(id.try_into().ok()?)));

    let finish = async {
        let mut output = Vec::new();
        if let Some(stdout) = child.stdout.take() {
            stdout.take(MAX_OUTPUT as u64 + 1).read_to_end(&mut output).await?;
        }
        if output.len() > MAX_OUTPUT {
            return Err(PluginError::TooLarge(MAX_OUTPUT));
        }
        let status = child.wait().await?;
        // The number is free for another process now.
        group.0 = None;
        if status.success() { Ok(output) } else { Err(PluginError::Failed(status)) }
    };
    let time_limit = if is_attended { ATTENDED_TIME_LIMIT } else { TIME_LIMIT };
    let output = tokio::time::timeout(time_limit, finish).await.unwrap_or(Err(PluginError::Timeout(time_limit)))?;
    parse(&output, exec)
}

struct KillOnDrop(Option<Pid>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}

fn parse(output: &[u8], exec: &ExecConfig) -> Result<Credential, PluginError> {
    let answer = serde_json::from_slice(output).ok().or_else(|| serde_saphyr::from_slice(output).ok());
    let Some(Answer { api_version, status: Some(status) }) = answer else {
        return Err(PluginError::Answer("no ExecCredential with a `status`"));
    };
    let set = |member: Option<String>| member.filter(|text| !text.is_empty());
    if set(api_version).zip(exec.api_version.as_ref()).is_some_and(|(printed, named)| printed != *named) {
        return Err(PluginError::Answer("another `apiVersion` than the kubeconfig names"));
    }
    let token = set(status.token);
    let identity = match (set(status.client_certificate_data), set(status.client_key_data)) {
        (Some(certificate), Some(key)) => Some(Identity { certificate: certificate.into(), key: key.into() }),
        (None, None) if token.is_some() => None,
        _ => return Err(PluginError::Answer("neither a token nor a certificate with its key")),
    };
    let token = token.map(|token| bearer(&token).ok_or(PluginError::Answer("a token of several lines")));
    let expires = set(status.expiration_timestamp).map(|time| time.parse()).transpose();
    let expires = expires.map_err(|_| PluginError::Answer("an `expirationTimestamp` that is not RFC 3339"))?;
    Ok(Credential { authorization: token.transpose()?, identity, expires })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plugin(command: &str, argument: &str) -> ExecConfig {
        serde_json::from_value(json!({"command": command, "args": [argument], "interactiveMode": "Never"})).unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn a_plugin_that_hangs_is_given_up() {
        assert!(matches!(run(&plugin("sleep", "1000")).await, Err(PluginError::Timeout(_))));
    }

    #[tokio::test]
    async fn a_plugin_that_prints_without_end_is_given_up() {
        assert!(matches!(run(&plugin("yes", "more")).await, Err(PluginError::TooLarge(_))));
    }
}
