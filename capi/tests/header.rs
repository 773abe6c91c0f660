//! Compares the committed header with the source. `UPDATE_HEADER=1` rewrites it first.

use std::path::Path;
use std::{env, fs};

#[test]
fn the_header_is_current() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let header = package.join("include/hsadrv.h");
    let bindings = cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(package.join("cbindgen.toml")).unwrap())
        .with_src(package.join("src/lib.rs"))
        .generate()
        .unwrap();
    if env::var_os("UPDATE_HEADER").is_some() {
        bindings.write_to_file(&header);
    }
    let mut generated = Vec::new();
    bindings.write(&mut generated);
    let is_current = fs::read(&header).unwrap() == generated;
    assert!(is_current, "{header:?} is out of date: run `cargo xtask capi header`");

    // cbindgen passes over a constant whose value it cannot translate.
    let generated = String::from_utf8(generated).unwrap();
    let constants = constants_in(&package.join("src"));
    assert!(constants.iter().any(|name| name == "HSADRV_OK"));
    for name in constants {
        assert!(generated.contains(&format!("#define {name} ")), "the header lacks {name}");
    }
}

fn constants_in(path: &Path) -> Vec<String> {
    if let Ok(folder) = path.read_dir() {
        return folder.flat_map(|entry| constants_in(&entry.unwrap().path())).collect();
    }
    let name = |line: &str| Some(line.strip_prefix("pub const ")?.split_once(':')?.0.to_owned());
    fs::read_to_string(path).unwrap().lines().filter_map(name).collect()
}
