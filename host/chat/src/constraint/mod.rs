//! Grammars for a turn's output.

/// A grammar for a turn's whole output.
#[derive(Clone, Debug)]
pub struct Constraint {
    gbnf: String,
}

impl Constraint {
    /// The grammar in GBNF, which llama-server, vLLM and SGLang all read.
    pub fn gbnf(&self) -> String {
        self.gbnf.clone()
    }
}
