//! Kubeconfigs and proxy settings, each run through kubectl and through rewire. The two must agree on whether it
//! works, on who the server thinks the caller is, and on whether the proxy was used.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rewire_harness::{Binaries, ClientCertificate, Identity, Scratch};
use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::{Cluster, Finished, Gateway, Tunnel, merged, rewire};
use serde_json::{Value, json};

/// A ServiceAccount with no roles. Its token is a JWT, so it also stands for an OIDC token.
pub struct Account {
    pub name: String,
    pub token: String,
}

impl Account {
    pub fn create(namespace: &str, name: &str) -> Self {
        let plane = &Cluster::shared().plane;
        plane.kubectl(["create", "serviceaccount", name, "--namespace", namespace]).unwrap();
        let token = plane.kubectl(["create", "token", name, "--duration=10h", "--namespace", namespace]).unwrap();
        Self { name: format!("system:serviceaccount:{namespace}:{name}"), token: token.trim().into() }
    }
}

static ALICE: LazyLock<Account> = LazyLock::new(|| Account::create("default", "alice"));
static BOB: LazyLock<Account> = LazyLock::new(|| Account::create("default", "bob"));

/// Stands wherever a secret has to be wrong.
const SECRET: &str = "hunter2hunter2";

/// A kubeconfig for the shared cluster. `cluster` adds to the server and its authority.
pub fn kubeconfig(cluster: Value, user: Value) -> Value {
    let plane = &Cluster::shared().plane;
    let cluster = merged(json!({"server": plane.url(), "certificate-authority": plane.authority()}), cluster);
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "main", "cluster": cluster}],
        "users": [{"name": "main", "user": user}],
        "contexts": [{"name": "main", "context": {"cluster": "main", "user": "main"}}],
        "current-context": "main",
    })
}

/// A user who signs in with the script `./plugin`.
pub fn plugin_user(keys: Value) -> Value {
    let exec =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "interactiveMode": "Never"});
    json!({"exec": merged(exec, keys)})
}

/// A line of shell that prints an ExecCredential.
pub fn print_credential(status: Value) -> String {
    let answer = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    format!("printf %s '{answer}'")
}

pub fn write_plugin(folder: &Scratch, script: &str) {
    let path = folder.write("plugin", format!("#!/bin/sh\ncd \"${{0%/*}}\"\n{script}\n")).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o700)).unwrap();
}

/// A user's home, with the kubeconfig `config` in it.
struct Case<'a> {
    name: String,
    home: Scratch,
    variables: Vec<(&'static str, String)>,
    flags: Vec<String>,
    /// A proxy, and what each connection to it must begin with. With `None` it must not be used.
    proxy: Option<(&'a Tunnel, Option<&'a str>)>,
}

impl<'a> Case<'a> {
    fn text(name: &str, config: impl AsRef<[u8]>) -> Self {
        let home = Scratch::new().unwrap();
        let case = Self { name: name.into(), home, variables: Vec::new(), flags: Vec::new(), proxy: None };
        case.file("config", config).kubeconfigs(&["config"])
    }

    fn user(name: &str, user: Value) -> Self {
        Self::text(name, kubeconfig(json!({}), user).to_string())
    }

    /// Signs in as Alice.
    fn cluster(name: &str, cluster: Value) -> Self {
        Self::text(name, kubeconfig(cluster, json!({"token": ALICE.token})).to_string())
    }

    fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.home.write(name, content).unwrap();
        self
    }

    fn plugin(self, script: &str) -> Self {
        write_plugin(&self.home, script);
        self
    }

    fn kubeconfigs(self, names: &[&str]) -> Self {
        let paths = std::env::join_paths(names.iter().map(|name| self.home.path().join(name))).unwrap();
        self.env("KUBECONFIG", paths.to_str().unwrap())
    }

    fn env(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.into());
        self
    }

    fn through(self, proxy: &'a Tunnel, greeting: &'a str) -> Self {
        Self { proxy: Some((proxy, Some(greeting))), ..self }
    }

    fn past(self, proxy: &'a Tunnel) -> Self {
        Self { proxy: Some((proxy, None)), ..self }
    }

    /// Gives what the command left, and whether it used the proxy as it should.
    fn run(&self, command: &mut Command) -> (Finished, bool) {
        let finished =
            Finished::run(command.env("HOME", self.home.path()).envs(self.variables.clone()).args(&self.flags));
        let is_right = self.proxy.is_none_or(|(proxy, greeting)| match (proxy.take(), greeting) {
            (seen, Some(greeting)) => !seen.is_empty() && seen.iter().all(|head| head.contains(greeting)),
            (seen, None) => seen.is_empty(),
        });
        (finished, is_right)
    }

    fn kubectl(&self) -> (Finished, bool) {
        let mut kubectl = Command::new(Binaries::get().unwrap().kubectl());
        kubectl.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        // With no cluster, kubectl goes to this server in place of localhost:8080.
        kubectl.env("KUBERNETES_MASTER", Cluster::shared().plane.url());
        self.run(kubectl.args(["auth", "whoami", "--output=jsonpath={.status.userInfo.username}"]))
    }

    /// No caller here may list ConfigMaps, so `check` names whom the server took it for.
    fn rewire(&self) -> (Finished, bool) {
        let config = json!({"version": 1, "controllers": [{"name": "test", "for": CONFIG_MAP.header()}]});
        let config = self.home.write("rewire.yaml", config.to_string()).unwrap();
        self.run(rewire().args(["check", "--cluster", "-c"]).arg(config))
    }
}

/// Collects the disagreements, so that one run shows them all.
#[derive(Default)]
struct Table(Vec<String>);

impl Table {
    fn signs_in(&mut self, user: &str, case: Case) {
        self.judge(&case, "rewire", case.rewire(), |run| run.stderr.contains(&format!(": {user} may not list")));
        self.judge(&case, "kubectl", case.kubectl(), |run| run.code == Some(0) && run.stdout == user);
    }

    /// Neither signs in, and rewire's message has all of `words`.
    fn fails(&mut self, words: &[&str], case: Case) {
        self.judge(&case, "kubectl", case.kubectl(), |run| run.code == Some(1));
        self.judge(&case, "rewire", case.rewire(), |run| {
            let is_named = words.iter().all(|word| run.stderr.contains(word));
            matches!(run.code, Some(1 | 2)) && is_named && !run.stderr.contains("may not list")
        });
    }

    fn judge(&mut self, case: &Case, program: &str, outcome: (Finished, bool), is_right: impl Fn(&Finished) -> bool) {
        let (run, proxy_is_right) = outcome;
        let said = format!("{}{}", run.stdout, run.stderr);
        let leaks = program == "rewire" && [SECRET, &ALICE.token[..40]].iter().any(|secret| said.contains(secret));
        if leaks || !proxy_is_right || !is_right(&run) {
            let name = &case.name;
            self.0
                .push(format!("{name}: {program} (leaks: {leaks}, proxy as expected: {proxy_is_right}): {said:.400}"));
        }
    }

    #[track_caller]
    fn assert_agreed(self) {
        assert!(self.0.is_empty(), "{} disagree:\n{}", self.0.len(), self.0.join("\n"));
    }
}

