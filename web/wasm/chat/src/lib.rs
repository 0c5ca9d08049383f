//! Chat turns on the WebGPU engine, for the worker in `package/src/chat/worker.ts`.

mod fiber;
mod loading;
mod session;

use wasm_bindgen::prelude::*;

#[wasm_bindgen(raw_module = "../dist/chat/host.js")]
extern "C" {
    #[wasm_bindgen(js_name = reportPanic)]
    fn report_panic(message: &str);
}

unsafe extern "C" {
    /// Unless the module calls this itself, the linker makes every export call it, and so run
    /// cubecl's thousands of constructors for each JavaScript object that wgpu makes.
    safe fn __wasm_call_ctors();
}

#[wasm_bindgen(start)]
fn start() {
    __wasm_call_ctors();
    std::panic::set_hook(Box::new(|panic| report_panic(&panic.to_string())));
}
