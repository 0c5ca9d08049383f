//! The real `toolsift serve`, as a child process.

use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::Mutex;

use super::client::{Answer, Api};
use super::granite::MODEL;
use super::replay::{Kind, Replay};

pub const TOOLSIFT: &str = env!("CARGO_BIN_EXE_toolsift");

/// The key that every gateway is given for its upstream.
pub const UPSTREAM_KEY: &str = "upstream-secret";

/// A test that waits this long has failed. It says nothing about speed.
pub const PATIENCE: Duration = Duration::from_secs(300);

pub struct Gateway {
    pub url: String,
    pub http: Client,
    /// What it has logged. While this is locked, its stderr is not read.
    pub log: Arc<Mutex<String>>,
    log_reader: JoinHandle<()>,
    child: Running,
}

/// A child process that is killed when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A loopback address that nothing listens on. Its port is below those that the system hands out, so
/// it stays free while a test's server is down.
pub fn free_address() -> SocketAddr {
    let random = || RandomState::new().hash_one(()) % 12_000;
    let address = || SocketAddr::from(([127, 0, 0, 1], 20_000 + random() as u16));
    let mut addresses = std::iter::repeat_with(address);
    addresses
        .find(|address| TcpListener::bind(address).is_ok())
        .unwrap()
}

async fn wait_until<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(result) = attempt().await {
            return result;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// A replay upstream, and a gateway in front of it that was given the model and `flags`.
pub async fn start(kind: Kind, flags: &[&str]) -> (Replay, Gateway) {
    let replay = Replay::start(kind).await;
    let gateway = Gateway::start(&replay.url, &[&["--model", MODEL], flags].concat()).await;
    (replay, gateway.unwrap())
}

impl Gateway {
    /// Starts it on a free port. The error is what it said before it gave up.
    pub async fn start(upstream: &str, flags: &[&str]) -> Result<Self, String> {
        let mut gateway = Self::spawn(upstream, flags, 0);
        let rest = gateway.wait_for_log("listening on ").await?;
        gateway.url = rest.split("/v1").next().unwrap().into();
        Ok(gateway)
    }

    /// Starts it, and waits for nothing.
    pub fn spawn(upstream: &str, flags: &[&str], port: u16) -> Self {
        let mut command = Command::new(TOOLSIFT);
        command
            .args(["serve", "--port", &port.to_string(), "--upstream", upstream])
            .args(flags);
        command
            .env("TOOLSIFT_UPSTREAM_API_KEY", UPSTREAM_KEY)
            .env_remove("TOOLSIFT_API_KEY");
        let mut child = Running(command.stderr(Stdio::piped()).spawn().unwrap());
        let lines = BufReader::new(child.0.stderr.take().unwrap()).lines();
        let log = Arc::new(Mutex::new(String::new()));
        let shared_log = log.clone();
        let read =
            move || lines.for_each(|line| *shared_log.blocking_lock() += &(line.unwrap() + "\n"));
        Self {
            url: format!("http://127.0.0.1:{port}"),
            http: Client::builder().no_proxy().build().unwrap(),
            log,
            log_reader: thread::spawn(read),
            child,
        }
    }

    /// What follows `text` in the log. The error is the whole log, if it ends without that.
    pub async fn wait_for_log(&self, text: &str) -> Result<String, String> {
        wait_until(async || {
            let has_ended = self.log_reader.is_finished();
            let log = self.log.lock().await;
            let found = log.split_once(text).map(|(_, rest)| Ok(rest.into()));
            found.or_else(|| has_ended.then(|| Err(log.clone())))
        })
        .await
    }

    /// Waits until `/ready` gives this status.
    pub async fn wait_for_readiness(&self, status: &str) {
        wait_until(async || {
            let response = self.get("/ready").send().await.unwrap();
            let code = response.status();
            let body: Value = response.json().await.unwrap();
            assert_eq!(code, if body["status"] == "ok" { 200 } else { 503 });
            (body["status"] == status).then_some(())
        })
        .await;
    }

    pub fn address(&self) -> SocketAddr {
        self.url.trim_start_matches("http://").parse().unwrap()
    }

    /// A bare connection, which can hold little that it has not read.
    pub async fn connect(&self) -> TcpStream {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(4096).unwrap();
        socket.connect(self.address()).await.unwrap()
    }

    /// Posts `body`, and reads nothing.
    pub async fn post_unread(&self, api: Api, body: &Value) -> TcpStream {
        let (path, body) = (api.path(), body.to_string());
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}",
            body.len()
        );
        let mut socket = self.connect().await;
        socket
            .write_all(format!("{head}\r\n\r\n{body}").as_bytes())
            .await
            .unwrap();
        socket
    }

    pub fn pid(&self) -> u32 {
        self.child.0.id()
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.url))
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.url))
    }

    pub async fn get_json(&self, path: &str) -> Value {
        self.get(path).send().await.unwrap().json().await.unwrap()
    }

    /// Posts `body`, and reads the whole answer.
    pub async fn ask(&self, api: Api, body: &Value) -> Answer {
        Answer::read(api, self.post(api.path()).json(body).send().await.unwrap()).await
    }

    /// The value of a series in `/metrics`.
    pub async fn metric(&self, series: &str) -> f64 {
        let text = self
            .get("/metrics")
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap();
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value
            .unwrap_or_else(|| panic!("no {series} in {text}"))
            .parse()
            .unwrap()
    }

    pub fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.pid());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Waits for it to exit, and gives its log.
    pub async fn finish(mut self) -> (ExitStatus, String) {
        drop(self.http);
        wait_until(async || self.log_reader.is_finished().then_some(())).await;
        (self.child.0.wait().unwrap(), self.log.lock().await.clone())
    }
}
