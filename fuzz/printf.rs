//! Gives any bytes to the decoders of `printf`, and checks what the service relies on.

#![no_main]

use hsa::{Formats, Messages};

const BEGIN: u64 = 1;
const END: u64 = 2;
const MOST_TEXT: usize = 2 << 20;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match bytes {
    [b'P', rest @ ..] => packets(rest),
    [b'M', rest @ ..] => message(rest),
    [b'B', rest @ ..] => buffer(rest),
    _ => {}
});

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
}

/// Returns the reply, and whether the message had its result.
fn receive(messages: &mut Messages, lane: [u64; 8]) -> (u64, bool) {
    let ([reply, _], result) = messages.receive(lane);
    match &result {
        Some(Ok(printed)) => {
            assert!(lane[0] & END != 0 && printed.bytes.len() <= MOST_TEXT);
            assert_eq!(reply, printed.bytes.len() as u64);
        }
        _ if lane[0] & END != 0 => assert_eq!(reply as i64, -1),
        _ => assert_eq!(reply & (BEGIN | END), 0),
    }
    let is_plain = |text: String| !text.contains(char::is_control) && text.len() < 4096;
    assert!(result.iter().flat_map(|it| it.as_ref().err()).all(|it| is_plain(it.to_string())));
    (reply, result.is_some())
}

/// Packets that need keep to no protocol.
fn packets(bytes: &[u8]) {
    let mut messages = Messages::default();
    for &lane in words(bytes).as_chunks().0 {
        receive(&mut messages, lane);
    }
}

/// Any format and arguments, in packets that do.
fn message(bytes: &[u8]) {
    let mut messages = Messages::default();
    let (mut descriptor, _) = receive(&mut messages, [BEGIN | 1 << 5, 0, 0, 0, 0, 0, 0, 0]);
    for part in words(bytes).chunks(7) {
        let mut lane = [descriptor & !0xe0 | (part.len() as u64) << 5; 8];
        lane[1..][..part.len()].copy_from_slice(part);
        (descriptor, _) = receive(&mut messages, lane);
    }
    assert!(receive(&mut messages, [descriptor & !0xe0 | END; 8]).1);
}

/// Entries of the metadata, a line each, then an empty line and the records.
fn buffer(mut bytes: &[u8]) {
    let mut formats = Formats::default();
    while let Some(end) = bytes.iter().position(|&byte| byte == b'\n') {
        let entry = &bytes[..end];
        bytes = &bytes[end + 1..];
        if entry.is_empty() {
            break;
        }
        formats.add(entry);
    }
    let mut results = 0;
    formats.read_records(bytes, |result| {
        results += 1;
        assert!(result.iter().all(|printed| printed.bytes.len() <= MOST_TEXT));
    });
    assert!(results <= bytes.len().div_ceil(4) && (results > 0 || bytes.is_empty()));
}
