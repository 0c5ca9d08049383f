//! Times a pass's kernels and the GPU's memory, for benchmarks.

use std::time::Instant;

use burn::tensor::wgpu::wgpu;

use super::{
    Gpu,
    buffer::Buffer,
    plan,
    shader::{Shader, wgsl},
};
use crate::Error;

/// Each timing is the median of this many submissions.
const ROUNDS: usize = 5;
/// A submission repeats its work to take about this long, which hides the cost of submitting it.
const SUBMISSION_SECONDS: f64 = 0.02;
const MAX_REPEATS: usize = 64;
/// Far more than any GPU's caches hold.
const READ_BYTES: usize = 960 << 20;
/// The loads of 16 bytes that each of `read.wgsl`'s 256 threads makes.
const READ_LOADS: usize = 8;

/// Where a forward pass on a GPU spends its time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuProfile {
    /// Each step of the decoder with its seconds over all layers, the gaps between dispatches included.
    pub kernels: Vec<(&'static str, f64)>,
    /// Bytes a second for a shader that only reads a large buffer.
    pub bandwidth: f64,
    /// The optional GPU features that the kernels use.
    pub variants: Vec<&'static str>,
}

impl Gpu {
    /// Replays the latest pass one kind of kernel at a time, which leaves nonsense in the cache.
    pub(crate) fn profile(&mut self) -> Result<GpuProfile, Error> {
        let (key, shape) = self
            .latest
            .ok_or_else(|| Error::device("there is no pass to profile"))?;
        let plan = &self.plans[&key];
        let mut kernels: Vec<(&'static str, f64)> = Vec::new();
        for label in plan.iter().map(|dispatch| dispatch.label) {
            if kernels.iter().all(|&(timed, _)| timed != label) {
                let seconds = self.time(|encoder| {
                    plan::encode(
                        encoder,
                        plan.iter().filter(|dispatch| dispatch.label == label),
                        shape,
                    );
                })?;
                kernels.push((label, seconds));
            }
        }
        let profile = GpuProfile {
            kernels,
            bandwidth: self.bandwidth()?,
            variants: self.variants.names(),
        };
        Ok(profile)
    }

    fn bandwidth(&self) -> Result<f64, Error> {
        let workgroup_words = 256 * READ_LOADS * 4;
        let workgroups = self.adapter.binding_bytes.min(READ_BYTES) / (4 * workgroup_words);
        let input = Buffer::new(&self.adapter, [workgroups, workgroup_words])?;
        let kernel = Shader::default()
            .piece(wgsl!("read"))
            .size("LOADS", READ_LOADS)
            .buffer("input", &input)
            .buffer("output", &self.tokens)
            .build(&self.adapter);
        let seconds = self.time(|encoder| {
            kernel.dispatch(
                &mut encoder.begin_compute_pass(&Default::default()),
                [workgroups, 1, 1],
            );
        })?;
        Ok(input.raw.size() as f64 / seconds)
    }

    /// The seconds that the GPU takes for what `encode` records.
    fn time(&self, encode: impl Fn(&mut wgpu::CommandEncoder)) -> Result<f64, Error> {
        let run = |repeats: usize| {
            let mut encoder = self.adapter.encoder();
            (0..repeats).for_each(|_| encode(&mut encoder));
            let commands = encoder.finish();
            let start = Instant::now();
            self.adapter.queue.submit([commands]);
            self.adapter.wait()?;
            self.adapter.check()?;
            Ok(start.elapsed().as_secs_f64() / repeats as f64)
        };
        run(1)?;
        let repeats = ((SUBMISSION_SECONDS / run(1)?) as usize).clamp(1, MAX_REPEATS);
        let mut seconds = (0..ROUNDS)
            .map(|_| run(repeats))
            .collect::<Result<Vec<f64>, Error>>()?;
        seconds.sort_by(f64::total_cmp);
        Ok(seconds[ROUNDS / 2])
    }
}
