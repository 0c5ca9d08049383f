//! Writes the JavaScript bindings of a module: `toolsift-web-bindgen MODULE.wasm FOLDER NAME`.
//!
//! The generator must be of the same version as the `wasm-bindgen` crate. Calling its library from
//! this workspace ensures that, and compiles far less than installing its command line tool.

use std::{env, error::Error};

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [module, folder, name] = arguments.as_slice() else {
        return Err("usage: toolsift-web-bindgen MODULE.wasm FOLDER NAME".into());
    };
    Bindgen::new()
        .input_path(module)
        .out_name(name)
        .web(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .remove_name_section(true)
        .remove_producers_section(true)
        .demangle(false)
        .generate(folder)?;
    Ok(())
}
