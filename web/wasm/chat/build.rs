//! Unoptimised burn has large stack frames, and the linker's default stack is 1 MiB.

fn main() {
    println!("cargo::rustc-link-arg=-zstack-size={}", 8 << 20);
}
