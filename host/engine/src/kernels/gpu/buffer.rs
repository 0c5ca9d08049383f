//! burn's tensors as wgpu sees them.

use burn::{
    backend::{
        Wgpu,
        wgpu::{AutoCompiler, CubeTensor},
    },
    cubecl::wgpu::WgpuServer,
    tensor::{Tensor, wgpu::wgpu},
};
use futures::channel::oneshot;

use super::adapter::Adapter;
use crate::Error;

/// A tensor with a wgpu buffer to itself.
///
/// Tensors from burn's pools share buffers, and wgpu allows a buffer only one kind of use in a
/// dispatch. With its own buffer a tensor can be bound as read-only, which needs no barrier.
#[derive(Clone)]
pub struct Buffer {
    pub tensor: Tensor<2>,
    pub raw: wgpu::Buffer,
}

impl Buffer {
    /// Allocates `[rows, width]` words of 32 bits.
    pub fn new(adapter: &Adapter, [rows, width]: [usize; 2]) -> Result<Self, Error> {
        let bytes = rows as u64 * width as u64 * 4;
        if bytes > adapter.binding_bytes as u64 {
            return Err(Error::Device(format!(
                "the model needs a buffer of {bytes} bytes, but this GPU binds at most {}",
                adapter.binding_bytes
            )));
        }
        let client = primitive(Tensor::empty([1, 1], &adapter.burn)).client;
        let allocate = |shape| Tensor::empty(shape, &adapter.burn);
        let buffer = Self::of(client.memory_dedicated_allocation([rows, width], allocate));
        adapter.check()?;
        buffer
    }

    /// The buffer of a tensor that [`new`](Self::new) allocated.
    pub fn of(tensor: Tensor<2>) -> Result<Self, Error> {
        let CubeTensor { client, handle, .. } = primitive(tensor.clone());
        let memory = client
            .get_resource::<WgpuServer<AutoCompiler>>(handle)
            .map_err(Error::device)?;
        let raw = memory.resource().buffer.clone();
        Ok(Self { tensor, raw })
    }

    pub fn row_bytes(&self) -> u64 {
        self.tensor.dims()[1] as u64 * 4
    }
}

fn primitive(tensor: Tensor<2>) -> CubeTensor {
    tensor
        .try_into_primitive::<Wgpu>()
        .expect("the decoder keeps to this device")
}

/// Memory that the GPU copies results to, and the host reads.
pub struct Readback(wgpu::Buffer);

impl Readback {
    pub fn new(adapter: &Adapter, bytes: u64) -> Self {
        Self(adapter.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes,
            usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        }))
    }

    pub fn copy(&self, encoder: &mut wgpu::CommandEncoder, from: &Buffer, offset: u64, bytes: u64) {
        encoder.copy_buffer_to_buffer(&from.raw, offset, &self.0, 0, bytes);
    }

    /// Waits for the submitted copy, and returns its first bytes.
    pub async fn read<T: bytemuck::Pod>(
        &self,
        adapter: &Adapter,
        bytes: u64,
    ) -> Result<Vec<T>, Error> {
        let (sender, mapped) = oneshot::channel();
        self.0.map_async(wgpu::MapMode::Read, ..bytes, |result| {
            sender.send(result).ok();
        });
        adapter.wait()?;
        let mapped = mapped.await.map_err(Error::device)?;
        let values = mapped.map_err(Error::device).and_then(|()| {
            let view = self.0.get_mapped_range(..bytes).map_err(Error::device);
            let values = view.map(|view| bytemuck::pod_collect_to_vec(&view));
            self.0.unmap();
            values
        });
        adapter.check()?;
        values
    }
}
