//! Lets macOS link the module without Python's library, as other systems do by default.

fn main() {
    pyo3_build_config::add_extension_module_link_args();
}
