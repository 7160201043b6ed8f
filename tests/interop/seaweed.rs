//! A real S3 server on loopback, and `curl` as a client of it that shares no code with ours.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::stock;
use crate::support::*;

pub const KEY_ID: &str = "TESTKEYID7Q2";
pub const SECRET: &str = "test-secret/Xk2+not-a-real-one";

/// SeaweedFS, with a bucket `audit` that keeps old versions. Killed when it is dropped.
pub struct Seaweed {
    home: Sandbox,
    process: Option<Child>,
    /// Leads to its S3 port, whenever it is up.
    pub wire: Wire,
    /// The same with TLS.
    pub secure: Wire,
    /// In the order of [`PORTS`].
    ports: Vec<u16>,
}

const PORTS: [&str; 9] = [
    "s3.port",
    "s3.port.https",
    "s3.port.grpc",
    "master.port",
    "master.port.grpc",
    "volume.port",
    "volume.port.grpc",
    "filer.port",
    "filer.port.grpc",
];

impl Seaweed {
    pub fn start() -> Self {
        let home = Sandbox::bare();
        let key = json!({ "accessKey": KEY_ID, "secretKey": SECRET });
        let user = json!({ "name": "vault", "credentials": [key], "actions": ["Admin"] });
        home.write("s3.json", json!({ "identities": [user] }).to_string());
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        home.write("s3.pem", made.cert.pem());
        home.write("s3.key", made.signing_key.serialize_pem());

        // Below the ports that the system hands out, so that they stay free while it is down.
        let free =
            (0..).flat_map(|_| TcpListener::bind(("127.0.0.1", fastrand::u16(10_000..32_000))));
        let held: Vec<_> = free.take(PORTS.len()).collect();
        let ports: Vec<_> = held.into_iter().map(|it| it.local_addr().unwrap().port()).collect();
        let [wire, secure] = urls(&ports).map(|url| Wire::to(&url));
        let mut store = Self { home, process: None, wire, secure, ports };
        store.revive();
        store.s3("PUT", "audit", &[]);
        let versioning =
            "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
        store.s3("PUT", "audit?versioning=", &["--data-binary", versioning]);
        store
    }

    /// Starts it on its old data, unless it is running, and waits until it takes a write.
    pub fn revive(&mut self) {
        if self.process.is_some() {
            return;
        }
        let options = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
            -master.peers=none -master.volumeSizeLimitMB=256 -volume.max=100 -volume.minFreeSpace=0
            -filer.localSocket=filer.sock -s3 -s3.config=s3.json -s3.localSocket=s3.sock
            -s3.port.iceberg=0 -s3.cert.file=s3.pem -s3.key.file=s3.key";
        let ports = PORTS.iter().zip(&self.ports).map(|(name, port)| format!("-{name}={port}"));
        let mut command = stock(&self.home, "weed");
        command.args(options.split_whitespace()).args(ports).stdout(Stdio::null());
        self.process =
            Some(command.stderr(File::create(self.home.path("log")).unwrap()).spawn().unwrap());

        let log = || String::from_utf8_lossy(&self.home.read("log")).into_owned();
        let is_up = |_| {
            sleep(Duration::from_millis(200));
            log().contains("Start Seaweed S3 API Server") && {
                self.curl("PUT", "ready", &[]);
                self.curl("PUT", "ready/yet", &["--data-binary", "yes"]).code == Some(0)
            }
        };
        assert!((0..600).any(is_up), "SeaweedFS did not start:\n{}", log());
        self.connect(true);
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.connect(false);
        if let Some(mut process) = self.process.take() {
            let _ = (process.kill(), process.wait());
        }
    }

    /// Lets new connections through, or not.
    pub fn connect(&self, is_open: bool) {
        for (wire, url) in [&self.wire, &self.secure].into_iter().zip(urls(&self.ports)) {
            wire.lead_to(is_open.then_some(&url));
        }
    }

    /// How many requests have come over the wire.
    pub fn requests(&self) -> usize {
        memchr::memmem::find_iter(&self.wire.sent().concat(), " HTTP/1.1\r\n").count()
    }

    /// Gives a home the credentials, in a file as Windows saves it.
    pub fn admit(&self, sandbox: &mut Sandbox) {
        sandbox.write("s3.pem", self.home.read("s3.pem"));
        let settings = format!(
            "\u{feff}# S3\r\nAUDIT_VAULT_S3_ACCESS_KEY_ID={KEY_ID}\r\nAUDIT_VAULT_S3_CA_FILE=s3.pem\r\n\
             export AUDIT_VAULT_S3_SECRET_ACCESS_KEY='{SECRET}'\r\n"
        );
        sandbox.write("s3.env", settings);
        sandbox.set("AUDIT_VAULT_S3_FILE", "s3.env");
    }

    /// Moves a vault to `s3://audit/vaults`. Returns its objects' folder, as `BUCKET/PREFIX/`.
    #[track_caller]
    pub fn adopt(&self, sandbox: &mut Sandbox, options: &str) -> String {
        self.admit(sandbox);
        let moved = sandbox.row(&format!("{} {options}", self.move_in()));
        text(&moved["storage"]["objects_in"]).replace("s3://", "")
    }

    pub fn move_in(&self) -> String {
        format!("storage move s3://audit/vaults --identity key --endpoint {}", self.wire.url)
    }

    /// Makes a request that must succeed.
    #[track_caller]
    pub fn s3(&self, method: &str, path: &str, options: &[&str]) -> Vec<u8> {
        self.curl(method, path, options).exits(0).stdout
    }

    /// The name within the folder of each version and delete marker there, up to 1,000.
    pub fn versions(&self, folder: &str) -> Vec<String> {
        let (bucket, prefix) = folder.split_once('/').unwrap();
        let query = format!("{bucket}?prefix={}&versions=", prefix.replace('/', "%2F"));
        let list = String::from_utf8(self.s3("GET", &query, &[])).unwrap();
        let keys = list.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0);
        let mut names: Vec<_> = keys.map(|key| key[prefix.len()..].to_owned()).collect();
        names.sort();
        names
    }

    pub fn curl(&self, method: &str, path: &str, options: &[&str]) -> Run {
        let [url, _] = urls(&self.ports);
        let mut curl = stock(&self.home, "curl");
        curl.args(["-sSf", "--aws-sigv4", "aws:amz:us-east-1:s3", "-X", method]);
        curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-H", "Content-Type: text/xml"]);
        Run::of(curl.args(options).args([
            "-u",
            &format!("{KEY_ID}:{SECRET}"),
            &format!("{url}/{path}"),
        ]))
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        self.kill();
        // It puts these in /tmp, whatever it is told.
        for (name, port) in PORTS.iter().zip(&self.ports) {
            if let Some(service) = name.strip_suffix(".port.grpc") {
                let _ = fs::remove_file(format!("/tmp/seaweedfs-{service}-grpc-{port}.sock"));
            }
        }
    }
}

fn urls(ports: &[u16]) -> [String; 2] {
    [format!("http://127.0.0.1:{}", ports[0]), format!("https://127.0.0.1:{}", ports[1])]
}
