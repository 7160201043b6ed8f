//! Recording hosts, and a wire between them and their centre that a test can tap or cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use super::{Sandbox, Server, Value, text};

impl Sandbox {
    /// Invites a host, and returns its code; options may follow the name.
    #[track_caller]
    pub fn host_code(&self, name: &str) -> String {
        text(&self.row(&format!("host add {name} --identity key"))["code"])
    }

    /// A new home that has joined this vault, through the server at `url`.
    #[track_caller]
    pub fn host(&self, name: &str, url: &str) -> Self {
        let mut host = Self::bare();
        host.trust(self);
        host.ok(&format!("join {url} --code {}", self.host_code(name)));
        host
    }

    /// Trusts the certificate of another home's [`Server::secure`], if it has one.
    pub fn trust(&mut self, centre: &Self) {
        if centre.path("centre.pem").exists() {
            self.write("ca.pem", centre.read("centre.pem"));
            self.set("AUDIT_VAULT_CA_FILE", "ca.pem");
        }
    }

    /// What the vault says of its tasks, less which host they came from.
    pub fn contents_from_anywhere(&self) -> Vec<Value> {
        let mut tasks = self.contents();
        tasks.iter_mut().for_each(|task| drop(task.as_object_mut().unwrap().remove("host")));
        tasks
    }

    /// How many sealed values the database holds.
    pub fn sealed_rows(&self) -> u64 {
        self.sql().query_row("SELECT count(*) FROM sealed", [], |row| row.get(0)).unwrap()
    }
}

impl<'a> Server<'a> {
    /// On a free loopback port, with the certificate in `centre.pem`, which is made if need be.
    pub fn secure(sandbox: &'a Sandbox) -> Self {
        if !sandbox.path("centre.pem").exists() {
            let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
            sandbox.write("centre.pem", made.cert.pem());
            sandbox.write("centre.key", made.signing_key.serialize_pem());
        }
        Self::start_with(sandbox, "--listen 127.0.0.1:0 --tls-cert centre.pem --tls-key centre.key")
    }
}

/// A loopback port that stays ours while the server behind it comes and goes.
pub struct Wire {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Says where each connection goes.
    upstream: Option<Box<dyn FnMut() -> String + Send>>,
    /// What each connection sent.
    sent: Vec<Vec<u8>>,
    /// Says of each connection how many bytes get through, out and back.
    budget: Option<Box<dyn FnMut() -> [usize; 2] + Send>>,
}

impl Wire {
    /// Leads to the server at `url`.
    pub fn to(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (scheme, _) = url.split_once("://").unwrap();
        let wire = Self {
            url: format!("{scheme}://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        wire.lead_to(Some(url));
        let state = Arc::clone(&wire.state);
        thread::spawn(move || listener.incoming().flatten().for_each(|near| carry(near, &state)));
        wire
    }

    /// Leads somewhere else from now on, or nowhere.
    pub fn lead_to(&self, url: Option<&str>) {
        match url.map(str::to_owned) {
            Some(url) => self.route(move || url.clone()),
            None => self.state.lock().unwrap().upstream = None,
        }
    }

    /// Leads each later connection to the server that `choose` names.
    pub fn route(&self, choose: impl FnMut() -> String + Send + 'static) {
        self.state.lock().unwrap().upstream = Some(Box::new(choose));
    }

    /// Cuts each later connection after as many bytes, out or back, as `budget` says.
    pub fn cut(&self, budget: impl FnMut() -> [usize; 2] + Send + 'static) {
        self.state.lock().unwrap().budget = Some(Box::new(budget));
    }

    /// What each connection has sent.
    pub fn sent(&self) -> Vec<Vec<u8>> {
        self.state.lock().unwrap().sent.clone()
    }
}

fn carry(near: TcpStream, shared: &Arc<Mutex<State>>) {
    let mut state = shared.lock().unwrap();
    let url = state.upstream.as_mut().map(|choose| choose());
    let Some(far) = url.and_then(|url| TcpStream::connect(url.split_once("://")?.1).ok()) else {
        return;
    };
    let [out, back] = state.budget.as_mut().map_or([usize::MAX; 2], |budget| budget());
    let (nth, shared) = (state.sent.len(), Arc::clone(shared));
    state.sent.push(Vec::new());
    let (from, to) = (near.try_clone().unwrap(), far.try_clone().unwrap());
    thread::spawn(move || {
        copy(&from, &to, out, |bytes| shared.lock().unwrap().sent[nth].extend(bytes))
    });
    thread::spawn(move || copy(&far, &near, back, |_| ()));
}

fn copy(from: &TcpStream, mut to: &TcpStream, budget: usize, tap: impl Fn(&[u8])) {
    let (mut rest, mut buffer) = (from.take(budget as u64), vec![0; 64 << 10]);
    while let Ok(length @ 1..) = rest.read(&mut buffer) {
        tap(&buffer[..length]);
        if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
