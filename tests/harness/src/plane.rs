//! Runs etcd and kube-apiserver on loopback. Until the controller manager is started too, nothing collects garbage,
//! and a namespace that is deleted stays in `Terminating`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rcgen::KeyPair;

use crate::process::output;
use crate::{Binaries, ClientAuthority, Identity, Kubeconfig, Process, Scratch};

/// Far more than a start takes, because tests may share a few cores with a build.
const START_TIMEOUT: Duration = Duration::from_secs(180);
const UNPRIVILEGED_USERS: usize = 16;

/// Someone whom the API server knows.
#[derive(Clone, Debug)]
pub struct User {
    /// The name that RBAC bindings use.
    pub name: String,
    /// The bearer token.
    pub token: String,
}

impl User {
    fn new(name: String) -> Self {
        Self { name, token: format!("{:016x}{:016x}", random(), random()) }
    }
}

/// A copy of etcd's data.
pub struct Snapshot(Scratch);

/// A running etcd and kube-apiserver. Their addresses and credentials last across restarts.
pub struct ControlPlane {
    // Fields are dropped in order: the processes end before their folder is removed.
    controller_manager: Option<Process>,
    api_server: Option<Process>,
    etcd: Option<Process>,
    folder: Scratch,
    binaries: Binaries,
    api_port: u16,
    etcd_port: u16,
    peer_port: u16,
    clients: ClientAuthority,
    admin: User,
    users: Vec<User>,
    claimed_users: AtomicUsize,
}

impl ControlPlane {
    /// Starts an empty control plane and waits until it is ready.
    pub fn start(binaries: Binaries) -> Result<Self> {
        let mut plane = Self {
            controller_manager: None,
            api_server: None,
            etcd: None,
            folder: Scratch::new()?,
            binaries,
            api_port: free_port()?,
            etcd_port: free_port()?,
            peer_port: free_port()?,
            clients: ClientAuthority::generate()?,
            admin: User::new("admin".to_owned()),
            users: (0..UNPRIVILEGED_USERS).map(|n| User::new(format!("user-{n}"))).collect(),
            claimed_users: AtomicUsize::new(0),
        };
        plane.write_credentials()?;
        plane.start_etcd()?;
        plane.start_api_server()?;
        Ok(plane)
    }

