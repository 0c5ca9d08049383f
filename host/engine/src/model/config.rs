//! Reads `config.json` into the few facts that tell the supported architectures apart.

use serde::{Deserialize, de::IgnoredAny};

use super::rope::{Rope, RopeParameters};
use crate::{Error, kernels::AttentionShape};

const SUPPORTED: &str =
    "llama, mistral, qwen2, qwen3, smollm3, granite and all-attention granitemoehybrid";

/// Far above any real model, and low enough that products of sizes cannot overflow.
const MAX_WIDTH: usize = 1 << 20;
const MAX_COUNT: usize = 1 << 10;

/// A dense decoder, described without reference to its family.
#[derive(Clone)]
pub struct Config {
    pub architecture: String,
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub mlp_size: usize,
    pub max_positions: usize,
    pub attention: AttentionShape,
    /// For each layer, how many positions a token sees, its own included, if not all.
    pub windows: Vec<Option<usize>>,
    pub rope: Option<Rope>,
    /// For each layer, whether `rope` applies to it.
    pub rotated_layers: Vec<bool>,
    pub norm_epsilon: f32,
    /// Whether each query and key head is normalised.
    pub head_norms: bool,
    pub qkv_bias: bool,
    pub attention_output_bias: bool,
    pub mlp_bias: bool,
    /// Whether the checkpoint holds the MLP's gate and up projections as one tensor.
    pub fused_mlp: bool,
    pub tied_head: bool,
    pub embedding_multiplier: f32,
    pub residual_multiplier: f32,
    pub logit_multiplier: f32,
}

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Llama,
    Mistral,
    Qwen2,
    Qwen3,
    SmolLm3,
    Granite,
    Granite4,
}

/// Read first, so that another architecture is refused by name rather than for a missing field.
#[derive(Deserialize)]
struct Identity {
    model_type: String,
    architectures: Option<Vec<String>>,
    quantization_config: Option<IgnoredAny>,
}

/// The fields as transformers names them.
#[derive(Deserialize)]
struct Fields {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    shared_intermediate_size: Option<usize>,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: usize,
    rms_norm_eps: Option<f32>,
    hidden_act: Option<String>,
    layer_types: Option<Vec<String>>,
    num_local_experts: Option<usize>,
    sliding_window: Option<usize>,
    max_window_layers: Option<usize>,
    position_embedding_type: Option<String>,
    /// Despite its name, one marks a layer that has rope.
    no_rope_layers: Option<Vec<u8>>,
    no_rope_layer_interval: Option<usize>,
    rope_theta: Option<f32>,
    rope_scaling: Option<RopeParameters>,
    rope_parameters: Option<RopeParameters>,
    embedding_multiplier: Option<f32>,
    attention_multiplier: Option<f32>,
    residual_multiplier: Option<f32>,
    logits_scaling: Option<f32>,
    tie_word_embeddings: Option<bool>,
    #[serde(default)]
    use_sliding_window: bool,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
}

impl Config {
    pub fn parse(json: &str) -> Result<Self, Error> {
        let json = json.trim_start_matches('\u{feff}');
        let malformed = |error: serde_json::Error| Error::Config(error.to_string());
        let identity: Identity = serde_json::from_str(json).map_err(malformed)?;
        let family = identity.family()?;
        let fields: Fields = serde_json::from_str(json).map_err(malformed)?;
        fields.check_supported(family)?;

        let attention = fields.attention(family)?;
        let mlp_size = match family {
            Family::Granite4 => fields.shared_intermediate_size.unwrap_or(1024),
            _ => fields.intermediate_size,
        };
        Ok(Self {
            architecture: identity.model_type,
            vocab_size: size("vocab_size", fields.vocab_size, 1, MAX_WIDTH)?,
            hidden_size: size("hidden_size", fields.hidden_size, 4, MAX_WIDTH)?,
            mlp_size: size("intermediate_size", mlp_size, 4, MAX_WIDTH)?,
            max_positions: fields.max_position_embeddings,
            attention,
            windows: fields.windows(family)?,
            rope: fields.rope(family, attention.head_size)?,
            rotated_layers: fields.rotated_layers(family)?,
            norm_epsilon: fields.rms_norm_eps.unwrap_or(1e-6),
            head_norms: family == Family::Qwen3,
            qkv_bias: fields.attention_bias || family == Family::Qwen2,
            attention_output_bias: fields.attention_bias && family != Family::Qwen2,
            mlp_bias: fields.mlp_bias,
            fused_mlp: family == Family::Granite4,
            tied_head: fields
                .tie_word_embeddings
                .unwrap_or(family == Family::SmolLm3),
            embedding_multiplier: fields.embedding_multiplier.unwrap_or(1.0),
            residual_multiplier: fields.residual_multiplier.unwrap_or(1.0),
            logit_multiplier: fields.logits_scaling.unwrap_or(1.0).recip(),
        })
    }

    /// The weights in one layer's matrices.
    pub fn layer_weights(&self) -> u64 {
        let shape = self.attention;
        let widths = shape.qkv_width() + shape.query_width() + 3 * self.mlp_size;
        self.hidden_size as u64 * widths as u64
    }
}

