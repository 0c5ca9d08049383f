//! Keeps 200 streams going while all that can go wrong around a gateway does. `SOAK_SECONDS` sets
//! how long.

#[path = "../../guests/mod.rs"]
mod guests;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::time::sleep;

use self::guests::rogue;
use crate::support::client::{Answer, Api};
use crate::support::process::{Gateway, free_address};
use crate::support::replay::{Checkpoint, Ending, Kind, Replay, Script};
use crate::{TOKEN_INTERVAL, Workload, megabytes, tools};

const STREAMS: usize = 200;
/// The upstream is killed and swapped at the end of each round.
const ROUNDS: u32 = 10;
const HEALTH_LIMIT: Duration = Duration::from_millis(50);

/// The test plugin takes 300 ms for this character.
const SLOW_TEXT: &str = "…";

/// The seeds of the scripts that follow the workloads.
const PLUGIN_SEED: usize = STREAMS;
const SLOW_SEED: usize = STREAMS + 1;
const ENDLESS_SEED: usize = STREAMS + 2;

struct Soak<'a> {
    gateway: &'a Gateway,
    workloads: Vec<Workload>,
    end: Instant,
    /// Whether the upstream is up, and how often that has changed.
    upstream: Cell<(bool, usize)>,
    outcomes: RefCell<BTreeMap<String, usize>>,
}

pub async fn run() {
    let seconds = std::env::var("SOAK_SECONDS").map_or(600, |text| text.parse().unwrap());
    let length = Duration::from_secs(seconds);
    let folder = tempfile::tempdir().unwrap();
    let plugins = folder.path().join("plugins");
    write_plugins(&plugins, 0);
    let address = free_address();
    let (replay, workloads) = start_upstream(address, &Checkpoint::Granite).await;
    let record = folder.path().join("failures.jsonl");
    let [plugins_flag, record_flag] = [&plugins, &record].map(|path| path.to_str().unwrap());
    let flags = [
        "--plugins",
        plugins_flag,
        "--record-failures",
        record_flag,
        "--client-timeout",
        "5",
    ];
    let gateway = Gateway::start(&replay.url, &flags).await.unwrap();

    let soak = Soak {
        gateway: &gateway,
        workloads,
        end: Instant::now() + length,
        upstream: Cell::new((true, 0)),
        outcomes: RefCell::default(),
    };
    let (gateway_address, end) = (gateway.address(), soak.end);
    let health = thread::spawn(move || time_health(gateway_address, end));
    tokio::join!(
        join_all((0..STREAMS).map(|index| soak.ask_in_a_loop(index))),
        join_all([SLOW_SEED, SLOW_SEED, PLUGIN_SEED].map(|seed| soak.ask_plugin_in_a_loop(seed))),
        soak.send_large_schemas(),
        soak.stall_as_clients(),
        soak.replace_plugins(&plugins),
        soak.swap_upstreams(replay, address, length / ROUNDS),
    );

    let times = health.join().unwrap();
    let [median, p99, worst] =
        [0.5, 0.99, 1.0].map(|rank| times[((times.len() - 1) as f64 * rank) as usize]);
    println!(
        "\n/health, {} times: median {median:.1?}, 99% {p99:.1?}, worst {worst:.1?}",
        times.len()
    );
    let outcomes = soak.outcomes.into_inner();
    println!("{outcomes:#?}");
    assert!(!outcomes.keys().any(|outcome| outcome.starts_with("wrong")));
    assert!(worst < HEALTH_LIMIT);
}

async fn start_upstream(address: SocketAddr, checkpoint: &Checkpoint) -> (Replay, Vec<Workload>) {
    let replay = Replay::start_at(address, Kind::Vllm, checkpoint).await;
    let paced = Script {
        pace: Some(TOKEN_INTERVAL),
        ..Script::default()
    };
    let workloads =
        (0..STREAMS).map(|index| Workload::new(&replay, index, 40 + index % 60, paced.clone()));
    let workloads = workloads.collect();
    replay.add_text("Hello", Ending::Stop);
    replay.add_text(SLOW_TEXT, Ending::Stop);
    replay.add_text(&" word".repeat(5000), Ending::Stall);
    (replay, workloads)
}

fn write_plugins(folder: &Path, version: usize) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("slow.wasm"), rogue("slow", "tame")).unwrap();
    fs::write(
        folder.join("mine.wasm"),
        rogue("mine", &format!("tame{version}")),
    )
    .unwrap();
}

/// On a thread and a connection of its own, so that only the gateway is timed. The result is sorted.
fn time_health(address: SocketAddr, end: Instant) -> Vec<Duration> {
    let mut socket = TcpStream::connect(address).unwrap();
    let (mut times, mut answer) = (Vec::new(), [0; 1024]);
    while Instant::now() < end {
        let start = Instant::now();
        socket
            .write_all(b"GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n")
            .unwrap();
        let length = socket.read(&mut answer).unwrap();
        times.push(start.elapsed());
        assert!(answer[..length].starts_with(b"HTTP/1.1 200"));
        thread::sleep(Duration::from_millis(100));
    }
    times.sort();
    times
}

