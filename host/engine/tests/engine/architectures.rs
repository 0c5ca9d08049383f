//! Each architecture against transformers, on both devices and at both precisions.

use toolsift_engine::{Device, Engine, Options, Precision};

use crate::support::{Fixture, cpu, job, logits, run};

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32, what: &str) {
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        assert!(
            (actual - expected).abs() < tolerance,
            "{what}: {actual} is not {expected}"
        );
    }
}

fn matches_transformers(name: &str) {
    let fixture = Fixture::new(name);
    let expected: Vec<f32> = fixture.logits.values().flatten().copied().collect();
    let all_logits = |engine: &mut Engine| -> Vec<f32> {
        fixture
            .logits
            .keys()
            .flat_map(|&length| logits(engine, &fixture.prompt[..length]))
            .collect()
    };

    let [on_cpu, on_gpu] = [Device::Cpu, Device::Gpu].map(|device| {
        let mut engine = fixture.load(Options { device, ..cpu() });
        assert_close(
            &all_logits(&mut engine),
            &expected,
            0.0005,
            &format!("full on {device}"),
        );
        assert_eq!(
            run(&mut engine, job(&fixture.prompt, fixture.greedy.len())).tokens,
            fixture.greedy
        );
        all_logits(&mut fixture.load(Options {
            device,
            precision: Precision::Int8,
            ..cpu()
        }))
    });
    // Rounding the weights moves a random model's logits a good deal, but alike on both devices.
    assert_close(&on_cpu, &expected, 0.25, "int8");
    assert_close(&on_gpu, &on_cpu, 0.02, "int8 on the GPU against the CPU");
}

#[test]
fn llama_with_rope_scaling_biases_and_shards() {
    matches_transformers("llama");
}

#[test]
fn mistral_with_a_sliding_window() {
    matches_transformers("mistral");
}

#[test]
fn qwen2_with_a_window_on_one_layer() {
    matches_transformers("qwen2");
}

#[test]
fn qwen3_with_head_norms() {
    matches_transformers("qwen3");
}

#[test]
fn smollm3_with_layers_that_lack_rope() {
    matches_transformers("smollm3");
}

#[test]
fn granite_with_multipliers() {
    matches_transformers("granite");
}

#[test]
fn granite_4_with_a_fused_mlp() {
    matches_transformers("granite4");
}

#[test]
fn granite_4_without_position_embeddings() {
    matches_transformers("granite4-nope");
}

#[test]
fn auto_never_picks_a_software_adapter() {
    let engine = Fixture::new("granite").load(Options {
        device: Device::Auto,
        ..cpu()
    });
    assert!(engine.handle().info().device_reason.is_some());
    let device = engine.handle().info().device.to_lowercase();
    assert!(
        !device.contains("llvmpipe") && !device.contains("swiftshader"),
        "{device}"
    );
}
