//! `--tokenizer HUB_ID`, against a hub on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::{fs, thread};

use tempfile::TempDir;

use crate::{Ran, TOKENIZER, run, toolsift};

const PINNED: &str = "0123456789012345678901234567890123456789";

struct Hub {
    endpoint: String,
    home: TempDir,
    /// The head of each request, in lower case.
    requests: Receiver<String>,
}

impl Hub {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            for (count, mut connection) in listener.incoming().flatten().enumerate() {
                let lines = BufReader::new(&connection).lines().map_while(Result::ok);
                let head = lines
                    .take_while(|line| !line.is_empty())
                    .collect::<Vec<_>>()
                    .join("\n")
                    .to_lowercase();
                let response = respond(&head, count);
                sender.send(head).unwrap();
                connection.write_all(response.as_bytes()).unwrap();
            }
        });
        Self {
            endpoint,
            home: tempfile::tempdir().unwrap(),
            requests,
        }
    }

    fn parse(&self, model: &str, variables: &[(&str, &str)]) -> Ran {
        let mut command = toolsift(&["parse", "--tokenizer", model]);
        for name in [
            "HF_HUB_CACHE",
            "HF_HUB_OFFLINE",
            "HF_TOKEN",
            "HF_TOKEN_PATH",
        ] {
            command.env_remove(name);
        }
        command
            .env("HF_ENDPOINT", &self.endpoint)
            .env("HF_HOME", self.home.path())
            .env("NO_PROXY", "127.0.0.1");
        run(command.envs(variables.iter().copied()), "3")
    }
}

/// `org/busy` fails twice before it answers, and `org/moving` has another commit after its first download.
fn respond(head: &str, earlier_requests: usize) -> String {
    let start = head
        .split_once("range: bytes=")
        .map(|(_, range)| range.split('-').next().unwrap().parse().unwrap());
    let status = match start {
        _ if head.contains("/org/gated/") => "401 Unauthorized",
        _ if head.contains("/org/busy/") && earlier_requests < 2 => "503 Service Unavailable",
        _ if head.contains("/org/other/") || !head.contains("/tokenizer.json") => "404 Not Found",
        Some(_) => "206 Partial Content",
        None => "200 OK",
    };
    let body = &TOKENIZER[start.unwrap_or(0)..];
    let commit = match head {
        _ if head.contains(PINNED) => PINNED,
        _ if head.contains("/org/moving/") && earlier_requests >= 5 => "decade",
        _ => "c0ffee",
    };
    let headers = format!(
        "x-repo-commit: {commit}\r\netag: \"b10b\"\r\ncontent-length: {}\r\nconnection: close",
        body.len()
    );
    format!(
        "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{}",
        if head.starts_with("get") { body } else { "" }
    )
}

#[test]
fn a_file_is_downloaded_once_into_the_standard_cache_with_the_token() {
    let hub = Hub::start();
    hub.parse("org/model", &[("HF_HUB_OFFLINE", "1")])
        .assert_error(&["HF_HUB_OFFLINE"]);
    // The tokenizer takes two requests, and each file of settings that the model lacks takes one.
    // Later, one request shows that the cache is current.
    for expected in [5, 1] {
        assert_eq!(
            hub.parse("org/model", &[("HF_TOKEN", "key")]).lines()[0]["content"],
            "Hm"
        );
        let requests: Vec<_> = hub.requests.try_iter().collect();
        assert!(
            requests.len() == expected && requests.iter().all(|head| head.contains("bearer key")),
            "{requests:?}"
        );
    }
    let cached = hub
        .home
        .path()
        .join("hub/models--org--model/snapshots/c0ffee/tokenizer.json");
    assert_eq!(fs::read_to_string(cached).unwrap(), TOKENIZER);
}

#[test]
fn an_interrupted_download_goes_on() {
    let hub = Hub::start();
    let blobs = hub.home.path().join("hub/models--org--model/blobs");
    fs::create_dir_all(&blobs).unwrap();
    fs::write(blobs.join("b10b.partial"), &TOKENIZER[..21]).unwrap();
    assert_eq!(hub.parse("org/model", &[]).lines()[0]["content"], "Hm");
    assert!(
        hub.requests
            .try_iter()
            .filter(|head| head.contains("/tokenizer.json"))
            .last()
            .unwrap()
            .contains("bytes=20-")
    );
}

#[test]
fn refusals_say_what_to_do() {
    let hub = Hub::start();
    hub.parse("org/gated", &[])
        .assert_error(&["org/gated", "HF_TOKEN"]);
    hub.parse("org/other", &[])
        .assert_error(&["tokenizer.json was not found in org/other"]);
    hub.parse("./no/folder", &[])
        .assert_error(&["neither a folder nor a hub id"]);
}

#[test]
fn a_branch_is_refreshed_and_a_commit_is_not() {
    let hub = Hub::start();
    let folder = hub.home.path().join("hub/models--org--moving");
    for commit in ["c0ffee", "decade"] {
        assert_eq!(hub.parse("org/moving", &[]).lines()[0]["content"], "Hm");
        assert_eq!(
            fs::read_to_string(folder.join("refs/main")).unwrap(),
            commit
        );
    }

    let pinned = format!("org/model@{PINNED}");
    hub.parse(&pinned, &[]);
    hub.requests.try_iter().for_each(drop);
    assert_eq!(hub.parse(&pinned, &[]).lines()[0]["content"], "Hm");
    assert_eq!(hub.requests.try_iter().count(), 0);
    assert!(!hub.home.path().join("hub/models--org--model/refs").exists());
}

#[test]
fn the_cache_serves_while_the_hub_is_out_of_reach() {
    let hub = Hub::start();
    hub.parse("org/model", &[]);
    fs::remove_dir_all(hub.home.path().join("hub/models--org--model/.no_exist")).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let broken = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(drop));
    let ran = hub.parse("org/model", &[("HF_ENDPOINT", &broken)]);
    assert_eq!(ran.lines()[0]["content"], "Hm");
}

#[test]
fn a_failed_download_is_tried_again() {
    assert_eq!(
        Hub::start().parse("org/busy", &[]).lines()[0]["content"],
        "Hm"
    );
}
