//! `Device::Auto`: times the model's shape on the CPU and on the GPU, and remembers the result.

use std::{
    env, fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
    time::Instant,
};

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Job, Loader, Options, Precision,
    kernels::{Kernels, cpu, gpu},
    model::Config,
};

/// The trial keeps enough layers to outgrow a processor's caches, and no more.
const TRIAL_BYTES: u64 = 256 << 20;
const TRIAL_VOCAB_SIZE: usize = 8192;
/// An agent's turn in small: a tool's result to read, then a few tokens to write.
const PROMPT_TOKENS: usize = 64;
const OUTPUT_TOKENS: usize = 8;

/// Seconds for the trial on each device.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Timings {
    cpu: f64,
    gpu: f64,
}

/// Prepares the better device, and says why in the model's `Info`.
pub async fn open(config: Config, options: Options) -> Result<Loader, Error> {
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = cache.map(|cache| cache.join("toolsift/devices"));
    choose(config, options, &gpu::hardware().await, folder.as_deref()).await
}

async fn choose(
    config: Config,
    options: Options,
    gpus: &[String],
    folder: Option<&Path>,
) -> Result<Loader, Error> {
    let cpu = cpu::open(options, config.attention)?;
    let (on_gpu, reason) = if gpus.is_empty() {
        (
            None,
            "there is no GPU, and a software adapter is slower than the CPU".into(),
        )
    } else {
        let file = folder.map(|folder| folder.join(file_name(&config, options, gpus, &*cpu)));
        try_gpu(&config, options, file.as_deref())
            .await
            .unwrap_or_else(|error| (None, format!("the GPU cannot run this model: {error}")))
    };
    let mut loader = match on_gpu {
        Some(loader) => loader,
        None => Loader::on(cpu, config, options)?,
    };
    loader.info.device_reason = Some(reason);
    Ok(loader)
}

/// Makes room for the model on the GPU, if that is the faster device. Also returns why.
async fn try_gpu(
    config: &Config,
    options: Options,
    file: Option<&Path>,
) -> Result<(Option<Loader>, String), Error> {
    let remembered = file.and_then(|file| serde_json::from_slice(&fs::read(file).ok()?).ok());
    let timings: Timings = match remembered {
        Some(timings) => timings,
        None => measure(config, options).await?,
    };
    if let Some(file) = file.filter(|_| remembered.is_none()) {
        // If the folder cannot be written, the next start measures again.
        remember(file, timings).ok();
    }
    let reason = format!(
        "{} took {:.1} ms on the GPU and {:.1} ms on the CPU",
        if remembered.is_some() {
            "an earlier trial"
        } else {
            "a trial"
        },
        1e3 * timings.gpu,
        1e3 * timings.cpu
    );
    if timings.gpu >= timings.cpu {
        return Ok((None, reason));
    }
    let kernels = gpu::open(options.precision, config.attention, config.vocab_size).await?;
    Ok((Some(Loader::on(kernels, config.clone(), options)?), reason))
}

/// Names all that the timings depend on.
fn file_name(config: &Config, options: Options, gpus: &[String], cpu: &dyn Kernels) -> String {
    let shape = config.attention;
    let sizes = [
        config.hidden_size,
        config.mlp_size,
        shape.layers,
        shape.heads,
        shape.kv_heads,
        shape.head_size,
    ];
    let key = (
        env!("CARGO_PKG_VERSION"),
        gpus,
        cpu.description(),
        options.precision.to_string(),
        sizes,
    );
    format!(
        "{:016x}.json",
        BuildHasherDefault::<DefaultHasher>::default().hash_one(key)
    )
}

fn remember(file: &Path, timings: Timings) -> std::io::Result<()> {
    file.parent().map(fs::create_dir_all).transpose()?;
    fs::write(file, serde_json::to_vec(&timings)?)
}

async fn measure(config: &Config, options: Options) -> Result<Timings, Error> {
    let config = shorten(config.clone(), options.precision);
    let options = Options {
        context_length: None,
        ..options
    };
    let gpu = gpu::open(options.precision, config.attention, config.vocab_size).await?;
    Ok(Timings {
        gpu: time(Loader::on(gpu, config.clone(), options)?).await?,
        cpu: time(Loader::on(
            cpu::open(options, config.attention)?,
            config,
            options,
        )?)
        .await?,
    })
}

/// The model's first layers, with a small vocabulary.
fn shorten(mut config: Config, precision: Precision) -> Config {
    let weight_bytes = match precision {
        Precision::Full => 4,
        Precision::Int8 => 1,
    };
    let layers = TRIAL_BYTES.div_ceil(config.layer_weights() * weight_bytes);
    config.attention.layers = config.attention.layers.min(layers as usize);
    config.vocab_size = TRIAL_VOCAB_SIZE;
    config.max_positions = PROMPT_TOKENS + OUTPUT_TOKENS;
    config
}

/// The best of three turns on seeded weights. The first also compiles the GPU's shaders.
async fn time(mut loader: Loader) -> Result<f64, Error> {
    loader.fill_seeded(0);
    let mut engine = loader.finish()?;
    let mut best = f64::INFINITY;
    for token in 0..3 {
        let generation = engine
            .handle()
            .submit(Job::new(vec![token; PROMPT_TOKENS]))?;
        let start = Instant::now();
        while engine.step().await {}
        best = best.min(start.elapsed().as_secs_f64());
        generation.try_collect::<Vec<_>>().await?;
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use futures::executor::block_on;

    use super::*;
    use crate::Info;

    /// Treats the adapter as a real GPU, even if it is a software one.
    fn chosen(folder: &Path, options: Options) -> Info {
        let json = r#"{"model_type": "llama", "vocab_size": 64, "hidden_size": 64, "intermediate_size": 64,
            "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 1000000000}"#;
        let config = Config::parse(json).unwrap();
        block_on(choose(config, options, &["a GPU".into()], Some(folder)))
            .unwrap()
            .info
    }

    #[test]
    fn the_faster_device_is_measured_once_and_used_if_the_model_fits() {
        let folder = tempfile::tempdir().unwrap();
        let first = chosen(folder.path(), Options::default());
        assert!(first.device_reason.unwrap().starts_with("a trial took"));
        let file = fs::read_dir(folder.path())
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        let measured: Timings = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        assert_eq!(first.device.starts_with("GPU"), measured.gpu < measured.cpu);

        for (cpu, gpu, device) in [(1.0, 2.0, "CPU"), (2.0, 1.0, "GPU")] {
            remember(&file, Timings { cpu, gpu }).unwrap();
            let info = chosen(folder.path(), Options::default());
            assert!(info.device.starts_with(device), "{info:?}");
            assert!(
                info.device_reason
                    .unwrap()
                    .starts_with("an earlier trial took")
            );
        }

        let context_length = NonZeroUsize::new(1_000_000_000);
        let too_large = chosen(
            folder.path(),
            Options {
                context_length,
                ..Options::default()
            },
        );
        assert!(too_large.device.starts_with("CPU"));
        assert!(
            too_large
                .device_reason
                .unwrap()
                .contains("that this GPU can cache")
        );

        fs::write(&file, "{").unwrap();
        let again = chosen(folder.path(), Options::default());
        assert!(again.device_reason.unwrap().starts_with("a trial took"));
    }
}
