//! Finds and opens the wgpu device.

use burn::tensor::Device;
use futures::lock::Mutex;

use crate::Error;

/// burn's wgpu device and what the engine needs to know about it.
#[derive(Clone)]
pub struct Adapter {
    pub device: Device,
    pub name: String,
    /// The largest buffer that a shader can bind.
    pub binding_bytes: u64,
}

impl Adapter {
    /// burn can initialise a wgpu device only once in a process, so all engines share this one.
    pub async fn shared() -> Result<Self, Error> {
        static OPENED: Mutex<Option<Adapter>> = Mutex::new(None);

        let mut opened = OPENED.lock().await;
        if let Some(adapter) = &*opened {
            return Ok(adapter.clone());
        }
        let (device, setup) = Device::wgpu_options()
            .init_with_setup_async()
            .await
            .map_err(|cause| Error::Device(format!("no usable GPU: {cause}")))?;
        let limits = setup.device.limits();
        let adapter = Self {
            device,
            name: setup.adapter.get_info().name,
            binding_bytes: limits
                .max_storage_buffer_binding_size
                .min(limits.max_buffer_size),
        };
        Ok(opened.insert(adapter).clone())
    }
}

/// Whether the machine has a real GPU. A software adapter is slower than the CPU kernels.
#[cfg(not(target_family = "wasm"))]
pub async fn has_hardware() -> bool {
    use burn::tensor::wgpu::wgpu::{Backends, DeviceType, Instance, InstanceDescriptor};

    let backends = Backends::PRIMARY;
    let instance = Instance::new(InstanceDescriptor {
        backends,
        ..InstanceDescriptor::new_without_display_handle()
    });
    instance
        .enumerate_adapters(backends)
        .await
        .iter()
        .any(|adapter| {
            matches!(
                adapter.get_info().device_type,
                DeviceType::DiscreteGpu | DeviceType::IntegratedGpu
            )
        })
}
