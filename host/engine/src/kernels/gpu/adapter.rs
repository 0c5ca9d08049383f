//! Finds and opens the wgpu device.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
};

use burn::tensor::{
    Device,
    wgpu::{WgpuSetup, wgpu},
};

use super::{shader::Pipeline, variants::Variants};
use crate::Error;

/// Shaders index with 32 bits, and some drivers count a binding's bytes in 31.
const MAX_BINDING_BYTES: u64 = 1 << 30;

/// Also held while looking for GPUs: Vulkan's loader can crash if two threads use it at once.
static OPENED: futures::lock::Mutex<Option<Arc<Adapter>>> = futures::lock::Mutex::new(None);

/// burn's wgpu device, and what the engine needs to know about it.
pub struct Adapter {
    /// Owns the tensors.
    pub burn: Device,
    /// The device under `burn`, on which the engine records its own passes.
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub name: String,
    /// Whether it is emulated on the CPU, as lavapipe and SwiftShader are.
    pub is_software: bool,
    /// The largest buffer that a shader can bind.
    pub binding_bytes: usize,
    /// The optional kernels that its features allow.
    pub variants: Variants,
    /// Compiled shaders, by their text.
    pub pipelines: Mutex<HashMap<String, Pipeline>>,
    /// Why the device was lost, if it was.
    pub loss: Arc<OnceLock<String>>,
    /// The first failure that nobody has been told of.
    pub(super) failure: Arc<Mutex<Option<String>>>,
}

impl Adapter {
    /// burn can initialise a wgpu device only once in a process, so all engines share this one.
    pub async fn shared() -> Result<Arc<Self>, Error> {
        let mut opened = OPENED.lock().await;
        if let Some(adapter) = &*opened {
            return Ok(Arc::clone(adapter));
        }
        let (burn, setup) = Device::wgpu_options()
            .init_with_setup_async()
            .await
            .map_err(|cause| Error::Device(format!("no usable GPU: {cause}")))?;
        Ok(Arc::clone(opened.insert(Arc::new(Self::new(burn, setup)))))
    }

    pub fn new(burn: Device, setup: WgpuSetup) -> Self {
        let failure: Arc<Mutex<Option<String>>> = Arc::default();
        let slot = Arc::clone(&failure);
        // Otherwise running out of memory is a panic.
        setup.device.on_uncaptured_error(Arc::new(move |error| {
            let mut slot = slot.lock().expect("nothing panics under this lock");
            slot.get_or_insert_with(|| match error {
                wgpu::Error::OutOfMemory { .. } => "the GPU is out of memory".into(),
                other => other.to_string(),
            });
        }));
        let loss: Arc<OnceLock<String>> = Arc::default();
        let slot = Arc::clone(&loss);
        setup
            .device
            .set_device_lost_callback(move |reason, message| {
                slot.get_or_init(|| {
                    format!("the GPU was lost ({reason:?}) {message}")
                        .trim()
                        .into()
                });
            });
        let info = setup.adapter.get_info();
        let limits = setup.device.limits();
        let binding_bytes = MAX_BINDING_BYTES
            .min(limits.max_storage_buffer_binding_size)
            .min(limits.max_buffer_size);
        Self {
            burn,
            variants: Variants::supported(&setup),
            device: setup.device,
            queue: setup.queue,
            name: info.name,
            is_software: info.device_type == wgpu::DeviceType::Cpu,
            binding_bytes: binding_bytes as usize,
            pipelines: Mutex::default(),
            loss,
            failure,
        }
    }

    /// Reports a lost device, or a failure since the last check. A browser tells of them late.
    pub fn check(&self) -> Result<(), Error> {
        let mut failure = self.failure.lock().expect("nothing panics under this lock");
        let cause = self.loss.get().cloned().or(failure.take());
        cause.map(Error::Device).map_or(Ok(()), Err)
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Blocks until all submitted work is done. A browser does not block, but calls back on its own.
    pub fn wait(&self) -> Result<(), Error> {
        let status = self.device.poll(wgpu::PollType::wait_indefinitely());
        status.map(drop).map_err(Error::device)
    }
}

/// The names and drivers of the machine's real GPUs, which stay closed.
#[cfg(not(target_family = "wasm"))]
pub async fn hardware() -> Vec<String> {
    let _only_user = OPENED.lock().await;
    let backends = wgpu::Backends::PRIMARY;
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapters = instance.enumerate_adapters(backends).await;
    adapters
        .iter()
        .map(wgpu::Adapter::get_info)
        .filter(|info| info.device_type != wgpu::DeviceType::Cpu)
        .map(|info| format!("{} ({} {})", info.name, info.driver, info.driver_info))
        .collect()
}
