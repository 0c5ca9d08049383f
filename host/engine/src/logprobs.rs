//! The log-probabilities of a generated token and of its likeliest alternatives.

/// Natural logarithms of the model's own probabilities, before biases, penalties, masks and
/// temperature.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Logprobs {
    /// That of the token that was generated.
    pub chosen: f32,
    /// The likeliest tokens with theirs, the likeliest first.
    pub top: Vec<(u32, f32)>,
}

impl Logprobs {
    pub(crate) fn new(logits: &[f32], token: u32, top_tokens: usize) -> Self {
        let largest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let weights = logits.iter().map(|logit| (logit - largest).exp());
        let log_total = weights.map(f64::from).sum::<f64>().ln() as f32;
        let logprob = |token: u32| logits[token as usize] - largest - log_total;

        let likeliest_first = |left: &u32, right: &u32| {
            let by_logit = logits[*right as usize].total_cmp(&logits[*left as usize]);
            by_logit.then(left.cmp(right))
        };
        let mut top = Vec::from_iter(0..logits.len() as u32);
        if top_tokens < top.len() {
            top.select_nth_unstable_by(top_tokens, likeliest_first);
            top.truncate(top_tokens);
        }
        top.sort_unstable_by(likeliest_first);
        Self {
            chosen: logprob(token),
            top: top.iter().map(|&token| (token, logprob(token))).collect(),
        }
    }
}
