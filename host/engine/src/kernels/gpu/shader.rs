//! Launches the WGSL kernels on burn's tensors.

use burn::{
    backend::{
        Wgpu,
        wgpu::{CubeDim, CubeTensor, KernelSource, SourceKernel, SourceTemplate, into_contiguous},
    },
    cubecl::{CubeCount, prelude::KernelId, server::KernelArguments},
    tensor::{Int, Tensor},
};

/// A tensor's memory, row by row.
pub type Buffer = CubeTensor;

pub fn floats(tensor: Tensor<2>) -> Buffer {
    into_contiguous(
        tensor
            .try_into_primitive::<Wgpu>()
            .expect("the decoder keeps to this device"),
    )
}

pub fn integers(tensor: Tensor<1, Int>) -> Buffer {
    tensor
        .try_into_primitive::<Wgpu>()
        .expect("the tensor was made on this device")
}

pub fn tensor(buffer: Buffer) -> Tensor<2> {
    Tensor::from_primitive::<Wgpu>(buffer)
}

/// WGSL text, and the constants that it is specialised for. Each combination is compiled once.
///
/// Sizes that vary between passes are never constants. Every binding is `read_write`, because burn
/// carves tensors out of shared buffers and wgpu allows a buffer only one kind of use at a time.
#[derive(Clone, Debug)]
pub struct Shader {
    sources: Vec<&'static str>,
    constants: Vec<(&'static str, Constant)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Constant {
    Size(usize),
    FloatBits(u32),
}

impl Shader {
    pub fn new(sources: &[&'static str]) -> Self {
        Self {
            sources: sources.to_vec(),
            constants: Vec::new(),
        }
    }

    pub fn size(mut self, name: &'static str, value: usize) -> Self {
        self.constants.push((name, Constant::Size(value)));
        self
    }

    pub fn float(mut self, name: &'static str, value: f32) -> Self {
        self.constants
            .push((name, Constant::FloatBits(value.to_bits())));
        self
    }

    /// Queues a grid of workgroups, with the buffers bound in order.
    pub fn launch(self, [columns, rows]: [usize; 2], buffers: &[&Buffer]) {
        let bindings = buffers
            .iter()
            .map(|buffer| buffer.handle.clone().binding())
            .collect();
        buffers[0].client.launch(
            // The workgroup size that counts is the one in the WGSL.
            Box::new(SourceKernel::new(self, CubeDim::new_1d(64))),
            CubeCount::Static(columns as u32, rows as u32, 1),
            KernelArguments::new().with_buffers(bindings),
        );
    }
}

impl KernelSource for Shader {
    fn source(&self) -> SourceTemplate {
        let constants = self
            .constants
            .iter()
            .map(|(name, constant)| match *constant {
                Constant::Size(value) => format!("const {name} = {value}u;\n"),
                Constant::FloatBits(bits) => {
                    format!("const {name} = {:e}f;\n", f32::from_bits(bits))
                }
            });
        SourceTemplate::new(constants.collect::<String>() + &self.sources.concat())
    }

    fn id(&self) -> KernelId {
        // Addresses stand in for the texts, which are too long to hash at every launch.
        let sources: Vec<usize> = self
            .sources
            .iter()
            .map(|source| source.as_ptr().addr())
            .collect();
        KernelId::new::<Self>().info((sources, self.constants.clone()))
    }

    fn lang(&self) -> &'static str {
        "wgsl"
    }
}
