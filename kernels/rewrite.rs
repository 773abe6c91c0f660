//! Makes the files that no compiler here writes, for the tests of code objects, which include this
//! file: hand-written metadata, and kpack archives.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use rmpv::Value as Packed;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};

pub fn pack(value: &Value) -> Vec<u8> {
    fn convert(value: &Value) -> Packed {
        match value {
            Value::Null => Packed::Nil,
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) => number.as_i64().unwrap().into(),
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => items.iter().map(convert).collect(),
            Value::Object(map) => Packed::Map(
                map.iter().map(|(key, it)| (key.as_str().into(), convert(it))).collect(),
            ),
        }
    }
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &convert(value)).unwrap();
    bytes
}

/// `object` with other notes, at the end of the file.
pub fn with_notes(object: &[u8], notes: &[u8]) -> Vec<u8> {
    const OFFSET_AND_SIZE: Range<usize> = 24..40;
    let sections = FileHeader64::<LE>::parse(object).unwrap().sections(LE, object).unwrap();
    let header = sections.iter().find(|it| it.sh_type(LE) == object::elf::SHT_NOTE).unwrap();
    let header = std::ptr::from_ref(header).addr() - object.as_ptr().addr();
    let mut bytes = object.to_vec();
    bytes.resize(object.len().next_multiple_of(8), 0);
    let place = [bytes.len(), notes.len()].map(|it| (it as u64).to_le_bytes()).concat();
    bytes[header..][OFFSET_AND_SIZE].copy_from_slice(&place);
    [&bytes, notes].concat()
}

pub fn note(metadata: &Value) -> Vec<u8> {
    let metadata = pack(metadata);
    let header = [7, metadata.len() as u32, 32].map(u32::to_le_bytes).concat();
    let padding = vec![0; metadata.len().next_multiple_of(4) - metadata.len()];
    [&header[..], b"AMDGPU\0\0", &metadata, &padding].concat()
}

/// `object`, with metadata that has only these kernels' records.
pub fn with_kernels(object: &[u8], kernels: Value) -> Vec<u8> {
    with_notes(object, &note(&json!({"amdhsa.kernels": kernels})))
}

/// A kpack archive of these keys, targets and code objects.
pub fn kpack(members: &[(&str, &str, &[u8])], compresses: bool) -> Vec<u8> {
    const START: usize = 64;
    let (mut stored, mut blobs, mut toc) = (Vec::new(), Vec::new(), json!({}));
    if compresses {
        stored.extend((members.len() as u32).to_le_bytes());
    }
    for (ordinal, &(key, target, code)) in members.iter().enumerate() {
        toc[key][target] =
            json!({"type": "hsaco", "ordinal": ordinal, "original_size": code.len()});
        blobs.push(json!({"offset": START + stored.len(), "size": code.len()}));
        if compresses {
            let frame = compress_to_vec(code, CompressionLevel::Fastest);
            stored.extend([&(frame.len() as u32).to_le_bytes()[..], &frame].concat());
        } else {
            stored.extend(code);
        }
    }
    let contents = match compresses {
        true => {
            json!({"compression_scheme": "zstd-per-kernel", "toc": toc, "zstd_offset": START, "zstd_size": stored.len()})
        }
        false => json!({"compression_scheme": "none", "toc": toc, "blobs": blobs}),
    };
    let table = ((START + stored.len()) as u64).to_le_bytes();
    [&b"KPAK\x01\0\0\0"[..], &table, &[0; START - 16], &stored, &pack(&contents)].concat()
}

/// The least ELF file for the host that says its code is under `name` in the archives at `paths`.
pub fn split_library(name: &str, paths: &[&str]) -> Vec<u8> {
    const NAMES: &[u8] = b"\0.shstrtab\0.hip_fatbin\0.rocm_kpack_ref\0";
    let reference = pack(&json!({"kernel_name": name, "kpack_search_paths": paths}));
    let section = |name: u64, kind: u64, offset: usize, size: usize| {
        [name | kind << 32, 0, 0, offset as u64, size as u64, 0, 1, 0]
            .map(u64::to_le_bytes)
            .concat()
    };
    // A shared library for x86-64, whose four sections' headers follow its own.
    let header = [0x0001_0102_464c_457f, 0, 0x1_003e_0003, 0, 0, 64, 64 << 32, 0x1_0004_0040_0000];
    [
        header.map(u64::to_le_bytes).concat(),
        vec![0; 64],
        section(1, 3, 320, NAMES.len()),
        section(11, 8, 320, 4096),
        section(23, 1, 320 + NAMES.len(), reference.len()),
        NAMES.to_vec(),
        reference,
    ]
    .concat()
}
