//! The dense decoder that Llama, Mistral, Qwen, Granite and SmolLM3 share.
//!
//! Activations are `[rows, width]`, with a row for each token of each span of the pass. Only
//! attention tells the spans apart.

use super::Config;
use crate::{
    Error,
    kernels::{Attention, Linear, MatrixId, Norm, Operations, Pairs, Span},
    weights::Weights,
};

pub struct Decoder {
    config: Config,
    embedding: MatrixId,
    layers: Vec<Layer>,
    norm: Norm,
    head: MatrixId,
}

impl Decoder {
    pub fn new(config: Config, weights: &mut Weights) -> Result<Self, Error> {
        let token_matrix = |name: &str, weights: &mut Weights| {
            let parts = [(name.into(), config.vocab_size)];
            weights.matrix(&parts, config.hidden_size, Pairs::NONE)
        };
        let embedding = token_matrix("model.embed_tokens", weights)?;
        let layers = (0..config.attention.layers)
            .map(|index| Layer::new(&config, index, weights))
            .collect::<Result<_, _>>()?;
        let norm = norm(&config, "model.norm".into(), config.hidden_size, weights);
        let head = if config.tied_head {
            embedding
        } else {
            token_matrix("lm_head", weights)?
        };
        Ok(Self {
            config,
            embedding,
            layers,
            norm,
            head,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn forward(&self, pass: &mut dyn Operations) {
        let config = &self.config;
        let mut hidden = pass.embed(self.embedding, config.embedding_multiplier);
        for layer in &self.layers {
            let attended = pass.attend(hidden.clone(), &layer.attention);
            hidden = pass.add_linear(hidden, attended, layer.output, config.residual_multiplier);

            let gated = pass.swiglu(hidden.clone(), layer.mlp.norm, layer.mlp.gate_and_up);
            hidden = pass.add_linear(hidden, gated, layer.mlp.down, config.residual_multiplier);
        }
        pass.score(hidden, self.norm, self.head, config.logit_multiplier);
    }

    /// Returns `[rows, head_size]`, or nothing if the model has no position embedding.
    pub fn rotations(&self, spans: &[Span<'_>]) -> Vec<f32> {
        let Some(rope) = &self.config.rope else {
            return Vec::new();
        };
        let positions = spans.iter().flat_map(Span::positions);
        positions
            .flat_map(|position| rope.rotation(position))
            .collect()
    }
}

struct Layer {
    attention: Attention,
    output: Linear,
    mlp: Mlp,
}

impl Layer {
    fn new(config: &Config, layer: usize, weights: &mut Weights) -> Result<Self, Error> {
        let prefix = format!("model.layers.{layer}");
        let name = |part| format!("{prefix}.self_attn.{part}");
        let shape = config.attention;
        let (query_width, kv_width) = (shape.query_width(), shape.kv_width());
        let qkv = [
            (name("q_proj"), query_width),
            (name("k_proj"), kv_width),
            (name("v_proj"), kv_width),
        ];
        let rotated = Pairs {
            outputs: query_width + kv_width,
            distance: shape.head_size / 2,
        };
        let norm_name = format!("{prefix}.input_layernorm");
        let attention = Attention {
            layer,
            norm: norm(config, norm_name, config.hidden_size, weights),
            qkv: linear(&qkv, config.hidden_size, config.qkv_bias, rotated, weights)?,
            head_norms: config.head_norms.then(|| {
                ["q_norm", "k_norm"].map(|part| norm(config, name(part), shape.head_size, weights))
            }),
            rotates: config.rope.is_some() && config.rotated_layers[layer],
            window: config.windows[layer],
        };
        let output = [(name("o_proj"), config.hidden_size)];
        let has_bias = config.attention_output_bias;
        Ok(Self {
            attention,
            output: linear(&output, query_width, has_bias, Pairs::NONE, weights)?,
            mlp: Mlp::new(config, &prefix, weights)?,
        })
    }
}

struct Mlp {
    norm: Norm,
    gate_and_up: Linear,
    down: Linear,
}

impl Mlp {
    fn new(config: &Config, prefix: &str, weights: &mut Weights) -> Result<Self, Error> {
        let Config {
            hidden_size,
            mlp_size,
            mlp_bias,
            ..
        } = *config;
        let name = |part| format!("{prefix}.{part}");
        let (gate_and_up, down) = if config.fused_mlp {
            (
                vec![(name("shared_mlp.input_linear"), 2 * mlp_size)],
                name("shared_mlp.output_linear"),
            )
        } else {
            let parts = vec![
                (name("mlp.gate_proj"), mlp_size),
                (name("mlp.up_proj"), mlp_size),
            ];
            (parts, name("mlp.down_proj"))
        };
        let gated = Pairs {
            outputs: 2 * mlp_size,
            distance: mlp_size,
        };
        let down = [(down, hidden_size)];
        Ok(Self {
            norm: norm(
                config,
                name("post_attention_layernorm"),
                hidden_size,
                weights,
            ),
            gate_and_up: linear(&gate_and_up, hidden_size, mlp_bias, gated, weights)?,
            down: linear(&down, mlp_size, mlp_bias, Pairs::NONE, weights)?,
        })
    }
}

fn linear(
    parts: &[(String, usize)],
    inputs: usize,
    has_bias: bool,
    pairs: Pairs,
    weights: &mut Weights,
) -> Result<Linear, Error> {
    Ok(Linear {
        matrix: weights.matrix(parts, inputs, pairs)?,
        bias: has_bias.then(|| weights.vector(parts, "bias")),
    })
}

fn norm(config: &Config, name: String, width: usize, weights: &mut Weights) -> Norm {
    Norm {
        weight: weights.vector(&[(name, width)], "weight"),
        epsilon: config.norm_epsilon,
    }
}
