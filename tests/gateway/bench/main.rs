//! What the gateway costs, measured on the real binary in front of the replay upstream (Linux).
//! Arguments choose among the parts `streams`, `latency` and `memory`; the default is all.
//! The part `soak` runs only if it is named.

mod nginx;
mod soak;
#[path = "../support.rs"]
mod support;

use std::fs;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, future, stream};
use serde_json::{Value, json};

use nginx::Nginx;
use support::client::{Answer, Api};
use support::process::{self, Gateway};
use support::replay::{Ending, Kind, Replay, Script};

const STREAMS: usize = 1000;
const TOKEN_INTERVAL: Duration = Duration::from_millis(40);
const REQUESTS: usize = 100_000;

/// Real prose and real code, for the model to write and for histories.
const PROSE: &str = include_str!("../../../wit/tool-parser.wit");
const CODE: &str = include_str!("../client.rs");

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let parts: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|name| name == part);
    if wanted("streams") {
        println!(
            "\n| {STREAMS} streams | pace | tokens | wrong | µs of CPU a token | against nginx | peak MB |"
        );
        println!("| --- | --- | --- | --- | --- | --- | --- |");
        for pace in [Some(TOKEN_INTERVAL), None] {
            let baseline = proxied_streams(pace).await;
            for api in Api::ALL {
                streams(api, pace, baseline).await;
            }
        }
    }
    if parts.iter().any(|name| name == "soak") {
        soak::run().await;
    }
    if wanted("latency") {
        println!("\n| first token, median ms | request | direct | through toolsift | added |");
        println!("| --- | --- | --- | --- | --- |");
        let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
        for api in Api::ALL {
            latency(&replay, &gateway, api, false).await;
            latency(&replay, &gateway, api, true).await;
        }
    }
    if wanted("memory") {
        println!("\n| requests, the three APIs in turn | resident MB |\n| --- | --- |");
        memory().await;
    }
}

fn tools(count: usize) -> Vec<Value> {
    let tool = |index| {
        let text = |about| json!({"type": "string", "description": about});
        let properties =
            json!({"path": text("Where to write."), "text": text("The whole new text.")});
        json!({"type": "function", "function": {
            "name": format!("write_{index}"),
            "description": format!("Writes a file in workspace {index}, replacing any that is there."),
            "parameters": {"type": "object", "properties": properties, "required": ["path", "text"]},
        }})
    };
    (0..count).map(tool).collect()
}

/// A turn of reasoning, content and a call that is like no other, and what it must come to.
struct Workload {
    seed: usize,
    tokens: usize,
    reasoning: String,
    content: String,
    arguments: Value,
}

impl Workload {
    fn new(replay: &Replay, index: usize, size: usize, timing: Script) -> Self {
        let prose = |from: usize| format!("{index}: {}.", &PROSE[from..from + size]);
        let (reasoning, content) = (prose(index % 500), prose(500 + index % 500));
        let arguments = json!({"path": format!("{index}.rs"), "text": CODE[index..index + size]});
        let call = json!({"name": "write_0", "arguments": arguments});
        let text = format!("<think>{reasoning}</think>{content}<tool_call>\n{call}\n</tool_call>");
        let script = Script {
            tokens: replay.granite().encode(&text),
            ..timing
        };
        Self {
            tokens: script.tokens.len(),
            seed: replay.add(script),
            reasoning,
            content,
            arguments,
        }
    }

    async fn is_answered_rightly(&self, gateway: &Gateway, api: Api) -> bool {
        self.is(&gateway
            .ask(api, &api.request(self.seed, &tools(1), true))
            .await)
    }

    fn is(&self, Answer { reply, error, .. }: &Answer) -> bool {
        error.is_null()
            && (&reply.reasoning, &reply.content) == (&self.reasoning, &self.content)
            && reply.done_calls() == [("write_0", self.arguments.clone())]
    }
}

/// The cost of one run of many streams.
struct Load {
    pace: Option<Duration>,
    tokens: usize,
    wrong: usize,
    microseconds_per_token: f64,
}

impl Load {
    /// All streams are held before their first token until every one is open.
    async fn measure(
        replay: &Replay,
        pid: u32,
        pace: Option<Duration>,
        is_answered_rightly: impl AsyncFn(&Workload) -> bool,
    ) -> Self {
        let timing = Script {
            pace,
            pause_at: Some(0),
            ..Script::default()
        };
        let workloads: Vec<_> = (0..STREAMS)
            .map(|index| Workload::new(replay, index, 320, timing.clone()))
            .collect();
        let tokens = workloads.iter().map(|workload| workload.tokens).sum();
        let before = cpu_time(pid);
        let answers = workloads
            .iter()
            .map(|workload| is_answered_rightly(workload));
        let release = async {
            replay.wait_for(|seen| seen.open == STREAMS).await;
            replay.resume();
        };
        let (right, ()) = tokio::join!(future::join_all(answers), release);
        Self {
            pace,
            tokens,
            wrong: right.iter().filter(|&&right| !right).count(),
            microseconds_per_token: (cpu_time(pid) - before).as_secs_f64() * 1e6 / tokens as f64,
        }
    }