#[test]
fn kubectl_and_rewire_agree_on_how_files_are_read_and_merged() {
    let mut table = Table::default();
    let alice = kubeconfig(json!({}), json!({"token": ALICE.token}));
    let bob = kubeconfig(json!({}), json!({"token": BOB.token})).to_string();
    let with = |keys| merged(alice.clone(), keys).to_string();
    let case = |name| Case::text(name, alice.to_string());
    let yaml = serde_saphyr::to_string(&alice).unwrap();

    table.signs_in(&ALICE.name, case("a missing file in the list").kubeconfigs(&["absent", "config"]));
    table.signs_in(&ALICE.name, case("the first file wins").file("next", &bob).kubeconfigs(&["config", "next"]));
    let blank =
        case("an empty current-context").file("blank", "current-context: \"\"\nusers: null\n").file("empty", "");
    table.signs_in(&ALICE.name, blank.kubeconfigs(&["empty", "blank", "config"]));
    let default = case("the default file").env("KUBECONFIG", "");
    fs::create_dir(default.home.path().join(".kube")).unwrap();
    fs::rename(default.home.path().join("config"), default.home.path().join(".kube/config")).unwrap();
    table.signs_in(&ALICE.name, default);
    let chosen = Case::text("--context", with(json!({"current-context": "gone"})));
    table.signs_in(&ALICE.name, chosen.flag("--context=main"));
    let contexts = json!([{"name": "unfinished", "context": {"namespace": "a"}}, alice["contexts"][0]]);
    table.signs_in(&ALICE.name, Case::text("another context has no cluster", with(json!({"contexts": contexts}))));
    let retired = json!({"name": "retired", "user": {"auth-provider": {"name": "gcp", "config": null}}});
    let users = with(json!({"users": [retired, {"name": "blank"}, alice["users"][0]], "preferences": {}}));
    table.signs_in(&ALICE.name, Case::text("other users are unusable", users));
    let apart = case("entries in several files").file("users", json!({"users": alice["users"]}).to_string());
    table.signs_in(&ALICE.name, apart.file("config", with(json!({"users": []}))).kubeconfigs(&["config", "users"]));
    table.signs_in(&ALICE.name, Case::text("a key twice", format!("current-context: gone\n{yaml}")));
    let utf16 = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    table.signs_in(&ALICE.name, Case::text("UTF-16", Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes))));

    table.fails(&["context", "\"gone\""], case("an unknown context").flag("--context=gone"));
    let twice = with(json!({"users": [alice["users"][0], alice["users"][0]]}));
    table.fails(&["two users", "\"main\""], Case::text("a name twice", twice));
    let broken = format!("users:\n- name: main\n  user:\n    token: {SECRET}\n   broken: [\n");
    table.fails(&["config:5:"], Case::text("a syntax error near a token", broken));
    table.fails(
        &["config", "users[0].user"],
        Case::text("a token for a user", format!("users:\n- name: main\n  user: {SECRET}\n")),
    );
    table.fails(&["current-context"], Case::text("no context", with(json!({"current-context": ""}))));
    table.fails(&["cluster", "\"main\""], Case::text("no cluster", with(json!({"clusters": []}))));
    table.fails(&["no kubeconfig at", "absent"], case("no file").kubeconfigs(&["absent"]));
    table.assert_agreed();
}

