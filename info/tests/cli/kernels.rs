//! `hsa-info kernels`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::{Command, Stdio};

use serde_json::json;
use tempfile::NamedTempFile;

use crate::rewrite::{kpack, split_library, with_kernels};
use crate::run::{Environment, HSA_INFO, Ran, info};
use crate::toolchain::bundle;

tests! {
    the_text_has_arguments_registers_and_memory,
    the_json_has_every_entry_and_a_target_picks_one,
    names_from_the_file_stay_text,
    an_archive_names_each_library_and_a_bare_kernel_says_so,
    what_cannot_be_read_fails_after_what_can,
    bundles_are_numbered_only_if_there_are_several,
    a_long_listing_is_not_kept_in_memory,
    a_long_listing_keeps_its_verdict_if_it_cannot_be_written,
}

fn object(processor: &str) -> Vec<u8> {
    fs::read(format!("{}/../kernels/objects/{processor}.hsaco", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn kernels(bytes: &[u8], options: &[&str]) -> Ran {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    info(&[&["kernels", file.path().to_str().unwrap()], options].concat())
}

fn the_text_has_arguments_registers_and_memory() {
    kernels(&object("gfx1100"), &[])
        .succeeded()
        .prints("gfx1100: version 5, ")
        .prints("kernel sum\nregisters ")
        .prints("memory 1024 B group, 0 B scratch\nworkgroup exactly 256x1x1, wave32, WGP mode")
        .prints("at 16 4 B by_value uint");
}

fn the_json_has_every_entry_and_a_target_picks_one() {
    let (generic, own) = (object("gfx11-generic"), object("gfx1100"));
    let bytes = bundle(&[("gfx11-generic", &generic), ("gfx1100", &own)]);
    let listing = kernels(&bytes, &["--json"]).succeeded().json();
    assert_eq!((&listing["format"], &listing["error"]), (&json!("bundles"), &json!(null)));
    let entry = &listing["entries"][1];
    assert_eq!((&entry["target"], &entry["size_bytes"]), (&json!("gfx1100"), &json!(own.len())));
    let sum = entry["code"]["kernels"].as_array().unwrap().iter().find(|it| it["name"] == "sum");
    assert_eq!(sum.unwrap()["required_workgroup"], json!([256, 1, 1]));
    assert_eq!(sum.unwrap()["arguments"][1]["address_space"], "global");

    for (gpu, best) in [("gfx1100", "gfx1100"), ("gfx1101", "gfx11-generic")] {
        let entries = &kernels(&bytes, &["--json", "--target", gpu]).succeeded().json()["entries"];
        assert_eq!((&entries[0]["target"], entries.get(1)), (&json!(best), None));
    }
    let none = kernels(&bytes, &["--target", "gfx1036"]).ended(1).err;
    assert!(
        none.contains("no code for gfx1036; its targets are: gfx11-generic, gfx1100"),
        "{none}"
    );
}

fn names_from_the_file_stay_text() {
    let mut code = object("gfx942");
    let at = code.windows(11).position(|it| it == b".name\xa5saxpy").unwrap();
    code[at + 6..][..5].copy_from_slice("\x1b\n\u{202e}".as_bytes());
    let bytes = bundle(&[("gfx942", &code), ("\u{9b}2J", b"x")]);
    let text =
        kernels(&bytes, &[]).succeeded().prints(r"kernel \u{1b}\n\u{202e}").prints(r"\u{9b}2J");
    let json = kernels(&bytes, &["--json"]).succeeded();
    assert!([&text.out, &json.out].iter().all(|out| out.is_ascii() && !out.contains('\x1b')));
    assert_eq!(json.json()["entries"][0]["code"]["kernels"][0]["name"], "\x1b\n\u{202e}");
}

fn what_cannot_be_read_fails_after_what_can() {
    let bytes =
        [bundle(&[("gfx90a", b"x"), ("gfx942", &object("gfx942"))]), b"CCOB".into()].concat();
    let ran = kernels(&bytes, &[]).ended(1).prints("gfx90a: not a valid").prints("kernel saxpy");
    assert!(ran.err.contains("a bundle's header is cut short"), "{}", ran.err);
    let listing = kernels(&bytes[..bytes.len() - 4], &["--json"]).ended(1).json();
    assert_eq!(listing["error"], "1 code object could not be read");
    assert!(info(&["kernels", "/no/such"]).ended(1).err.contains("No such file"));
    info(&["--no-runtime", "kernels", "x"]).ended(2);
}

fn an_archive_names_each_library_and_a_bare_kernel_says_so() {
    let code = with_kernels(&object("gfx942"), json!([]));
    let archive = kpack(&[("lib/libone.so#0", "gfx942", &code)], true);
    kernels(&archive, &[])
        .succeeded()
        .prints("gfx942 in lib/libone.so#0: version 5")
        .prints("arguments 20 B, no metadata");
    let listing = kernels(&archive, &["--json"]).succeeded().json();
    assert_eq!(listing["format"], "kpack");
    assert_eq!(listing["entries"][0]["code"]["kernels"][0]["has_metadata"], false);
    let library = split_library("lib/libone.so", &["../.kpack/one_@GFXARCH@.kpack"]);
    let missing = kernels(&library, &["--target", "gfx90a"]).ended(1).err;
    assert!(missing.contains(".kpack/one_gfx90a.kpack"), "{missing}");
}

fn bundles_are_numbered_only_if_there_are_several() {
    let one = bundle(&[("gfx90a", &object("gfx90a")), ("gfx942", &object("gfx942"))]);
    let headings = |bytes: &[u8]| {
        let out = kernels(bytes, &[]).succeeded().out;
        Vec::from_iter(out.split("\n\n").map(|entry| entry.split_once(':').unwrap().0.to_owned()))
    };
    assert_eq!(headings(&one), ["gfx90a", "gfx942"]);
    assert_eq!(
        headings(&one.repeat(2)),
        ["gfx90a in bundle 0", "gfx942 in bundle 0", "gfx90a in bundle 1", "gfx942 in bundle 1"]
    );
}

/// Lists `count` bundles that each have a name of 100 kB, and then one that is cut short.
fn long_listing(count: usize, options: &[&str]) -> (NamedTempFile, Command) {
    let record = json!([{".name": "k".repeat(100_000), ".symbol": "sum.kd"}]);
    let one = bundle(&[("gfx942", &with_kernels(&object("gfx942"), record))]);
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, [one.repeat(count), b"CCOB".into()].concat()).unwrap();
    let mut command = Environment::here().command(HSA_INFO);
    command.arg("kernels").arg(file.path()).args(options).stderr(Stdio::piped());
    (file, command)
}

fn a_long_listing_is_not_kept_in_memory() {
    for options in [&[][..], &["--json"]] {
        let (_file, mut command) = long_listing(200, options);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        // The program waits for the pipe, with a tenth of its output still to come.
        child.stdout.as_mut().unwrap().read_exact(&mut vec![0; 18_000_000]).unwrap();
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let heap = status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap();
        assert!(heap.parse::<u32>().unwrap() < 10_000, "it holds {heap} kB");
        assert!(child.wait_with_output().unwrap().stdout.len() > 2_000_000);
    }
}

fn a_long_listing_keeps_its_verdict_if_it_cannot_be_written() {
    for options in [&[][..], &["--json"]] {
        let (closed, full) = (io::pipe().unwrap().1, File::create("/dev/full").unwrap());
        for (out, reason) in [(Stdio::from(closed), "is cut short"), (full.into(), "No space left")]
        {
            let (_file, mut command) = long_listing(5, options);
            let output = command.stdout(out).output().unwrap();
            let complaint = String::from_utf8(output.stderr).unwrap();
            assert_eq!(output.status.code(), Some(1));
            assert!(complaint.contains(reason) && complaint.lines().count() == 1, "{complaint}");
        }
    }
}
