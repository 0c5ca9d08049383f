//! Lists the files that `toolsift plugin new` copies into a project, for the binary to embed.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let root = cargo_path("CARGO_MANIFEST_DIR").join("../..");
    let out = cargo_path("OUT_DIR");
    for (folder, list) in [("guest/sdk/src", "sdk.rs"), ("wit", "wit.rs")] {
        let folder = root.join(folder);
        println!("cargo::rerun-if-changed={}", folder.display());
        let mut entries = String::new();
        list_files(&folder, "", &mut entries)?;
        fs::write(out.join(list), format!("&[{entries}]"))?;
    }
    Ok(())
}

fn list_files(folder: &Path, prefix: &str, entries: &mut String) -> io::Result<()> {
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        let name = format!("{prefix}{}", path.file_name().unwrap_or_default().display());
        if path.is_dir() {
            list_files(&path, &format!("{name}/"), entries)?;
        } else if path
            .extension()
            .is_some_and(|extension| extension == "rs" || extension == "wit")
        {
            write!(entries, "({name:?}, include_str!({path:?})),")
                .expect("a string takes any text");
        }
    }
    Ok(())
}

fn cargo_path(variable: &str) -> PathBuf {
    env::var_os(variable).expect("cargo sets it").into()
}
