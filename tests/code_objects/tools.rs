//! What LLVM's own programs write and read.

use std::fs;

use hsa::{CodeFile, CodeFormat, CodeObject, Compression};

use crate::compress::compress;
use crate::support::{assert_refused, needs_compression, object, read};
use crate::toolchain::{HIP, bundle, clang, run};

tests! {
    a_library_has_the_code_of_each_translation_unit,
    each_version_gives_the_same_kernels_and_variables,
    the_bundler_reads_what_these_tests_pack,
    code_that_is_not_linked_says_so,
}

const VARIABLES: &str = include_str!("../../kernels/variables.hip");
const OTHER: &str = "struct dim3 { unsigned x, y, z; };
    extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
    extern \"C\" __attribute__((global)) void other(const int *__restrict in, int *out) {
      *out = *in;
    }";

fn outline(bytes: &[u8]) -> Vec<String> {
    let line = |code: &CodeObject| format!("{} {}", code.target(), code.kernels()[0].name);
    read(bytes).unwrap().concat().iter().map(line).collect()
}

fn a_library_has_the_code_of_each_translation_unit() {
    needs_compression();
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let host = [&HIP[..], &["-c", "-fPIC", "--offload-arch=gfx90a:xnack-,gfx1100"]].concat();
    let packed = clang(OTHER, &[&host[..], &["--offload-compress"]].concat());
    assert_eq!(outline(&packed), ["gfx1100 other", "gfx90a:xnack- other"]);
    fs::write(path("packed.o"), packed).unwrap();
    fs::write(path("plain.o"), clang(VARIABLES, &host)).unwrap();

    for kind in ["-shared", "--unresolved-symbols=ignore-all"] {
        run(folder.path(), "ld.lld-19", &[kind, "packed.o", "plain.o", "-s", "-o", "linked"]);
        let bytes = fs::read(path("linked")).unwrap();
        let expected = ["gfx1100 other", "gfx90a:xnack- other", "gfx1100 add", "gfx90a:xnack- add"];
        assert_eq!(outline(&bytes), expected);
        let file = CodeFile::new(&bytes).unwrap();
        let methods: Vec<_> = file.bundles().map(|it| it.unwrap().compression()).collect();
        assert_eq!(
            (file.format(), methods),
            (CodeFormat::Host, vec![Some(Compression::Zstd), None])
        );
    }

    let code = read(&fs::read(path("packed.o")).unwrap()).unwrap().concat();
    let input = &code[0].kernels()[0].arguments[0];
    assert_eq!(input.address_space.as_deref(), Some("global"));
    assert_eq!(input.access.as_deref(), Some("read_only"));
    let modes: Vec<_> = code.iter().map(|it| it.kernels()[0].workgroup_processor_mode).collect();
    assert_eq!(modes, [true, false]);
}

fn each_version_gives_the_same_kernels_and_variables() {
    for version in 4..=6 {
        let flag = format!("-mcode-object-version={version}");
        let device = ["--cuda-device-only", "--offload-arch=gfx90a", &flag];
        let code = read(&clang(VARIABLES, &[&HIP[..], &device].concat())).unwrap().concat();
        assert_eq!((code.len(), code[0].version(), code[0].kernels().len()), (1, version, 6));
        let mut variables: Vec<_> = (code[0].variables().iter())
            .map(|it| (it.name.as_str(), it.size, it.is_read_only, it.is_managed))
            .collect();
        variables.sort();
        let expected = [
            ("counter", 4, false, false),
            ("fixed", 4, true, false),
            ("shared", 4, false, true),
            ("table", 16, false, false),
            ("zeros", 1200, false, false),
        ];
        assert_eq!(variables, expected);
    }
}

/// Clang can be made to write neither zlib nor version 1.
fn the_bundler_reads_what_these_tests_pack() {
    let (folder, code) = (tempfile::tempdir().unwrap(), object("gfx942"));
    let plain = bundle(&[("gfx90a", b"other"), ("gfx942", &code)]);
    for (version, compression) in
        [(1, Compression::Zlib), (2, Compression::Zlib), (1, Compression::Zstd)]
    {
        fs::write(folder.path().join("in"), compress(&plain, version, compression)).unwrap();
        let target = "--targets=hipv4-amdgcn-amd-amdhsa--gfx942";
        let arguments = ["--unbundle", "--type=o", target, "--input=in", "--output=out"];
        run(folder.path(), "clang-offload-bundler-19", &arguments);
        assert!(fs::read(folder.path().join("out")).unwrap() == code);
    }
}

fn code_that_is_not_linked_says_so() {
    let flags = [&HIP[..], &["-c", "-fgpu-rdc", "--offload-arch=gfx90a"]].concat();
    assert_refused(&clang(OTHER, &flags), "not linked yet");
    assert_refused(&clang("int x;", &["-x", "c", "-c"]), "no .hip_fatbin section");
}
