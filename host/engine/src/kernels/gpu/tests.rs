//! The public interface opens one adapter with all its limits and features. Other kinds are tested here.

use std::sync::LazyLock;

use burn::tensor::{Device, wgpu::WgpuSetup};
use futures::{TryStreamExt, executor::block_on};
use wgpu::naga;

use super::*;
use crate::{
    Engine, Job, Loader, Options,
    kernels::{Span, cpu},
    model::{Config, Decoder, Model},
    weights::Weights,
};

/// Several quantisation groups and tiles in each product, none of them whole, and seven query heads
/// of more than 32 quads for each key-value head.
const WIDE: &str = r#"{"model_type": "qwen2", "vocab_size": 1003, "hidden_size": 300,
    "intermediate_size": 1100, "num_hidden_layers": 1, "num_attention_heads": 7,
    "num_key_value_heads": 1, "head_dim": 132, "max_position_embeddings": 512}"#;
/// Head norms, a window, and the most query heads that a workgroup takes.
const WINDOWED: &str = r#"{"model_type": "qwen3", "vocab_size": 64, "hidden_size": 64,
    "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 16,
    "num_key_value_heads": 1, "head_dim": 8, "max_position_embeddings": 512,
    "use_sliding_window": true, "sliding_window": 50, "max_window_layers": 1}"#;
/// Three query heads for each key-value head, a window, and scores that are far apart.
const GROUPED: &str = r#"{"model_type": "granite", "vocab_size": 64, "hidden_size": 96,
    "intermediate_size": 160, "num_hidden_layers": 1, "num_attention_heads": 6,
    "num_key_value_heads": 2, "head_dim": 64, "max_position_embeddings": 512, "attention_multiplier": 0.7,
    "use_sliding_window": true, "sliding_window": 90, "max_window_layers": 0}"#;

/// A device of its own, with WebGPU's default limits and only these features, if the adapter has them.
fn default_adapter(features: wgpu::Features) -> Adapter {
    // Vulkan's loader can crash if instances come and go on two threads at once.
    static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
        block_on(Adapter::shared()).unwrap();
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle())
    });
    let instance = INSTANCE.clone();
    let adapter = block_on(instance.request_adapter(&Default::default())).unwrap();
    let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: features & adapter.features(),
        ..Default::default()
    }))
    .unwrap();
    let setup = WgpuSetup {
        backend: adapter.get_info().backend,
        instance,
        adapter,
        device,
        queue,
    };
    let burn = Device::wgpu_options().setup(setup.clone()).init().unwrap();
    Adapter::new(burn, setup)
}

fn seeded(config: &Config, kernels: Box<dyn Kernels>) -> Model {
    let mut weights = Weights::new(kernels);
    let decoder = Decoder::new(config.clone(), &mut weights).unwrap();
    weights.fill_seeded(0);
    let mut kernels = weights.finish().unwrap();
    kernels.reserve_pages(6).unwrap();
    Model { decoder, kernels }
}

/// The logits after passes of every kind of tile, on pages that are out of order.
fn logits(model: &mut Model) -> Vec<f32> {
    let mut logits = Vec::new();
    let mut start = 0;
    for rows in [131, 1, 3, 11] {
        let span = Span {
            tokens: &Vec::from_iter((start..start + rows).map(|position| position as u32 * 7 % 61)),
            start,
            pages: &[4, 0, 5, 2, 1],
            scored: rows.min(3),
        };
        block_on(model.forward(&[span], &[])).unwrap();
        for row in 0..rows.min(3) {
            logits.extend(block_on(model.kernels.read_logits(row)).unwrap());
        }
        start += rows;
    }
    logits
}

/// Returns the variants that are left afterwards.
fn assert_matches_the_cpu(adapter: &Arc<Adapter>, json: &str, precision: Precision) -> Variants {
    let config = Config::parse(json).unwrap();
    let options = Options {
        precision,
        ..Options::default()
    };
    let expected = logits(&mut seeded(
        &config,
        cpu::open(options, config.attention).unwrap(),
    ));
    assert!(expected.iter().any(|logit| logit.abs() > 1.0));

    let gpu = Gpu::new(
        Arc::clone(adapter),
        precision,
        config.attention,
        config.vocab_size,
    );
    let mut model = seeded(&config, Box::new(gpu.unwrap()));
    let tolerance = match precision {
        Precision::Full => 0.0005,
        Precision::Int8 => 0.02,
    };
    for (actual, expected) in logits(&mut model).iter().zip(expected) {
        assert!(
            (actual - expected).abs() < tolerance,
            "{precision}: {actual} is not {expected}"
        );
    }
    model.kernels.as_gpu().unwrap().variants
}

#[test]
fn the_tilings_for_software_and_for_real_gpus_fit_the_default_limits() {
    for is_software in [true, false] {
        let adapter = Arc::new(Adapter {
            is_software,
            ..default_adapter(wgpu::Features::empty())
        });
        assert_matches_the_cpu(&adapter, WIDE, Precision::Int8);
        assert_matches_the_cpu(&adapter, WINDOWED, Precision::Full);
    }
}

