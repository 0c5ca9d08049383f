//! The real `toolsift serve`, as a child process.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};

use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use super::client::{Answer, Api};
use super::granite::MODEL;
use super::replay::{Kind, Replay};

pub const TOOLSIFT: &str = env!("CARGO_BIN_EXE_toolsift");

/// The key that every gateway is given for its upstream.
pub const UPSTREAM_KEY: &str = "upstream-secret";

pub struct Gateway {
    pub url: String,
    pub http: Client,
    child: Running,
    log: BufReader<ChildStderr>,
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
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
        let mut command = Command::new(TOOLSIFT);
        command
            .args(["serve", "--port", "0", "--upstream", upstream])
            .args(flags);
        command
            .env("TOOLSIFT_UPSTREAM_API_KEY", UPSTREAM_KEY)
            .env_remove("TOOLSIFT_API_KEY");
        let mut child = Running(command.stderr(Stdio::piped()).spawn().unwrap());
        let mut log = BufReader::new(child.0.stderr.take().unwrap());
        let wait_until_listening = move || {
            let mut said = String::new();
            while log.read_line(&mut said).unwrap() > 0 {
                if let Some((_, url)) = said.split_once("listening on ") {
                    let url = url.trim().trim_end_matches("/v1").to_owned();
                    let http = Client::builder().no_proxy().build().unwrap();
                    return Ok(Self {
                        url,
                        http,
                        child,
                        log,
                    });
                }
            }
            Err(said)
        };
        tokio::task::spawn_blocking(wait_until_listening)
            .await
            .unwrap()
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

    /// Waits for it to exit, and gives what it logged after it began to listen.
    pub async fn finish(mut self) -> (ExitStatus, String) {
        drop(self.http);
        let wait = move || {
            let mut log = String::new();
            self.log.read_to_string(&mut log).unwrap();
            (self.child.0.wait().unwrap(), log)
        };
        tokio::task::spawn_blocking(wait).await.unwrap()
    }
}
