//! Times the engine on the GPU, on seeded weights in the shapes of real models. Needs no files.
//!
//! Usage: `gpu_bench [--quick] [--compiled] [SHAPE...]`
//!
//! `--quick` takes two layers and short runs, for software adapters. `--compiled` also times
//! transformers with `torch.compile`, which takes minutes.

#[path = "../shared/latency.rs"]
mod latency;
mod timing;

use std::{env, process::Command};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use toolsift_engine::{Device, GpuProfile, Sampling};

use crate::timing::{Bench, Sizes};

const SHAPES: [(&str, &str); 2] = [
    ("granite-4.0-350m", include_str!("granite-4.0-350m.json")),
    ("SmolLM3-3B", include_str!("SmolLM3-3B.json")),
];
/// The largest error in the logits that passes, as a share of their size.
const TOLERANCE: f64 = 0.02;

fn main() -> Result<()> {
    let (flags, names): (Vec<String>, Vec<String>) =
        env::args().skip(1).partition(|word| word.starts_with('-'));
    let has_flag = |flag: &str| flags.iter().any(|given| given == flag);
    let is_shape = |name: &String| SHAPES.iter().any(|(shape, _)| shape == name);
    if !names.iter().all(is_shape)
        || flags
            .iter()
            .any(|flag| flag != "--quick" && flag != "--compiled")
    {
        bail!(
            "usage: gpu_bench [--quick] [--compiled] [{}] [{}]",
            SHAPES[0].0,
            SHAPES[1].0
        );
    }
    for (name, config) in SHAPES {
        if !names.is_empty() && !names.iter().any(|given| given == name) {
            continue;
        }
        let mut config: Value = serde_json::from_str(config)?;
        let mut sizes = Sizes::FULL;
        if has_flag("--quick") {
            config["num_hidden_layers"] = 2.into();
            sizes = Sizes::QUICK;
        }
        report(name, &config.to_string(), sizes, has_flag("--compiled"))?;
    }
    Ok(())
}

fn report(name: &str, config: &str, sizes: Sizes, compiled: bool) -> Result<()> {
    let mut bench = Bench::load(config, Device::Gpu, sizes)?;
    println!("## The shape of {name} on {}\n", bench.device());
    let error = bench.error_against(&mut Bench::load(config, Device::Cpu, sizes)?)?;
    println!(
        "The logits differ from the CPU's by {:.3}% of their size.\n",
        100.0 * error
    );
    ensure!(error < TOLERANCE, "the GPU disagrees with the CPU");

    let prefill = bench.prefill(sizes.prompt)?;
    let prefill_profile = bench.engine.profile_gpu()?;
    let decode = bench.decode(1, sizes.prompt, Sampling::default())?;
    let profile = bench.engine.profile_gpu()?;
    println!("| tokens/s | decode | prefill |\n| --- | --- | --- |");
    println!("| toolsift, int8 | {:.1} | {prefill:.0} |", decode.speed);
    for mode in ["eager", "compiled"]
        .into_iter()
        .take(1 + usize::from(compiled))
    {
        match transformers(config, sizes, mode) {
            Ok(row) => println!("{row}"),
            Err(error) => println!("| transformers, {mode}: not run ({error}) | | |"),
        }
    }
    let streamed = decode.weight_bytes * decode.speed;
    println!(
        "\nDecoding reads {:.0} GB/s of weights, {:.0}% of the {:.0} GB/s that this GPU can read.",
        streamed / 1e9,
        100.0 * streamed / profile.bandwidth,
        profile.bandwidth / 1e9
    );
    println!(
        "A token takes {:.0} dispatches and reads back {:.0} bytes. Optional features in use: {:?}.\n",
        decode.dispatches, decode.read_bytes, profile.variants
    );
    print_kernels(&profile, &prefill_profile);
    print_other_loads(&mut bench, sizes)
}

fn print_kernels(decode: &GpuProfile, prefill: &GpuProfile) {
    println!("| ms in a pass | decode | prefill |\n| --- | --- | --- |");
    for (kernel, seconds) in &prefill.kernels {
        let decoding = decode.kernels.iter().find(|(other, _)| other == kernel);
        let decoding = decoding.map_or(String::new(), |(_, seconds)| {
            format!("{:.3}", 1e3 * seconds)
        });
        println!("| {kernel} | {decoding} | {:.3} |", 1e3 * seconds);
    }
}

fn print_other_loads(bench: &mut Bench, sizes: Sizes) -> Result<()> {
    let greedy = Sampling::default();
    let sampled = Sampling {
        temperature: 0.7,
        top_p: 0.9,
        ..greedy
    };
    println!("\n| decode | jobs | context | tokens/s |\n| --- | --- | --- | --- |");
    for (label, jobs, context, sampling) in [
        ("top-p", 1, sizes.prompt, sampled),
        ("greedy", 1, sizes.long_prompt, greedy),
        ("greedy", 4, sizes.prompt / 4, greedy),
        ("greedy", 16, sizes.prompt / 16, greedy),
    ] {
        let speed = bench.decode(jobs, context, sampling)?.speed;
        println!("| {label} | {jobs} | {context} | {speed:.1} |");
    }
    let speed = bench.prefill(sizes.long_prompt)?;
    println!(
        "\nA prompt of {} tokens is read at {speed:.0} tokens/s.",
        sizes.long_prompt
    );
    let latency = bench.latency()?;
    println!(
        "A short request takes {:.0} ms alone. Beside that prompt it takes {:.1}x as long, and {:.1}x at worst.\n",
        1e3 * latency.alone,
        latency.median_ratio,
        latency.worst_ratio
    );
    Ok(())
}

/// Runs the same work through `python3`, and returns its row of the table.
fn transformers(config: &str, sizes: Sizes, mode: &str) -> Result<String> {
    let output = Command::new("python3")
        .args(["-c", include_str!("peer.py"), config])
        .args([sizes.prompt, sizes.decoded, sizes.rounds].map(|size| size.to_string()))
        .arg(mode)
        .output()
        .context("python3 is not installed")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}",
        complaint.lines().last().unwrap_or("it failed")
    );
    let figures: Value = serde_json::from_slice(&output.stdout)?;
    let speed = |name: &str| figures[name].as_f64().context("a figure is missing");
    Ok(format!(
        "| transformers {}, bf16, {mode} | {:.1} | {:.0} |",
        figures["version"].as_str().unwrap_or_default(),
        speed("decode")?,
        speed("prefill")?
    ))
}