impl Soak<'_> {
    fn goes_on(&self) -> bool {
        Instant::now() < self.end
    }

    /// An error is right only if it blames the upstream, and the upstream was down meanwhile.
    async fn ask(&self, kind: &str, api: Api, request: &Value, is_right: impl Fn(&Answer) -> bool) {
        let before = self.upstream.get();
        let answer = self.gateway.ask(api, request).await;
        let was_down = !before.0 || self.upstream.get() != before;
        let outcome = match answer.error["code"].as_str() {
            None if is_right(&answer) => format!("right: {kind}"),
            Some(code) if code.starts_with("upstream_") && was_down => {
                format!("in an outage: {code}")
            }
            _ => format!("wrong: {kind}: {answer:?}"),
        };
        *self.outcomes.borrow_mut().entry(outcome).or_default() += 1;
        if !answer.error.is_null() {
            sleep(Duration::from_millis(500)).await;
        }
    }

    async fn ask_in_a_loop(&self, index: usize) {
        let (api, workload) = (Api::ALL[index % 3], &self.workloads[index]);
        let request = api.request(workload.seed, &tools(1), true);
        sleep(Duration::from_millis(10) * index as u32).await;
        while self.goes_on() {
            self.ask("stream", api, &request, |answer| workload.is(answer))
                .await;
        }
    }

    async fn ask_plugin_in_a_loop(&self, seed: usize) {
        let (parser, text) = match seed {
            SLOW_SEED => ("slow", SLOW_TEXT),
            _ => ("mine", "Hello"),
        };
        let mut request = Api::Chat.request(seed, &[], true);
        request["parser"] = parser.into();
        let is_right = |answer: &Answer| answer.reply.content.ends_with(&format!(":{text};"));
        while self.goes_on() {
            self.ask(parser, Api::Chat, &request, is_right).await;
            sleep(Duration::from_millis(100)).await;
        }
    }

    async fn send_large_schemas(&self) {
        let property = |index| (format!("p{index}"), json!({"type": "integer"}));
        let parameters = json!({"properties": (0..3000).map(property).collect::<Value>()});
        let function = json!({"name": "large", "strict": true, "parameters": parameters});
        let request = Api::Chat.request(
            PLUGIN_SEED,
            &[json!({"type": "function", "function": function})],
            true,
        );
        while self.goes_on() {
            let is_right = |answer: &Answer| answer.reply.content == "Hello";
            self.ask("large schema", Api::Chat, &request, is_right)
                .await;
            sleep(Duration::from_secs(2)).await;
        }
    }

    /// These clients never close their sockets, so only the gateway can free its own.
    async fn stall_as_clients(&self) {
        let (endless, mut sockets) = (Api::Chat.request(ENDLESS_SEED, &[], true), Vec::new());
        while self.goes_on() {
            let mut half_sent = self.gateway.connect().await;
            half_sent.write_all(b"POST /v1/chat").await.unwrap();
            let unread = self.gateway.post_unread(Api::Chat, &endless).await;
            sockets.extend([self.gateway.connect().await, half_sent, unread]);
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn replace_plugins(&self, folder: &Path) {
        for count in (1..).take_while(|_| self.goes_on()) {
            sleep(Duration::from_secs(3)).await;
            // Renaming is the way to replace a folder without a moment in which it is half there.
            let (next, old) = (folder.with_extension("next"), folder.with_extension("old"));
            write_plugins(&next, count % 4);
            fs::rename(folder, &old).unwrap();
            fs::rename(&next, folder).unwrap();
            fs::remove_dir_all(old).unwrap();
        }
    }

    async fn swap_upstreams(&self, mut replay: Replay, address: SocketAddr, round: Duration) {
        const OUTAGE: Duration = Duration::from_secs(1);
        let checkpoints = [Checkpoint::Granite, Checkpoint::other().await];
        let set_up = |is_up| self.upstream.set((is_up, self.upstream.get().1 + 1));
        println!("\n| round | resident MB | descriptors | threads |\n| --- | --- | --- | --- |");
        for number in 1..=ROUNDS {
            let round_end = self.end - round * (ROUNDS - number);
            tokio::time::sleep_until((round_end - OUTAGE).into()).await;
            let count = |what| {
                fs::read_dir(format!("/proc/{}/{what}", self.gateway.pid()))
                    .unwrap()
                    .count()
            };
            let resident = megabytes(self.gateway.pid(), "VmRSS:");
            println!(
                "| {number} | {resident:.0} | {} | {} |",
                count("fd"),
                count("task")
            );
            assert_eq!(replay.seen().foreign_prompts, 0);
            set_up(false);
            drop(replay);
            sleep(OUTAGE).await;
            (replay, _) = start_upstream(address, &checkpoints[number as usize % 2]).await;
            if number < ROUNDS {
                set_up(true);
            }
        }
    }
}