    /// The API server's URL.
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.api_port)
    }

    /// The file with the certificate of the API server's authority.
    pub fn authority(&self) -> PathBuf {
        self.file("ca.crt")
    }

    /// Signs the client certificates that the API server accepts.
    pub fn clients(&self) -> &ClientAuthority {
        &self.clients
    }

    /// The user who may do everything.
    pub fn admin(&self) -> &User {
        &self.admin
    }

    /// A user with no roles, whom no other caller gets.
    pub fn claim_user(&self) -> Result<User> {
        let user = self.users.get(self.claimed_users.fetch_add(1, Ordering::Relaxed));
        user.cloned().with_context(|| format!("all {UNPRIVILEGED_USERS} unprivileged users are taken"))
    }

    /// The admin's kubeconfig file.
    pub fn kubeconfig(&self) -> PathBuf {
        self.file("kubeconfig")
    }

    /// Runs kubectl as the admin and returns what it prints.
    pub fn kubectl(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        let mut kubectl = Command::new(&self.binaries.kubectl);
        kubectl.arg("--kubeconfig").arg(self.kubeconfig()).arg("--cache-dir").arg(self.file("kubectl-cache"));
        output(kubectl.arg("--request-timeout=60s").args(arguments))
    }

    /// Installs the CRDs of a file or folder, and waits until they are served.
    pub fn install_crds(&self, path: &Path) -> Result<()> {
        let files = format!("--filename={}", path.display());
        self.kubectl(["create", "--validate=false", &files])?;
        // `kubectl wait` fails on a CRD that has no conditions yet, so this asks for itself.
        let established = r#"--output=jsonpath={.status.conditions[?(@.type=="Established")].status}"#;
        let deadline = Instant::now() + START_TIMEOUT;
        for name in self.kubectl(["get", "--output=name", &files])?.lines() {
            while !self.kubectl(["get", name, established]).is_ok_and(|status| status == "True") {
                if Instant::now() > deadline {
                    bail!("{name} was not established within {START_TIMEOUT:?}");
                }
                thread::sleep(Duration::from_millis(100));
            }
        }
        Ok(())
    }

    /// Kills the API server.
    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// Starts the API server, in place of one that runs, and waits until it is ready.
    pub fn start_api_server(&mut self) -> Result<()> {
        self.stop_api_server();
        let mut command = Command::new(&self.binaries.api_server);
        command.args([
            &format!("--etcd-servers=http://127.0.0.1:{}", self.etcd_port),
            &format!("--secure-port={}", self.api_port),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=.",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=https://127.0.0.1",
            "--client-ca-file=clients.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged=true",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--disable-admission-plugins=ServiceAccount",
        ]);
        let ready = || listens(self.api_port) && self.kubectl(["get", "--raw=/readyz"]).is_ok();
        self.api_server = Some(self.launch("kube-apiserver", &mut command, ready)?);
        Ok(())
    }

    /// Starts kube-controller-manager with its garbage collector and its namespace controller alone. It listens nowhere.
    ///
    /// It looks for new kinds only every 30 s, so define those whose owner references matter first.
    pub fn start_garbage_collector(&mut self) -> Result<()> {
        let program = self.binaries.api_server.with_file_name("kube-controller-manager");
        let mut command = Command::new(&program);
        command.arg("--kubeconfig").arg(self.kubeconfig());
        command.args(["--controllers=garbagecollector,namespace", "--leader-elect=false", "--secure-port=0"]);
        command.args(["--kube-api-qps=500", "--kube-api-burst=1000"]);
        let process = self.launch("kube-controller-manager", &mut command, || true);
        self.controller_manager = Some(process.with_context(|| format!("cannot run {}", program.display()))?);
        Ok(())
    }

    /// Kills etcd.
    pub fn stop_etcd(&mut self) {
        self.etcd = None;
    }

    /// Starts etcd, in place of one that runs, and waits until it listens.
    pub fn start_etcd(&mut self) -> Result<()> {
        self.stop_etcd();
        let [clients, peers] = [self.etcd_port, self.peer_port].map(|port| format!("http://127.0.0.1:{port}"));
        let mut command = Command::new(&self.binaries.etcd);
        command.args([
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            &format!("--listen-client-urls={clients}"),
            &format!("--advertise-client-urls={clients}"),
            &format!("--listen-peer-urls={peers}"),
            &format!("--initial-advertise-peer-urls={peers}"),
            &format!("--initial-cluster=default={peers}"),
        ]);
        // etcd 3.4 refuses to start on Arm without this.
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        self.etcd = Some(self.launch("etcd", &mut command, || listens(self.etcd_port))?);
        Ok(())
    }

    /// Copies etcd's data. etcd is down meanwhile, and the API server is ready again when this returns.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        let copy = Scratch::new()?;
        self.while_stopped(|data| copy_folder(data, &copy.path().join("etcd")))?;
        Ok(Snapshot(copy))
    }

    /// Puts an older copy of etcd's data back, so that resource versions go backwards, and restarts both servers.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.while_stopped(|data| {
            fs::remove_dir_all(data)?;
            copy_folder(&snapshot.0.path().join("etcd"), data)
        })
    }

    fn while_stopped(&mut self, work_on_data: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        self.stop_api_server();
        self.stop_etcd();
        work_on_data(&self.file("etcd"))?;
        self.start_etcd()?;
        self.start_api_server()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write_credentials(&self) -> Result<()> {
        let (identity, accounts) = (Identity::generate()?, KeyPair::generate()?);
        let row = |user: &User, group| format!("{},{},{},{group}\n", user.token, user.name, user.name);
        let users: String = self.users.iter().map(|user| row(user, "unprivileged")).collect();
        let files = [
            ("ca.crt", identity.authority),
            ("clients.crt", self.clients.pem()),
            ("server.crt", identity.certificate),
            ("server.key", identity.key),
            ("accounts.key", accounts.serialize_pem()),
            ("accounts.pub", accounts.public_key_pem()),
            ("tokens.csv", row(&self.admin, "system:masters") + &users),
            ("kubeconfig", Kubeconfig::new(self.url(), self.authority()).token(&self.admin.token).text()),
        ];
        files.into_iter().try_for_each(|(name, content)| self.folder.write(name, content).map(drop))
    }

    fn launch(&self, name: &str, command: &mut Command, ready: impl Fn() -> bool) -> Result<Process> {
        let log_path = self.file(&format!("{name}.log"));
        let log = File::create(&log_path)?;
        let mut process = Process::spawn(command.current_dir(self.folder.path()).stdout(log.try_clone()?).stderr(log))?;
        let deadline = Instant::now() + START_TIMEOUT;
        while !ready() {
            if let Some(status) = process.exit_status()? {
                bail!("{name} ended ({status}). Its log ends:\n{}", tail(&log_path));
            }
            if Instant::now() > deadline {
                bail!("{name} was not ready within {START_TIMEOUT:?}. Its log ends:\n{}", tail(&log_path));
            }
            thread::sleep(Duration::from_millis(200));
        }
        Ok(process)
    }
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// A port below the range that the kernel hands out, so that no connection takes it while its server restarts.
pub fn free_port() -> Result<u16> {
    (0..100)
        .map(|_| 10_000 + (random() % 22_000) as u16)
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .context("no port is free on 127.0.0.1")
}

fn listens(port: u16) -> bool {
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
}

fn tail(log: &Path) -> String {
    let text = fs::read_to_string(log).unwrap_or_default();
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(15)..].join("\n")
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    output(Command::new("cp").arg("-Rp").arg(from).arg(to)).map(drop)
}
