//! Loading from pieces, and the files that are refused.

use std::{fs, num::NonZeroUsize};

use futures::executor::block_on;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde_json::{Value, json};
use toolsift_engine::{Engine, Error, Loader, Options};

use crate::support::{Fixture, all_options, cpu, logits};

fn config(fixture: &Fixture, changes: Value) -> String {
    let mut config: Value = serde_json::from_slice(&fs::read(fixture.config()).unwrap()).unwrap();
    for (key, value) in changes.as_object().unwrap() {
        config[key] = value.clone();
    }
    config.to_string()
}

fn bytes(fixture: &Fixture) -> Vec<u8> {
    fixture
        .weights()
        .iter()
        .flat_map(|path| fs::read(path).unwrap())
        .collect()
}

fn load(config: &str, bytes: &[u8], chunk: usize, options: Options) -> Result<Engine, Error> {
    let mut loader = block_on(Loader::new(config, options))?;
    bytes
        .chunks(chunk)
        .try_for_each(|chunk| loader.push(chunk))?;
    loader.finish()
}

#[track_caller]
fn assert_refused(result: Result<Engine, Error>, cause: &str) {
    let message = result.err().expect("it should be refused").to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn shards_load_from_chunks_of_any_size() {
    let fixture = Fixture::new("llama");
    let (config, bytes) = (config(&fixture, json!({})), bytes(&fixture));
    for options in all_options() {
        let expected = logits(&mut fixture.load(options), &[1, 2, 3]);
        for chunk in [1, 77, 5000, usize::MAX] {
            assert_eq!(
                logits(
                    &mut load(&config, &bytes, chunk, options).unwrap(),
                    &[1, 2, 3]
                ),
                expected
            );
        }
    }
}

#[test]
fn a_configuration_from_transformers_4_with_a_bom_means_the_same() {
    let fixture = Fixture::new("llama");
    let scaling = json!({
        "type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4,
        "original_max_position_embeddings": 64,
    });
    let old = config(
        &fixture,
        json!({"rope_parameters": null, "rope_theta": 500, "rope_scaling": scaling}),
    );
    let mut engine = load(
        &format!("\u{feff}{old}\r\n"),
        &bytes(&fixture),
        usize::MAX,
        cpu(),
    )
    .unwrap();
    assert_eq!(
        logits(&mut engine, &fixture.prompt),
        logits(&mut fixture.load(cpu()), &fixture.prompt)
    );
}

#[test]
fn an_embedding_that_spans_several_gpu_buffers_works() {
    const COPIES: usize = 4000;
    let fixture = Fixture::new("granite");
    let bytes = bytes(&fixture);
    let mut tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    let (_, embedding) = tensors
        .iter_mut()
        .find(|(name, _)| name.contains("embed_tokens"))
        .unwrap();
    let repeated = embedding.data().repeat(COPIES);
    *embedding = TensorView::new(Dtype::BF16, vec![72 * COPIES, 32], &repeated).unwrap();
    let bytes = safetensors::serialize(tensors, None).unwrap();

    let config = config(&fixture, json!({"vocab_size": 72 * COPIES}));
    for options in all_options() {
        let expected = logits(&mut fixture.load(options), &[5, 6]).repeat(COPIES);
        let mut engine = load(&config, &bytes, 1 << 20, options).unwrap();
        assert!(
            logits(&mut engine, &[5, 72 * (COPIES as u32 - 1) + 6]) == expected,
            "{options:?}"
        );
    }
}

#[test]
fn unsupported_and_wrong_configurations_are_refused_by_name() {
    let fixture = Fixture::new("granite4");
    for (changes, cause) in [
        (
            json!({"model_type": "gpt2", "hidden_size": null}),
            "architecture `gpt2`",
        ),
        (
            json!({"layer_types": ["mamba", "attention"]}),
            "`mamba` layers",
        ),
        (json!({"num_local_experts": 8}), "mixture of experts"),
        (json!({"hidden_act": "gelu"}), "`gelu`"),
        (json!({"rope_parameters": {"rope_type": "yarn"}}), "`yarn`"),
        (
            json!({"quantization_config": {"quant_method": "awq"}}),
            "quantization_config",
        ),
        (
            json!({"num_attention_heads": 0}),
            "`num_attention_heads` is 0",
        ),
        (json!({"num_key_value_heads": 0}), "0 key-value heads"),
        (json!({"vocab_size": 1u64 << 31}), "`vocab_size`"),
        (
            json!({"hidden_size": 64}),
            "has the shape [72, 32], but the configuration implies [72, 64]",
        ),
        (
            json!({"tie_word_embeddings": false}),
            "`lm_head.weight` is missing",
        ),
    ] {
        assert_refused(
            load(
                &config(&fixture, changes),
                &bytes(&fixture),
                usize::MAX,
                cpu(),
            ),
            cause,
        );
    }
    let too_long = Options {
        context_length: NonZeroUsize::new(513),
        ..cpu()
    };
    assert_refused(
        Engine::load(&fixture.config(), &fixture.weights(), too_long),
        "the model's 512",
    );
}

#[test]
fn damaged_weights_are_refused_with_the_cause() {
    let fixture = Fixture::new("granite");
    let (config, bytes) = (config(&fixture, json!({})), bytes(&fixture));
    let load = |bytes: &[u8]| load(&config, bytes, 999, cpu());
    for length in [3, 100, bytes.len() - 1] {
        assert_refused(load(&bytes[..length]), "cut short");
    }
    assert_refused(load(b""), "is missing");
    assert_refused(
        load(b"version https://git-lfs.github.com/spec/v1"),
        "not a safetensors file",
    );
    assert_refused(
        load(&[&bytes[..8], b"?", &bytes[9..]].concat()),
        "bad safetensors header",
    );

    let dtype = bytes
        .windows(6)
        .position(|window| window == b"\"BF16\"")
        .unwrap();
    assert_refused(
        load(&[&bytes[..dtype], b"\"I16\" ", &bytes[dtype + 6..]].concat()),
        "is I16",
    );
}

#[test]
fn errors_name_the_file() {
    let fixture = Fixture::new("granite");
    assert_refused(
        Engine::load(&fixture.config(), &["absent.safetensors".into()], cpu()),
        "absent.safetensors",
    );
    assert_refused(
        Engine::load(&fixture.config(), &[fixture.config()], cpu()),
        "config.json: not a safetensors",
    );
}
