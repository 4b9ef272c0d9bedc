//! The real cosign, run so that it contacts nothing but a registry on loopback.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rewire_harness::{Scratch, Tool};

use crate::Finished;

/// A major version of cosign.
#[derive(Clone, Copy, Debug)]
pub enum Cosign {
    /// Signs with the tag `sha256-HASH.sig`.
    V2,
    /// Signs with a bundle among the referrers.
    V3,
}

/// A key pair.
pub struct Signer {
    folder: Scratch,
}

impl Signer {
    /// A pair of cosign's own making.
    pub fn generate() -> Self {
        let signer = Self { folder: Scratch::new().unwrap() };
        signer.run(Cosign::V3, &["generate-key-pair"]);
        signer
    }

    /// The pair of a private key in PEM.
    pub fn import(private_key: &str) -> Self {
        let signer = Self { folder: Scratch::new().unwrap() };
        signer.folder.write("given.pem", private_key).unwrap();
        signer.run(Cosign::V3, &["import-key-pair", "--key=given.pem", "--output-key-prefix=cosign"]);
        signer
    }

    /// The file of the public key.
    pub fn public_file(&self) -> PathBuf {
        self.folder.path().join("cosign.pub")
    }

    /// The public key, in PEM.
    pub fn public_key(&self) -> String {
        fs::read_to_string(self.public_file()).unwrap()
    }

    /// The file of the private key.
    pub fn private_file(&self) -> PathBuf {
        self.folder.path().join("cosign.key")
    }

    /// Signs a manifest of `team/plugin` in the registry at `host`.
    #[track_caller]
    pub fn sign(&self, cosign: Cosign, host: &str, manifest: &str) {
        self.publish(cosign, &["sign"], host, manifest);
    }

    /// Attaches an attestation of this type, as a bundle.
    #[track_caller]
    pub fn attest(&self, predicate_type: &str, host: &str, manifest: &str) {
        self.folder.write("predicate.json", r#"{"safe": false}"#).unwrap();
        self.publish(Cosign::V3, &["attest", "--predicate=predicate.json", "--type", predicate_type], host, manifest);
    }

    #[track_caller]
    fn publish(&self, cosign: Cosign, command: &[&str], host: &str, manifest: &str) {
        let target = format!("{host}/team/plugin@{manifest}");
        let flags = ["--yes", "--key=cosign.key", "--tlog-upload=false", "--use-signing-config=false", &target];
        self.run(cosign, &[command, &flags].concat());
    }

    #[track_caller]
    fn run(&self, cosign: Cosign, arguments: &[&str]) {
        let tool = match cosign {
            Cosign::V2 => Tool::COSIGN_2,
            Cosign::V3 => Tool::COSIGN_3,
        };
        let mut command = Command::new(tool.cached().unwrap());
        command.env_clear().env("HOME", self.folder.path()).env("COSIGN_PASSWORD", "");
        let finished = Finished::run(command.args(arguments).current_dir(self.folder.path()));
        assert_eq!(finished.code, Some(0), "{finished:#?}");
    }
}
