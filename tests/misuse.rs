//! The programs in `misuse/` would touch memory that a GPU still uses, and must not compile.
//!
//! A line that ends in `//~ WORD` must get an error with that word, and no other line may get one.
//! Comparing whole messages, as `trybuild` does, would tie the test to one release of Rust.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// The errors in `program`, by line.
fn errors(program: &Path) -> BTreeMap<usize, String> {
    // Cargo has just built the library, beside this test.
    let test = env::args_os().next().unwrap();
    let folder = Path::new(&test).parent().unwrap();
    let is_library = |name: &str| name.starts_with("libhsa-") && name.ends_with(".rlib");
    let library = (fs::read_dir(folder).unwrap().map(Result::unwrap))
        .filter(|file| is_library(&file.file_name().to_string_lossy()))
        .max_by_key(|file| file.metadata().unwrap().modified().unwrap())
        .unwrap();
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--error-format=short"])
        .args(["-Awarnings", "--out-dir", env!("CARGO_TARGET_TMPDIR")])
        .arg(format!("-Ldependency={}", folder.display()))
        .arg(format!("--extern=hsa={}", library.path().display()))
        .arg(program)
        .output()
        .unwrap();
    let error = |line: &str| {
        let (number, message) = line.split_once(".rs:")?.1.split_once(':')?;
        Some((number.parse().ok()?, message.to_owned()))
    };
    String::from_utf8(output.stderr).unwrap().lines().filter_map(error).collect()
}

#[test]
fn the_compiler_refuses_each() {
    for program in fs::read_dir("tests/misuse").unwrap().map(|file| file.unwrap().path()) {
        let (text, errors) = (fs::read_to_string(&program).unwrap(), errors(&program));
        let marks = text.lines().map(|line| Some(line.split_once("//~ ")?.1));
        let expected = Vec::from_iter((1..).zip(marks).filter_map(|(at, mark)| Some((at, mark?))));
        let is_met =
            |(line, word): &(usize, &str)| errors.get(line).is_some_and(|it| it.contains(word));
        assert!(!expected.is_empty() && expected.iter().all(is_met), "{program:?}: {errors:#?}");
        assert_eq!(errors.len(), expected.len(), "{program:?}: {errors:#?}");
    }
}
