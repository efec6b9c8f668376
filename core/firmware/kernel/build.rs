//! Links the kernel by its own script.

fn main() {
    println!(
        "cargo::rustc-link-arg=-T{}/kernel.x",
        env!("CARGO_MANIFEST_DIR")
    );
    println!("cargo::rerun-if-changed=kernel.x");
}