    fn report(&self, name: &str, pid: u32, baseline: f64) {
        let Self {
            tokens,
            wrong,
            microseconds_per_token: cost,
            ..
        } = self;
        let pace = self.pace.map_or("none".into(), |pace| format!("{pace:?}"));
        let (ratio, peak) = (cost / baseline, megabytes(pid, "VmHWM:"));
        println!("| {name} | {pace} | {tokens} | {wrong} | {cost:.1} | {ratio:.1}x | {peak:.0} |");
        assert_eq!(*wrong, 0);
    }
}

async fn streams(api: Api, pace: Option<Duration>, baseline: f64) {
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let ask = async |workload: &Workload| workload.is_answered_rightly(&gateway, api).await;
    let load = Load::measure(&replay, gateway.pid(), pace, ask).await;
    load.report(&format!("`{}`", api.path()), gateway.pid(), baseline);
}

/// The same streams through nginx. Gives its microseconds of CPU a token.
async fn proxied_streams(pace: Option<Duration>) -> f64 {
    let replay = Replay::start(Kind::Vllm).await;
    let nginx = Nginx::start(&replay.url).await;
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let url = replay.completion_url().replace(&replay.url, &nginx.url);
    let ask = async |workload: &Workload| {
        let request = http
            .post(&url)
            .json(&Api::Chat.request(workload.seed, &tools(1), true));
        let events = request.send().await.unwrap().bytes().await.unwrap();
        events.ends_with(b"data: [DONE]\n\n")
    };
    let pid = nginx.process.0.id();
    let load = Load::measure(&replay, pid, pace, ask).await;
    load.report("nginx", pid, load.microseconds_per_token);
    load.microseconds_per_token
}

/// Alternates between the gateway and sending the upstream the very body that the gateway sends.
async fn latency(replay: &Replay, gateway: &Gateway, api: Api, large: bool) {
    let seed = replay.add_text("Rain", Ending::Stop);
    let mut request = api.request(seed, &tools(if large { 100 } else { 1 }), true);
    if large {
        let turn = |index: usize| {
            let (role, text) = [("user", &CODE[index * 50..]), ("assistant", PROSE)][index % 2];
            json!({"role": role, "content": text[..1000]})
        };
        request[api.history()] = (0..=100).map(turn).collect();
    }
    assert_eq!(gateway.ask(api, &request).await.reply.content, "Rain");
    let routes = [
        (replay.completion_url(), replay.seen().body),
        (
            gateway.url.clone() + api.path(),
            Bytes::from(request.to_string()),
        ),
    ];
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..if large { 50 } else { 1000 } {
        for ((url, body), times) in routes.iter().zip(&mut times) {
            let start = Instant::now();
            let mut response = gateway
                .http
                .post(url)
                .body(body.clone())
                .send()
                .await
                .unwrap();
            while !String::from_utf8_lossy(&response.chunk().await.unwrap().unwrap())
                .contains("\"Rain\"")
            {}
            times.push(start.elapsed());
            response.bytes().await.unwrap();
        }
    }
    let [direct, through] = times.map(|mut times| {
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1e3
    });
    let name = if large {
        "100 tools, 100 KB of history"
    } else {
        "one tool, one line"
    };
    println!(
        "| `{}` | {name} | {direct:.2} | {through:.2} | {:.2} |",
        api.path(),
        through - direct
    );
}

async fn memory() {
    const STEP: usize = REQUESTS / 5;
    let (replay, gateway) = process::start(Kind::Vllm, &[]).await;
    let workloads: Vec<_> = (0..100)
        .map(|index| Workload::new(&replay, index, 4, Script::default()))
        .collect();
    for done in (STEP..=REQUESTS).step_by(STEP) {
        let ask = |index: usize| {
            workloads[index % 100].is_answered_rightly(&gateway, Api::ALL[index % 3])
        };
        assert!(
            stream::iter(0..STEP)
                .map(ask)
                .buffer_unordered(64)
                .all(future::ready)
                .await
        );
        println!("| {done} | {:.1} |", megabytes(gateway.pid(), "VmRSS:"));
    }
}

/// User and system time, of all threads.
fn cpu_time(pid: u32) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.rsplit(") ").next().unwrap().split(' ');
    TICK * fields
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<u32>().unwrap())
        .sum::<u32>()
}

fn megabytes(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kibibytes = status
        .split(field)
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap();
    kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
}
