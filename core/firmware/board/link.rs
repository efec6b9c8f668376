//! The build script of each package that runs on `board`.

fn main() {
    println!("cargo::rustc-link-arg=-Tlink.x");
}
