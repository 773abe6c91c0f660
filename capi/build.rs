//! Gives the shared library its soname.

fn main() {
    // The interface only grows, so the number does not follow the package's version.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsadrv.so.1");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