impl Identity {
    fn family(&self) -> Result<Family, Error> {
        let family = match self.model_type.as_str() {
            "llama" => Family::Llama,
            "mistral" => Family::Mistral,
            "qwen2" => Family::Qwen2,
            "qwen3" => Family::Qwen3,
            "smollm3" => Family::SmolLm3,
            "granite" => Family::Granite,
            "granitemoehybrid" => Family::Granite4,
            other => {
                let class = self.architectures.iter().flatten().next();
                let class = class.map(|class| format!(" ({class})")).unwrap_or_default();
                return Err(Error::Unsupported(format!(
                    "architecture `{other}`{class}; the engine runs {SUPPORTED}"
                )));
            }
        };
        if self.quantization_config.is_some() {
            return Err(Error::Unsupported(
                "the checkpoint has a `quantization_config`; use the unquantised one".into(),
            ));
        }
        Ok(family)
    }
}

impl Fields {
    fn check_supported(&self, family: Family) -> Result<(), Error> {
        let is_attention = |kind: &&String| {
            matches!(
                kind.as_str(),
                "attention" | "full_attention" | "sliding_attention"
            )
        };
        let other_layer = self
            .layer_types
            .iter()
            .flatten()
            .find(|kind| !is_attention(kind));
        let activation = self.hidden_act.as_deref().unwrap_or("silu");

        let feature = if let Some(kind) = other_layer {
            format!("`{kind}` layers")
        } else if family == Family::Granite4 && self.layer_types.is_none() {
            "`mamba` layers".into()
        } else if self.num_local_experts.is_some_and(|experts| experts > 0) {
            "a mixture of experts".into()
        } else if !matches!(activation, "silu" | "swish") {
            format!("the activation `{activation}`")
        } else {
            return Ok(());
        };
        Err(Error::Unsupported(format!(
            "it has {feature}; the engine runs {SUPPORTED}"
        )))
    }

    fn attention(&self, family: Family) -> Result<AttentionShape, Error> {
        let heads = size(
            "num_attention_heads",
            self.num_attention_heads,
            1,
            MAX_COUNT,
        )?;
        let kv_heads = self.num_key_value_heads.unwrap_or(heads);
        if !heads.is_multiple_of(kv_heads) {
            return Err(Error::Config(format!(
                "{heads} attention heads cannot share {kv_heads} key-value heads evenly"
            )));
        }
        let head_size = self.head_dim.unwrap_or(match family {
            Family::Qwen3 => 128,
            _ => self.hidden_size / heads,
        });
        Ok(AttentionShape {
            layers: size("num_hidden_layers", self.num_hidden_layers, 1, MAX_COUNT)?,
            heads,
            kv_heads,
            head_size: size("head_dim", head_size, 4, MAX_COUNT)?,
            scale: match family {
                Family::Granite | Family::Granite4 => self.attention_multiplier.unwrap_or(1.0),
                _ => (head_size as f32).sqrt().recip(),
            },
        })
    }

    fn windows(&self, family: Family) -> Result<Vec<Option<usize>>, Error> {
        let rotated_layers = self.rotated_layers(family)?;
        let slides = |layer: usize| match (family, &self.layer_types) {
            (Family::Mistral, _) => true,
            _ if !self.use_sliding_window => false,
            (_, Some(kinds)) => kinds
                .get(layer)
                .is_some_and(|kind| kind == "sliding_attention"),
            (Family::SmolLm3, None) => !rotated_layers[layer],
            (_, None) => layer >= self.max_window_layers.unwrap_or(28),
        };
        let window = |layer| {
            let window = self.sliding_window.filter(|_| slides(layer));
            window
                .map(|window| size("sliding_window", window, 1, MAX_WIDTH))
                .transpose()
        };
        (0..self.num_hidden_layers).map(window).collect()
    }

    fn rotated_layers(&self, family: Family) -> Result<Vec<bool>, Error> {
        let layers = self.num_hidden_layers;
        if family != Family::SmolLm3 {
            return Ok(vec![true; layers]);
        }
        let interval = self.no_rope_layer_interval.unwrap_or(4);
        match &self.no_rope_layers {
            Some(marks) if marks.len() < layers => Err(Error::Config(format!(
                "`no_rope_layers` has {} entries for {layers} layers",
                marks.len()
            ))),
            Some(marks) => Ok(marks.iter().map(|&mark| mark != 0).collect()),
            None => Ok(Vec::from_iter(
                (1..=layers).map(|count| !count.is_multiple_of(interval)),
            )),
        }
    }

    fn rope(&self, family: Family, head_size: usize) -> Result<Option<Rope>, Error> {
        if family == Family::Granite4 && self.position_embedding_type.as_deref() != Some("rope") {
            return Ok(None);
        }
        // transformers 5 writes `rope_parameters`; earlier versions wrote the other two fields.
        let parameters = self.rope_scaling.as_ref().or(self.rope_parameters.as_ref());
        let usual_theta = (family == Family::SmolLm3).then_some(2e6);
        Rope::new(parameters, self.rope_theta.or(usual_theta), head_size).map(Some)
    }
}

/// Checks a size. Widths must be multiples of four because the GPU reads four values at a time.
fn size(name: &str, value: usize, step: usize, limit: usize) -> Result<usize, Error> {
    if !(1..=limit).contains(&value) {
        Err(Error::Config(format!(
            "`{name}` is {value}, outside 1 to {limit}"
        )))
    } else if !value.is_multiple_of(step) {
        Err(Error::Unsupported(format!(
            "`{name}` is {value}, not a multiple of {step}"
        )))
    } else {
        Ok(value)
    }
}
