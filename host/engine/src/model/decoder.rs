//! The dense decoder that Llama, Mistral, Qwen and Granite share.
//!
//! Activations are `[rows, width]`, with a row for each token of each span of the pass. Only
//! attention tells the spans apart.

use burn::tensor::{Int, Tensor, TensorData};

use super::Config;
use crate::{
    Error,
    kernels::{AttentionShape, Kernels, MatrixId, Span},
    weights::{VectorId, Weights},
};

/// What the parts of the decoder need during one forward pass.
pub struct Pass<'a> {
    pub kernels: &'a mut dyn Kernels,
    pub vectors: &'a [Tensor<2>],
    pub spans: &'a [Span<'a>],
}

pub struct Decoder {
    config: Config,
    embedding: MatrixId,
    layers: Vec<Layer>,
    norm: Norm,
    head: MatrixId,
}

impl Decoder {
    pub fn new(config: Config, weights: &mut Weights) -> Result<Self, Error> {
        let Config {
            vocab_size,
            hidden_size,
            ..
        } = config;
        let embedding =
            weights.matrix(&[("model.embed_tokens".into(), vocab_size)], hidden_size)?;
        let layers = (0..config.attention.layers)
            .map(|index| Layer::new(&config, index, weights))
            .collect::<Result<_, _>>()?;
        let norm = Norm::new(&config, "model.norm".into(), hidden_size, weights);
        let head = if config.tied_head {
            embedding
        } else {
            weights.matrix(&[("lm_head".into(), vocab_size)], hidden_size)?
        };
        Ok(Self {
            config,
            embedding,
            layers,
            norm,
            head,
        })
    }

    /// Returns `[scored rows, vocab_size]`, unless no span asks for logits.
    pub fn forward(&self, pass: &mut Pass<'_>) -> Option<Tensor<2>> {
        let tokens: Vec<u32> = pass
            .spans
            .iter()
            .flat_map(|span| span.tokens)
            .copied()
            .collect();
        let rotations = self.rotations(pass, tokens.len());

        let embedded = pass.kernels.embed(self.embedding, &tokens);
        let mut hidden = scale(embedded, self.config.embedding_multiplier);
        for layer in &self.layers {
            hidden = layer.forward(pass, hidden, rotations.as_ref());
        }

        let hidden = scored_rows(pass, hidden)?;
        let hidden = scale(
            self.norm.forward(pass, hidden),
            self.config.logit_multiplier,
        );
        Some(pass.kernels.linear(hidden, self.head))
    }

    /// Returns `[rows, head_size]`, unless the model has no position embedding.
    fn rotations(&self, pass: &Pass<'_>, rows: usize) -> Option<Tensor<2>> {
        let rope = self.config.rope.as_ref()?;
        let positions = pass.spans.iter().flat_map(Span::positions);
        let values: Vec<f32> = positions
            .flat_map(|position| rope.rotation(position))
            .collect();
        let data = TensorData::new(values, [rows, self.config.attention.head_size]);
        Some(Tensor::from_data(data, pass.kernels.device()))
    }
}

struct Layer {
    attention_norm: Norm,
    attention: Attention,
    mlp_norm: Norm,
    mlp: Mlp,
    residual_multiplier: f32,
}

impl Layer {
    fn new(config: &Config, index: usize, weights: &mut Weights) -> Result<Self, Error> {
        let prefix = format!("model.layers.{index}");
        let mut norm = |name| {
            Norm::new(
                config,
                format!("{prefix}.{name}"),
                config.hidden_size,
                weights,
            )
        };
        Ok(Self {
            attention_norm: norm("input_layernorm"),
            mlp_norm: norm("post_attention_layernorm"),
            attention: Attention::new(config, index, &prefix, weights)?,
            mlp: Mlp::new(config, &prefix, weights)?,
            residual_multiplier: config.residual_multiplier,
        })
    }

    fn forward(
        &self,
        pass: &mut Pass<'_>,
        hidden: Tensor<2>,
        rotations: Option<&Tensor<2>>,
    ) -> Tensor<2> {
        let normed = self.attention_norm.forward(pass, hidden.clone());
        let update = self.attention.forward(pass, normed, rotations);
        let hidden = hidden + scale(update, self.residual_multiplier);

        let normed = self.mlp_norm.forward(pass, hidden.clone());
        let update = self.mlp.forward(pass, normed);
        hidden + scale(update, self.residual_multiplier)
    }
}

struct Attention {
    qkv: Linear,
    /// For queries and for keys.
    head_norms: Option<[Norm; 2]>,
    output: Linear,
    shape: AttentionShape,
    layer: usize,
    window: Option<usize>,
}

