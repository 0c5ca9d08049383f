//! The angles of rotary position embeddings.

use std::f32::consts::TAU;

use serde::Deserialize;

use crate::Error;

/// `rope_parameters` or `rope_scaling` in `config.json`.
#[derive(Default, Deserialize)]
pub struct RopeParameters {
    rope_type: Option<String>,
    #[serde(rename = "type")]
    legacy_type: Option<String>,
    rope_theta: Option<f32>,
    factor: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    original_max_position_embeddings: Option<f32>,
}

/// Radians per position for each pair of a head's values.
#[derive(Clone)]
pub struct Rope {
    frequencies: Vec<f32>,
}

impl Rope {
    pub fn new(
        parameters: Option<&RopeParameters>,
        theta: Option<f32>,
        head_size: usize,
    ) -> Result<Self, Error> {
        let unscaled = RopeParameters::default();
        let parameters = parameters.unwrap_or(&unscaled);
        let theta = parameters.rope_theta.or(theta).unwrap_or(10_000.0);
        let frequencies = (0..head_size / 2)
            .map(|pair| theta.powf((2 * pair) as f32 / head_size as f32).recip())
            .map(|frequency| parameters.rescale(frequency))
            .collect::<Result<_, _>>()?;
        Ok(Self { frequencies })
    }

    /// One row of a head's width: the cosines of a position's angles, then their sines.
    pub fn rotation(&self, position: usize) -> impl Iterator<Item = f32> {
        let angles = self
            .frequencies
            .iter()
            .map(move |frequency| position as f32 * frequency);
        angles.clone().map(f32::cos).chain(angles.map(f32::sin))
    }
}

impl RopeParameters {
    fn rescale(&self, frequency: f32) -> Result<f32, Error> {
        let required = |name: &str, value: Option<f32>| {
            value.ok_or_else(|| Error::Config(format!("the rope scaling lacks `{name}`")))
        };
        match self.rope_type.as_deref().or(self.legacy_type.as_deref()) {
            None | Some("default") => Ok(frequency),
            Some("llama3") => {
                let factor = required("factor", self.factor)?;
                let low = required("low_freq_factor", self.low_freq_factor)?;
                let high = required("high_freq_factor", self.high_freq_factor)?;
                let trained_positions = required(
                    "original_max_position_embeddings",
                    self.original_max_position_embeddings,
                )?;
                // Pairs that rotated often during training keep their speed; the rest slow down.
                let turns = trained_positions * frequency / TAU;
                let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
                Ok(kept * frequency + (1.0 - kept) * frequency / factor)
            }
            Some(other) => Err(Error::Unsupported(format!(
                "rope scaling `{other}`; the engine has `default` and `llama3`"
            ))),
        }
    }
}
