//! A compiled component whose imports and exports have been checked.

use wasmtime::Result;
use wasmtime::component::{Component, ComponentExportIndex, InstancePre};
use wasmtime::error::Context;

use crate::bindings::ParserIndices;
use crate::instance::State;
use crate::wasi;

const PACKED_INTERFACE: &str = "toolsift:parser/packed-streams@1.0.0";

pub(crate) struct Code {
    pub linked: InstancePre<State>,
    pub typed: ParserIndices,
    /// Absent if the component has only the typed functions.
    pub exchange: Option<ComponentExportIndex>,
}

impl Code {
    pub fn link(component: &Component) -> Result<Self> {
        let linked = wasi::linker(component)?.instantiate_pre(component)?;
        let typed = ParserIndices::new(&linked)
            .context("it does not export the `tool-parser` interface")?;
        let exchange = component
            .get_export_index(None, PACKED_INTERFACE)
            .and_then(|interface| component.get_export_index(Some(&interface), "exchange"));
        Ok(Self {
            linked,
            typed,
            exchange,
        })
    }
}
