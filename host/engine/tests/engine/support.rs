//! Loads the fixtures and drives an engine one step at a time, so that tests are deterministic.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use futures::executor::{block_on, block_on_stream};
use serde::Deserialize;
use serde_json::{Value, json};
use toolsift_engine::{
    Device, Engine, Error, Event, Finish, Generation, Guide, Job, Loader, Options, Precision,
    Sampling, Usage,
};

/// Every combination of device and precision. The GPU may be a software adapter.
pub fn all_options() -> impl Iterator<Item = Options> {
    [Device::Cpu, Device::Gpu].into_iter().flat_map(|device| {
        [Precision::Full, Precision::Int8].map(|precision| Options {
            device,
            precision,
            ..cpu()
        })
    })
}

pub fn both_devices() -> [Options; 2] {
    [Device::Cpu, Device::Gpu].map(|device| Options { device, ..cpu() })
}

pub fn cpu() -> Options {
    Options {
        device: Device::Cpu,
        precision: Precision::Full,
        ..Options::default()
    }
}

pub fn shared_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests")
        .join(path)
}

/// A tiny model, with what transformers makes of one prompt.
#[derive(Deserialize)]
pub struct Fixture {
    #[serde(skip)]
    pub folder: PathBuf,
    pub prompt: Vec<u32>,
    /// The logits after this many tokens of the prompt.
    pub logits: BTreeMap<usize, Vec<f32>>,
    pub greedy: Vec<u32>,
}

impl Fixture {
    pub fn new(name: &str) -> Self {
        let folder = shared_file("engine/models").join(name);
        let expected = fs::read(folder.join("expected.json")).unwrap();
        Self {
            folder,
            ..serde_json::from_slice(&expected).unwrap()
        }
    }

    pub fn config(&self) -> PathBuf {
        self.folder.join("config.json")
    }

    pub fn weights(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(&self.folder)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        files
            .filter(|path| path.extension().is_some_and(|end| end == "safetensors"))
            .collect()
    }

    pub fn load(&self, options: Options) -> Engine {
        Engine::load(&self.config(), &self.weights(), options).unwrap()
    }
}

/// A narrow model of any depth and vocabulary, with random weights.
pub fn seeded(model_type: &str, layers: u64, vocab_size: usize, options: Options) -> Engine {
    let sizes =
        json!({"model_type": model_type, "num_hidden_layers": layers, "vocab_size": vocab_size});
    seeded_with(sizes, options)
}

/// A narrow model with random weights, and these fields in its configuration.
pub fn seeded_with(mut fields: Value, options: Options) -> Engine {
    let mut config = json!({
        "model_type": "llama",
        "vocab_size": 64,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 4,
        "head_dim": 8,
        "max_position_embeddings": 512,
    });
    config
        .as_object_mut()
        .unwrap()
        .append(fields.as_object_mut().unwrap());
    let mut loader = block_on(Loader::new(&config.to_string(), options)).unwrap();
    loader.fill_seeded(0);
    loader.finish().unwrap()
}

pub fn job(prompt: &[u32], max_tokens: usize) -> Job {
    Job {
        max_tokens,
        ..Job::new(prompt.to_vec())
    }
}

pub fn sampled(seed: u64) -> Sampling {
    Sampling {
        temperature: 1.0,
        top_p: 0.95,
        seed,
        ..Sampling::default()
    }
}

#[derive(Debug)]
pub struct Output {
    pub tokens: Vec<u32>,
    pub finish: Result<Finish, Error>,
    pub usage: Usage,
}

/// Reads a generation to its end.
pub fn read(generation: Generation) -> Output {
    let mut events = block_on_stream(generation);
    let mut tokens = Vec::new();
    let finish = loop {
        match events
            .next()
            .expect("a generation ends with a finish or an error")
        {
            Ok(Event::Token(token)) => tokens.push(token),
            Ok(Event::Finished(finish)) => break Ok(finish),
            Err(error) => break Err(error),
        }
    };
    assert!(events.next().is_none());
    Output {
        tokens,
        finish,
        usage: events.usage(),
    }
}

/// Steps until the engine is idle, and returns the number of passes.
pub fn drain(engine: &mut Engine) -> usize {
    (0..).take_while(|_| block_on(engine.step())).count()
}

/// Submits the jobs at once. Returns their outputs and the number of passes.
pub fn run_all(engine: &mut Engine, jobs: impl IntoIterator<Item = Job>) -> (Vec<Output>, usize) {
    let handle = engine.handle();
    let generations: Vec<_> = jobs
        .into_iter()
        .map(|job| handle.submit(job).unwrap())
        .collect();
    let passes = drain(engine);
    (generations.into_iter().map(read).collect(), passes)
}

pub fn run(engine: &mut Engine, job: Job) -> Output {
    run_all(engine, [job]).0.remove(0)
}

/// Runs a job, and also returns the logits that its first token was chosen from.
pub fn run_observed(engine: &mut Engine, job: Job) -> (Output, Vec<f32>) {
    struct Observer(Arc<Mutex<Option<Vec<f32>>>>);

    impl Guide for Observer {
        fn observe(&mut self, logits: &[f32]) {
            self.0
                .lock()
                .unwrap()
                .get_or_insert_with(|| logits.to_vec());
        }

        fn accept(&mut self, _token: u32) -> Result<(), String> {
            Ok(())
        }
    }

    let seen = Arc::default();
    let output = run(
        engine,
        Job {
            guide: Some(Box::new(Observer(Arc::clone(&seen)))),
            ..job
        },
    );
    (output, seen.lock().unwrap().take().unwrap())
}

pub fn logits(engine: &mut Engine, prompt: &[u32]) -> Vec<f32> {
    run_observed(engine, job(prompt, 1)).1
}

/// Drafts from a fixed guess at the whole output.
pub struct Script {
    guess: Vec<u32>,
    position: usize,
}

impl Script {
    pub fn guide(guess: Vec<u32>) -> Option<Box<dyn Guide>> {
        Some(Box::new(Self { guess, position: 0 }))
    }
}

impl Guide for Script {
    fn needs_logits(&self) -> bool {
        false
    }

    fn accept(&mut self, _token: u32) -> Result<(), String> {
        self.position += 1;
        Ok(())
    }

    // Ignores the limit, which the engine must enforce.
    fn draft(&mut self, _limit: usize) -> Vec<u32> {
        self.guess.iter().copied().skip(self.position).collect()
    }
}

/// The tokens with every `period`th one replaced by a wrong one.
pub fn spoil(tokens: &[u32], period: usize) -> Vec<u32> {
    (1..)
        .zip(tokens)
        .map(|(count, &token)| {
            if count % period == 0 {
                token ^ 1
            } else {
                token
            }
        })
        .collect()
}
