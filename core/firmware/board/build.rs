//! Hands the linker the memory map of the machine that emulates the target.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let map = match env::var("CARGO_CFG_TARGET_ARCH")?.as_str() {
        "arm" => "memory/cortex_m.x",
        _ => "memory/virt.x",
    };
    let out = env::var("OUT_DIR")?;
    fs::copy(map, Path::new(&out).join("memory.x"))?;
    println!("cargo::rustc-link-search={out}");
    println!("cargo::rerun-if-changed=memory");
    Ok(())
}