#[test]
fn kubectl_and_rewire_agree_on_tokens_and_client_certificates() {
    let mut table = Table::default();
    let plane = &Cluster::shared().plane;
    let in_file = |name, user| Case::user(name, user).file("token", format!("{}\n", ALICE.token));
    table.signs_in(&ALICE.name, in_file("a tokenFile with a newline", json!({"tokenFile": "token"})));
    table.signs_in(&ALICE.name, in_file("a tokenFile and a token", json!({"tokenFile": "token", "token": BOB.token})));
    let blanks = json!({"token": "", "tokenFile": "token", "client-certificate": "", "username": "", "password": ""});
    table.signs_in(&ALICE.name, in_file("empty strings", blanks));
    let carol =
        json!({"token": plane.admin().token, "as": "carol", "as-groups": ["g"], "as-user-extra": {"a/b": ["c"]}});
    table.signs_in("carol", Case::user("impersonation", carol));
    table.fails(&["as-groups"], Case::user("groups alone", json!({"token": ALICE.token, "as-groups": ["g"]})));
    table.fails(&["401"], Case::user("a wrong token", json!({"token": SECRET})));
    table.fails(&["`token`"], Case::user("a token of two lines", json!({"token": format!("{SECRET}\n{SECRET}")})));
    table.fails(&["tokenFile", "absent"], Case::user("no tokenFile", json!({"tokenFile": "absent"})));
    table.fails(&["tokenFile", "path"], Case::user("a token for its path", json!({"tokenFile": ALICE.token})));
    let both = json!({"token": ALICE.token, "username": "me", "password": SECRET});
    table.fails(&["username"], Case::user("a token and a password", both));

    let in_files = |name, ClientCertificate { certificate, key }| {
        Case::user(name, json!({"client-certificate": "crt", "client-key": "key"}))
            .file("crt", certificate)
            .file("key", key)
    };
    let dave = || plane.clients().issue("dave").unwrap();
    table.signs_in("dave", in_files("a certificate", dave()));
    table.signs_in("erin", in_files("X.509 version 1", plane.clients().issue_version_1("erin").unwrap()));
    let ClientCertificate { certificate, key } = dave();
    let key = format!("-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n{key}");
    let encoded = BASE64_STANDARD.encode(&certificate);
    let wrapped = format!("{}\n{}\n", &encoded[..64], &encoded[64..]);
    let inline = json!({"client-certificate-data": wrapped, "client-key-data": BASE64_STANDARD.encode(&key)});
    table.signs_in("dave", Case::user("base64 on several lines", inline.clone()));
    table.signs_in("dave", Case::user("a certificate and a token", merged(inline, json!({"token": BOB.token}))));
    let bundle = format!("{certificate}{key}");
    let bundled = ClientCertificate { certificate: bundle.clone(), key: bundle };
    table.signs_in("dave", in_files("one file for both", bundled));
    table.fails(&["does not belong"], in_files("another key", ClientCertificate { key, ..dave() }));
    table.fails(&["client key"], in_files("no key in the file", ClientCertificate { key: SECRET.into(), ..dave() }));
    table.fails(&["client-key"], Case::user("no key", json!({"client-certificate-data": encoded})));
    table.assert_agreed();
}