#[test]
fn a_matrix_that_no_binding_holds_is_split() {
    let adapter = Arc::new(Adapter {
        binding_bytes: 900 << 10,
        ..default_adapter(wgpu::Features::empty())
    });
    let config = r#"{"model_type": "llama", "vocab_size": 2001, "hidden_size": 400, "intermediate_size": 300,
        "num_hidden_layers": 1, "num_attention_heads": 1, "head_dim": 8, "mlp_bias": true,
        "max_position_embeddings": 512}"#;
    assert_matches_the_cpu(&adapter, config, Precision::Full);
}

#[test]
fn a_variant_that_agrees_is_kept_and_one_that_fails_is_dropped() {
    // The device has no cooperative matrices, so that variant cannot even be compiled.
    let adapter = default_adapter(wgpu::Features::SUBGROUP);
    let has_subgroups = adapter.device.features().contains(wgpu::Features::SUBGROUP);
    let variants = Variants {
        subgroups: Some(4),
        cooperative: true,
    };
    let adapter = Arc::new(Adapter {
        variants,
        is_software: false,
        ..adapter
    });
    let left = assert_matches_the_cpu(&adapter, WIDE, Precision::Int8);
    assert_eq!(
        (left.subgroups.is_some(), left.cooperative),
        (has_subgroups, false)
    );
}

#[test]
fn the_cooperative_shaders_are_valid_wgsl() {
    let mut adapter = default_adapter(wgpu::Features::empty());
    adapter.variants.cooperative = true;
    let adapter = Arc::new(adapter);
    assert_matches_the_cpu(&adapter, GROUPED, Precision::Int8);

    let pipelines = adapter.pipelines.lock().unwrap();
    let texts = Vec::from_iter(pipelines.keys().filter(|text| text.contains("coop_mat")));
    assert_eq!(texts.len(), 4);
    for text in texts {
        let module = naga::front::wgsl::parse_str(text)
            .unwrap_or_else(|error| panic!("{}", error.emit_to_string(text)));
        let mut validator = naga::valid::Validator::new(
            naga::valid::ValidationFlags::all(),
            naga::valid::Capabilities::all(),
        );
        validator
            .validate(&module)
            .unwrap_or_else(|error| panic!("{}", error.emit_to_string(text)));
    }
}

/// A software adapter has no variants, so there this tests the plain kernels.
#[test]
fn the_variants_that_this_adapter_has_pass_their_check() {
    let adapter = block_on(Adapter::shared()).unwrap();
    for config in [WIDE, WINDOWED, GROUPED] {
        let left = assert_matches_the_cpu(&adapter, config, Precision::Int8);
        assert_eq!(left, adapter.variants);
    }
}

fn engine_on(adapter: &Arc<Adapter>) -> Engine {
    let config = Config::parse(WINDOWED).unwrap();
    let gpu = Gpu::new(
        Arc::clone(adapter),
        Precision::Int8,
        config.attention,
        config.vocab_size,
    );
    let mut loader = Loader::on(Box::new(gpu.unwrap()), config, Options::default()).unwrap();
    loader.fill_seeded(0);
    loader.finish().unwrap()
}

#[test]
fn a_steady_step_holds_no_more_buffers_and_compiles_no_shader() {
    let adapter = Arc::new(default_adapter(wgpu::Features::empty()));
    let mut engine = engine_on(&adapter);
    let _generation = engine.handle().submit(Job::new(vec![1; 40])).unwrap();
    let mut state_after = |steps: usize| {
        (0..steps).for_each(|_| assert!(block_on(engine.step())));
        let buffers = adapter
            .device
            .generate_allocator_report()
            .map(|report| report.allocations.len());
        (buffers, adapter.pipelines.lock().unwrap().len())
    };
    // Past several pages, and several counts of attention's splits.
    assert_eq!(state_after(2), state_after(300));
}

#[test]
fn a_lost_gpu_fails_its_jobs_and_the_health_check() {
    let adapter = Arc::new(default_adapter(wgpu::Features::empty()));
    let mut engine = engine_on(&adapter);
    let handle = engine.handle();
    let generation = handle.submit(Job::new(vec![1])).unwrap();
    block_on(engine.step());
    assert!(handle.health().is_ok());

    adapter.device.destroy();
    while block_on(engine.step()) {}
    assert!(block_on(generation.try_collect::<Vec<_>>()).is_err());
    for error in [
        handle.health().err(),
        handle.submit(Job::new(vec![1])).err(),
    ] {
        assert!(matches!(error, Some(Error::Device(cause)) if cause.contains("the GPU was lost")));
    }
}

#[test]
fn results_agree_only_within_rounding() {
    let expected = [1.0, -2.0, 3.0];
    assert!(variants::agree(&[1.001, -2.0, 2.999], &expected));
    for wrong in [[1.0, -2.0, 3.5], [0.0; 3], [1.0, f32::NAN, 3.0]] {
        assert!(!variants::agree(&wrong, &expected));
    }
}
