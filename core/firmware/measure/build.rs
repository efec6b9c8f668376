//! Links each image for `board`, and keeps defmt's strings out of the flash of the one that logs.

fn main() {
    println!("cargo::rustc-link-arg=-Tlink.x");
    println!("cargo::rustc-link-arg-bin=readings=-Tdefmt.x");
}
