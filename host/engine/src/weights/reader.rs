//! Reads safetensors files as a stream, holding no more than a header or one row.

use std::{collections::VecDeque, mem};

use safetensors::tensor::{Metadata, TensorInfo};

use super::{Place, Rows, Weights, rows::Format};
use crate::Error;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// A part of a file that is yet to be read.
enum Section {
    HeaderLength,
    Header {
        bytes: usize,
    },
    Tensor {
        place: Place,
        format: Format,
        row_bytes: usize,
        rows: usize,
        rows_read: usize,
    },
    Unused {
        bytes: usize,
    },
}

impl Section {
    /// The size of the pieces that this section can be read in, and how many are left.
    fn pieces(&self) -> (usize, usize) {
        match *self {
            Self::HeaderLength => (size_of::<u64>(), 1),
            Self::Header { bytes } => (bytes, 1),
            Self::Tensor {
                row_bytes,
                rows,
                rows_read,
                ..
            } => (row_bytes, rows - rows_read),
            Self::Unused { bytes } => (1, bytes),
        }
    }
}

#[derive(Default)]
pub struct SafetensorsReader {
    /// What is known to be left of the current file. Empty between files.
    sections: VecDeque<Section>,
    /// The start of a piece whose end has not arrived.
    partial: Vec<u8>,
}

impl SafetensorsReader {
    pub fn push(&mut self, mut bytes: &[u8], weights: &mut Weights) -> Result<(), Error> {
        while !bytes.is_empty() {
            let section = self.sections.pop_front().unwrap_or(Section::HeaderLength);
            let (piece_bytes, pieces_left) = section.pieces();
            if self.partial.is_empty() && bytes.len() >= piece_bytes {
                let pieces = pieces_left.min(bytes.len() / piece_bytes);
                let (whole, rest) = bytes.split_at(pieces * piece_bytes);
                bytes = rest;
                self.read(section, whole, weights)?;
                continue;
            }
            let (part, rest) = bytes.split_at(bytes.len().min(piece_bytes - self.partial.len()));
            bytes = rest;
            self.partial.extend_from_slice(part);
            if self.partial.len() == piece_bytes {
                let piece = mem::take(&mut self.partial);
                self.read(section, &piece, weights)?;
            } else {
                self.sections.push_front(section);
            }
        }
        Ok(())
    }

    pub fn end_file(&self) -> Result<(), Error> {
        if self.sections.is_empty() {
            Ok(())
        } else {
            Err(Error::Weights("the file is cut short".into()))
        }
    }

    /// Reads whole pieces of `section`, and queues whatever they show to follow.
    fn read(&mut self, section: Section, bytes: &[u8], weights: &mut Weights) -> Result<(), Error> {
        let rest = match section {
            Section::HeaderLength => Section::Header {
                bytes: header_length(bytes)?,
            },
            Section::Header { .. } => return self.read_header(bytes, weights),
            Section::Tensor {
                place,
                format,
                row_bytes,
                rows,
                rows_read,
            } => {
                let arrived = Rows {
                    bytes,
                    format,
                    row_bytes,
                };
                weights.write(place, rows_read, arrived);
                let rows_read = rows_read + arrived.count();
                Section::Tensor {
                    place,
                    format,
                    row_bytes,
                    rows,
                    rows_read,
                }
            }
            Section::Unused { bytes: left } => Section::Unused {
                bytes: left - bytes.len(),
            },
        };
        if rest.pieces().1 > 0 {
            self.sections.push_front(rest);
        }
        Ok(())
    }

    fn read_header(&mut self, json: &[u8], weights: &mut Weights) -> Result<(), Error> {
        // Parsing checks that the tensors tile the data and that their sizes match their shapes.
        let header: Metadata = serde_json::from_slice(json)
            .map_err(|cause| Error::Weights(format!("bad safetensors header: {cause}")))?;
        let mut tensors = Vec::from_iter(header.tensors());
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        for (name, info) in tensors {
            let section = tensor_section(&name, info, weights)?;
            if section.pieces().1 > 0 {
                self.sections.push_back(section);
            }
        }
        Ok(())
    }
}

fn header_length(bytes: &[u8]) -> Result<usize, Error> {
    match u64::from_le(bytemuck::pod_read_unaligned(bytes)) {
        length @ 1..=MAX_HEADER_BYTES => Ok(length as usize),
        _ => Err(Error::Weights(format!(
            "not a safetensors file: it starts with \"{}\"",
            bytes.escape_ascii()
        ))),
    }
}

fn tensor_section(name: &str, info: &TensorInfo, weights: &mut Weights) -> Result<Section, Error> {
    let (start, end) = info.data_offsets;
    let Some(place) = weights.claim(name, &info.shape)? else {
        return Ok(Section::Unused { bytes: end - start });
    };
    let format = Format::of(info.dtype).ok_or_else(|| {
        Error::Weights(format!("`{name}` is {}, not F32, F16 or BF16", info.dtype))
    })?;
    let row_bytes = info.shape[info.shape.len() - 1] * format.bytes();
    Ok(Section::Tensor {
        place,
        format,
        row_bytes,
        rows: (end - start) / row_bytes,
        rows_read: 0,
    })
}