impl Attention {
    fn new(
        config: &Config,
        layer: usize,
        prefix: &str,
        weights: &mut Weights,
    ) -> Result<Self, Error> {
        let name = |part| format!("{prefix}.self_attn.{part}");
        let shape = config.attention;
        let (query_width, kv_width) = (shape.query_width(), shape.kv_width());
        let qkv = [
            (name("q_proj"), query_width),
            (name("k_proj"), kv_width),
            (name("v_proj"), kv_width),
        ];
        let output = [(name("o_proj"), config.hidden_size)];
        Ok(Self {
            qkv: Linear::new(&qkv, config.hidden_size, config.qkv_bias, weights)?,
            head_norms: config.head_norms.then(|| {
                ["q_norm", "k_norm"]
                    .map(|part| Norm::new(config, name(part), shape.head_size, weights))
            }),
            output: Linear::new(&output, query_width, config.attention_output_bias, weights)?,
            shape,
            layer,
            window: config.windows[layer],
        })
    }

    fn forward(
        &self,
        pass: &mut Pass<'_>,
        input: Tensor<2>,
        rotations: Option<&Tensor<2>>,
    ) -> Tensor<2> {
        let mut qkv = self.qkv.forward(pass, input);
        if let Some(norms) = &self.head_norms {
            qkv = self.normalise_heads(pass, qkv, norms);
        }
        if let Some(rotations) = rotations {
            qkv = pass.kernels.rotate(qkv, rotations.clone());
        }
        let attended = pass
            .kernels
            .attend(qkv, self.layer, self.window, pass.spans);
        self.output.forward(pass, attended)
    }

    fn normalise_heads(&self, pass: &mut Pass<'_>, qkv: Tensor<2>, norms: &[Norm; 2]) -> Tensor<2> {
        let widths = vec![
            self.shape.query_width(),
            self.shape.kv_width(),
            self.shape.kv_width(),
        ];
        let mut parts = qkv.split_with_sizes(widths, 1);
        for (part, norm) in parts.iter_mut().zip(norms) {
            let [rows, width] = part.dims();
            let head_size = self.shape.head_size;
            let heads = part.clone().reshape([rows * width / head_size, head_size]);
            *part = norm.forward(pass, heads).reshape([rows, width]);
        }
        Tensor::cat(parts, 1)
    }
}

struct Mlp {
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
        Ok(Self {
            gate_and_up: Linear::new(&gate_and_up, hidden_size, mlp_bias, weights)?,
            down: Linear::new(&[(down, hidden_size)], mlp_size, mlp_bias, weights)?,
        })
    }

    fn forward(&self, pass: &mut Pass<'_>, input: Tensor<2>) -> Tensor<2> {
        let gate_and_up = self.gate_and_up.forward(pass, input);
        let gated = pass.kernels.swiglu(gate_and_up);
        self.down.forward(pass, gated)
    }
}

/// One or more of the checkpoint's linear layers that read the same input, run as one.
struct Linear {
    matrix: MatrixId,
    bias: Option<VectorId>,
}

impl Linear {
    fn new(
        parts: &[(String, usize)],
        inputs: usize,
        has_bias: bool,
        weights: &mut Weights,
    ) -> Result<Self, Error> {
        Ok(Self {
            matrix: weights.matrix(parts, inputs)?,
            bias: has_bias.then(|| weights.vector(parts, "bias")),
        })
    }

    fn forward(&self, pass: &mut Pass<'_>, input: Tensor<2>) -> Tensor<2> {
        let output = pass.kernels.linear(input, self.matrix);
        match self.bias {
            Some(bias) => output + pass.vectors[bias.0].clone(),
            None => output,
        }
    }
}

struct Norm {
    weight: VectorId,
    epsilon: f32,
}

impl Norm {
    fn new(config: &Config, name: String, width: usize, weights: &mut Weights) -> Self {
        Self {
            weight: weights.vector(&[(name, width)], "weight"),
            epsilon: config.norm_epsilon,
        }
    }

    fn forward(&self, pass: &mut Pass<'_>, input: Tensor<2>) -> Tensor<2> {
        pass.kernels
            .rms_norm(input, pass.vectors[self.weight.0].clone(), self.epsilon)
    }
}

/// Keeps the rows whose logits are wanted: the head is too large to run on a whole prompt.
fn scored_rows(pass: &Pass<'_>, hidden: Tensor<2>) -> Option<Tensor<2>> {
    let mut rows = Vec::new();
    let mut end = 0;
    for span in pass.spans {
        end += span.tokens.len() as i32;
        rows.extend(end - span.scored as i32..end);
    }
    match rows.len() {
        0 => None,
        count if count == end as usize => Some(hidden),
        _ => Some(hidden.select(
            0,
            Tensor::<1, Int>::from_data(&rows[..], pass.kernels.device()),
        )),
    }
}

fn scale(tensor: Tensor<2>, factor: f32) -> Tensor<2> {
    if factor == 1.0 {
        tensor
    } else {
        tensor * factor
    }
}
