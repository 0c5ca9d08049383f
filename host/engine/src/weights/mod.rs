//! Routes a checkpoint's tensors to the places that the decoder declared for them.

mod reader;
mod rows;
mod seeded;

use std::collections::BTreeMap;

pub use reader::SafetensorsReader;
#[cfg(test)]
pub use rows::Format;
pub use rows::Rows;

use crate::{
    Error,
    kernels::{Kernels, MatrixId, MatrixShape, Pairs, VectorId},
};

/// Where one of the checkpoint's tensors goes.
#[derive(Clone, Copy)]
enum Place {
    Matrix { id: MatrixId, first_row: usize },
    Vector { id: VectorId, offset: usize },
}

/// The weights while they load.
pub struct Weights {
    kernels: Box<dyn Kernels>,
    vectors: Vec<Vec<f32>>,
    /// The shape and place of each tensor that has not arrived yet, by name.
    awaited: BTreeMap<String, (Vec<usize>, Place)>,
}

impl Weights {
    pub fn new(kernels: Box<dyn Kernels>) -> Self {
        Self {
            kernels,
            vectors: Vec::new(),
            awaited: BTreeMap::new(),
        }
    }

    /// Declares a matrix that stacks the weights of modules, given by name and number of rows.
    pub fn matrix(
        &mut self,
        parts: &[(String, usize)],
        inputs: usize,
        pairs: Pairs,
    ) -> Result<MatrixId, Error> {
        let outputs = parts.iter().map(|(_, rows)| rows).sum();
        let id = self.kernels.add_matrix(MatrixShape {
            outputs,
            inputs,
            pairs,
        })?;
        let mut first_row = 0;
        for (module, rows) in parts {
            let place = Place::Matrix { id, first_row };
            self.awaited
                .insert(format!("{module}.weight"), (vec![*rows, inputs], place));
            first_row += rows;
        }
        Ok(id)
    }

    /// Declares a vector that joins one parameter of modules, given by name and length.
    pub fn vector(&mut self, parts: &[(String, usize)], parameter: &str) -> VectorId {
        let id = VectorId(self.vectors.len());
        let mut offset = 0;
        for (module, length) in parts {
            let place = Place::Vector { id, offset };
            self.awaited
                .insert(format!("{module}.{parameter}"), (vec![*length], place));
            offset += length;
        }
        self.vectors.push(vec![0.0; offset]);
        id
    }

    /// Finds a tensor's place. Like transformers, ignores tensors that the model has no use for.
    fn claim(&mut self, name: &str, shape: &[usize]) -> Result<Option<Place>, Error> {
        match self.awaited.remove(name) {
            Some((expected, _)) if expected != shape => Err(Error::Weights(format!(
                "`{name}` has the shape {shape:?}, but the configuration implies {expected:?}"
            ))),
            found => Ok(found.map(|(_, place)| place)),
        }
    }

    /// Stores the rows of a tensor that follow its first `rows_before`. A vector is one row.
    fn write(&mut self, place: Place, rows_before: usize, rows: Rows<'_>) {
        match place {
            Place::Matrix { id, first_row } => {
                self.kernels.write_rows(id, first_row + rows_before, rows);
            }
            Place::Vector { id, offset } => rows.read(0, &mut self.vectors[id.0][offset..]),
        }
    }

    /// Returns the device, which now holds all the weights.
    pub fn finish(mut self) -> Result<Box<dyn Kernels>, Error> {
        if let Some(name) = self.awaited.keys().next() {
            let count = self.awaited.len();
            return Err(Error::Weights(format!(
                "`{name}` is missing ({count} missing in all)"
            )));
        }
        self.kernels.write_vectors(self.vectors)?;
        Ok(self.kernels)
    }
}
