//! What the engine asks of a GPU, which is the same on any adapter.

use futures::executor::block_on;
use toolsift_engine::{Device, Engine, GpuCounters, Guide, Job, Options, Precision, Sampling};

use crate::support::{Fixture, Script, cpu, job, read, run, sampled, seeded};

const GPU: Options = Options {
    device: Device::Gpu,
    precision: Precision::Int8,
    context_length: None,
    threads: None,
};

/// What one step adds to the counters: dispatches, submissions, bytes read back and bytes of weights.
fn step_cost(engine: &mut Engine) -> [u64; 4] {
    let totals = |counters: GpuCounters| {
        [
            counters.dispatches,
            counters.submissions,
            counters.read_bytes,
            counters.weight_bytes,
        ]
    };
    let before = totals(engine.handle().gpu_counters());
    assert!(block_on(engine.step()));
    let after = totals(engine.handle().gpu_counters());
    std::array::from_fn(|index| after[index] - before[index])
}

/// The cost of a job's fifth token, by when all is compiled and checked.
fn token_cost(engine: &mut Engine, job: Job) -> [u64; 4] {
    let generation = engine
        .handle()
        .submit(Job {
            max_tokens: 5,
            ..job
        })
        .unwrap();
    let cost = (0..5).map(|_| step_cost(engine)).last().unwrap();
    assert_eq!(read(generation).tokens.len(), 5);
    cost
}

struct OddTokens(Vec<u32>);

impl Guide for OddTokens {
    fn needs_logits(&self) -> bool {
        false
    }

    fn allowed(&mut self) -> Result<Option<&[u32]>, String> {
        Ok(Some(&self.0))
    }

    fn accept(&mut self, token: u32) -> Result<(), String> {
        assert_eq!(token % 2, 1);
        Ok(())
    }
}

#[test]
fn a_token_takes_seven_dispatches_a_layer_at_most_one_submission_and_four_bytes() {
    for (model_type, layer_dispatches) in [("llama", 6), ("qwen3", 7)] {
        for layers in [1, 4] {
            let mut engine = seeded(model_type, layers, 5000, GPU);
            let masked = Job {
                sampling: Sampling {
                    top_k: 40,
                    frequency_penalty: 0.5,
                    ..sampled(1)
                },
                guide: Some(Box::new(OddTokens(vec![0xaaaa_aaaa; 157]))),
                ..job(&[1, 2, 3], 5)
            };
            for job in [job(&[1, 2, 3], 5), masked] {
                let [dispatches, submissions, read_bytes, _] = token_cost(&mut engine, job);
                // The others are the embedding, the head and sampling.
                assert_eq!(dispatches, layers * layer_dispatches + 3);
                assert_eq!((submissions, read_bytes), (1, 4));
            }
        }
    }
}

#[test]
fn a_right_draft_takes_one_submission() {
    let fixture = Fixture::new("llama");
    let mut engine = fixture.load(Options {
        device: Device::Gpu,
        ..cpu()
    });
    let drafted = || Job {
        guide: Script::guide(fixture.greedy.clone()),
        ..job(&fixture.prompt, 12)
    };
    run(&mut engine, drafted());

    let generation = engine.handle().submit(drafted()).unwrap();
    step_cost(&mut engine);
    let [_, submissions, read_bytes, _] = step_cost(&mut engine);
    assert_eq!(read(generation).tokens, fixture.greedy);
    assert_eq!((submissions, read_bytes), (1, 4 * 11));
}

#[test]
fn a_prefill_of_256_rows_reads_each_weight_at_most_four_times() {
    let mut engine = seeded("llama", 4, 8, GPU);
    let [.., once] = token_cost(&mut engine, job(&[1], 5));
    run(&mut engine, job(&[2; 256], 1));

    let generation = engine.handle().submit(job(&[3; 256], 1)).unwrap();
    let [_, submissions, _, weight_bytes] = step_cost(&mut engine);
    assert_eq!(read(generation).tokens.len(), 1);
    assert_eq!(submissions, 1);
    assert!(
        (once + 1..=4 * once).contains(&weight_bytes),
        "{weight_bytes} for {once}"
    );
}

#[test]
fn the_cpu_counts_nothing() {
    let mut engine = seeded("llama", 1, 8, cpu());
    assert_eq!(token_cost(&mut engine, job(&[1], 5)), [0; 4]);
}