#[test]
fn kubectl_and_rewire_agree_on_credential_plugins_and_oidc() {
    let mut table = Table::default();
    let alice = print_credential(json!({"token": ALICE.token}));
    let case = |name, keys| Case::user(name, plugin_user(keys));
    let keys = json!({"args": ["a b"], "env": [{"name": "C", "value": "d"}], "provideClusterInfo": true});
    let script = format!("case \"$1$C$KUBERNETES_EXEC_INFO\" in 'a bd'*'\"server\":\"https:'*) {alice};; esac");
    table.signs_in(&ALICE.name, case("a plugin's input", keys).plugin(&script));
    let script = format!("case $KUBERNETES_EXEC_INFO in *'\"interactive\":false'*) {alice};; esac");
    table.signs_in(&ALICE.name, case("no terminal", json!({"interactiveMode": "IfAvailable"})).plugin(&script));
    let ClientCertificate { certificate, key } = Cluster::shared().plane.clients().issue("dave").unwrap();
    let script = print_credential(json!({"clientCertificateData": certificate, "clientKeyData": key}));
    table.signs_in("dave", case("a plugin's certificate", json!({})).plugin(&script));
    let both = merged(plugin_user(json!({})), json!({"token": BOB.token}));
    table.signs_in(&BOB.name, Case::user("a plugin and a token", both).plugin(&alice));
    table.fails(&["plugin", "ask Erin"], case("no plugin", json!({"installHint": "ask Erin", "args": [SECRET]})));
    table.fails(&["plugin", "status: 3"], case("a plugin fails", json!({})).plugin(&format!("{alice}; exit 3")));
    table.fails(&["ExecCredential"], case("a bare token", json!({})).plugin(&format!("echo {SECRET}")));
    table.fails(&["terminal"], case("a terminal is needed", json!({"interactiveMode": "Always"})).plugin(&alice));

    let issuer = Gateway::with(Identity::generate().unwrap(), &BOB.token);
    let oidc = |name, id_token: &str, refresh_token: &str| {
        let config = json!({
            "idp-issuer-url": issuer.url() + "/issuer",
            "idp-certificate-authority": issuer.authority_file(),
            "client-id": "test",
            "id-token": id_token,
            "refresh-token": refresh_token,
        });
        Case::user(name, json!({"auth-provider": {"name": "oidc", "config": config}}))
    };
    let expired = format!("e30.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1000}"#));
    table.signs_in(&ALICE.name, oidc("a valid ID token", &ALICE.token, SECRET));
    // rewire runs first. If it did not write the new tokens back, kubectl's refresh token would be spent.
    table.signs_in(&BOB.name, oidc("an expired ID token", &expired, "refresh-token-0"));
    table.fails(&["OIDC", "400"], oidc("a spent refresh token", &expired, SECRET));
    table.fails(&["refresh-token"], oidc("no refresh token", &expired, ""));
    table.fails(&["azure", "exec"], Case::user("a removed provider", json!({"auth-provider": {"name": "azure"}})));
    table.assert_agreed();
}

/// An authority that serves with its own certificate.
fn self_signed(name: &str, last_year: i32) -> Identity {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
    let certificate = params.self_signed(&key).unwrap().pem();
    Identity { authority: certificate.clone(), certificate, key: key.serialize_pem() }
}

#[test]
fn kubectl_and_rewire_agree_on_servers_and_their_authorities() {
    let mut table = Table::default();
    let plane = &Cluster::shared().plane;
    let data = BASE64_STANDARD.encode(fs::read(plane.authority()).unwrap());
    let inline = json!({"certificate-authority": null, "certificate-authority-data": data});
    table.signs_in(&ALICE.name, Case::cluster("an inline authority", inline));
    let system = || Case::cluster("the system's authorities", json!({"certificate-authority": ""}));
    table.signs_in(&ALICE.name, system().env("SSL_CERT_FILE", plane.authority().to_str().unwrap()));
    let insecure = json!({"certificate-authority": null, "insecure-skip-tls-verify": true});
    table.signs_in(&ALICE.name, Case::cluster("no verification", insecure));
    table.fails(&["insecure-skip"], Case::cluster("that and an authority", json!({"insecure-skip-tls-verify": true})));
    table.fails(&["both"], Case::cluster("two authorities", json!({"certificate-authority-data": data})));
    let other = |name, pem: &str| Case::cluster(name, json!({"certificate-authority": "ca"})).file("ca", pem);
    table.fails(&["certificate-authority"], other("another authority", &Identity::generate().unwrap().authority));
    table.fails(&["certificate-authority", "PEM"], other("no authority in the file", "text"));
    table.fails(&["tls-server-name"], Case::cluster("another name", json!({"tls-server-name": "other.test"})));

    let at = |gateway: &Gateway, path: &str| json!({"server": gateway.url() + path, "certificate-authority": gateway.authority_file()});
    let gateway = Gateway::with(Identity::generate().unwrap(), &BOB.token);
    table.signs_in(&ALICE.name, Case::cluster("a prefix", at(&gateway, "/prefix/")));
    table.fails(&["400"], Case::cluster("an error that repeats the token", at(&gateway, "/echo")));
    let leaf = Gateway::with(self_signed("127.0.0.1", 4096), &BOB.token);
    table.signs_in(&ALICE.name, Case::cluster("an authority as the leaf", at(&leaf, "")));
    table.fails(&["certificate"], Case::cluster("that, untrusted", json!({"server": leaf.url()})));
    let misnamed = Gateway::with(self_signed("other.test", 4096), &BOB.token);
    table.fails(&["not valid for name"], Case::cluster("that, for another name", at(&misnamed, "")));
    let expired = Gateway::with(self_signed("127.0.0.1", 2001), &BOB.token);
    table.fails(&["expired"], Case::cluster("that, expired", at(&expired, "")));

    // The gateway signs a caller with no token in as Bob.
    let plain = Gateway::plain(&BOB.token);
    table.signs_in(&BOB.name, Case::cluster("no scheme", json!({"server": plain.url().replace("http://", "")})));
    table.fails(
        &["https://"],
        Case::cluster("no scheme for TLS", json!({"server": plane.url().replace("https://", "")})),
    );
    let remote = plain.url().replace("127.0.0.1", "0.0.0.0");
    table.signs_in(&BOB.name, Case::cluster("no token in the clear", json!({"server": remote})));
    let proxy = Tunnel::to(&plain.url());
    let proxied = json!({"server": plain.url(), "proxy-url": format!("http://{}", proxy.address)});
    table.signs_in(&BOB.name, Case::cluster("nor through a proxy", proxied).through(&proxy, "127.0.0.1"));
    table.assert_agreed();
}

#[test]
fn kubectl_and_rewire_agree_on_proxies() {
    let mut table = Table::default();
    let url = Cluster::shared().plane.url();
    let port = url.rsplit(':').next().unwrap();
    let proxy = Tunnel::to(&url);
    let address = &*proxy.address;
    let http = &format!("http://{address}");
    // Go exempts `localhost` in lower case alone. So this name goes to the proxy, and is loopback if it goes past it.
    let named = json!({"server": format!("https://LOCALHOST:{port}"), "tls-server-name": "127.0.0.1"});
    let case = |name: &str| Case::cluster(name, named.clone());
    let stated = |name, url: String| Case::cluster(name, merged(named.clone(), json!({"proxy-url": url})));
    let account = "Basic bWU6aHVudGVyMmh1bnRlcjJA";

    let mut cases = vec![
        Case::cluster("a server on loopback", json!({})).env("HTTPS_PROXY", http).past(&proxy),
        case("HTTPS_PROXY").env("HTTPS_PROXY", http).through(&proxy, "CONNECT"),
        case("lower case, and no scheme").env("https_proxy", address).through(&proxy, "CONNECT"),
        case("other variables").env("HTTP_PROXY", http).env("ALL_PROXY", http).past(&proxy),
        case("an account").env("HTTPS_PROXY", &format!("http://me:{SECRET}%40@{address}")).through(&proxy, account),
        case("no_proxy").env("HTTPS_PROXY", http).env("no_proxy", "localhost").past(&proxy),
        stated("proxy-url and NO_PROXY", http.clone()).env("NO_PROXY", "*").through(&proxy, "CONNECT"),
        Case::cluster("proxy-url to loopback", json!({"proxy-url": http})).through(&proxy, "CONNECT"),
        stated("SOCKS", format!("socks5://me:{SECRET}@{address}")).through(&proxy, "SOCKS me:hunter2"),
    ];
    let listed = |list: &str| case(&format!("NO_PROXY={list}")).env("HTTPS_PROXY", http).env("NO_PROXY", list);
    cases.extend(["*", &format!("a.test, localhost:{port},")].map(|list| listed(list).past(&proxy)));
    cases.extend([",", "localhost:1,.localhost,host,10.0.0.0/8"].map(|list| listed(list).through(&proxy, "CONNECT")));
    // A connection to this address stays on the machine, and Go does not count it as loopback.
    let numeric = merged(named.clone(), json!({"server": format!("https://0.0.0.0:{port}")}));
    let listed = |list: &str| {
        Case::cluster(&format!("NO_PROXY={list}"), numeric.clone()).env("HTTPS_PROXY", http).env("NO_PROXY", list)
    };
    cases.extend(["0.0.0.0/8", "::1,0.0.0.0", &format!("0.0.0.0:{port}")].map(|list| listed(list).past(&proxy)));
    cases.push(listed("0.0.0.0:1,10.0.0.0/8,.0").through(&proxy, "CONNECT"));
    cases.into_iter().for_each(|case| table.signs_in(&ALICE.name, case));

    table.fails(&["proxy-url"], stated("an unknown scheme", format!("ftp://me:{SECRET}@{address}")));
    let gateway = Gateway::with(Identity::generate().unwrap(), &BOB.token);
    let wrong = gateway.url().replace("https://", "");
    table.fails(&["proxy", &wrong], stated("no proxy there", format!("http://me:{SECRET}@{wrong}")));
    table.assert_agreed();
}
