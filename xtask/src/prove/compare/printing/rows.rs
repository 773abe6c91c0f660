//! What the work-items are given to print: each has a `Row` of `kernels/printing.c`.

pub const ROW_SIZE: usize = 512;
const TEXT_OFFSET: usize = 32;

const FLAGS: [&str; 12] = ["", "-", "+", " ", "#", "0", "-+", "+0", " 0", "#0", "-#0", "+ #"];
const FIELDS: [&str; 11] = ["", "1", "9", "24", ".", ".0", ".3", "12.5", "*", ".*", "*.*"];
const STARS: [i32; 5] = [7, -7, 0, 2, 18];

const INTEGER_ENDINGS: [&str; 23] = [
    "d", "i", "u", "o", "x", "X", "p", "hhd", "hhu", "hhx", "hd", "hu", "ho", "ld", "lo", "lX",
    "lld", "llu", "jd", "zu", "zd", "td", "tx",
];
const INTEGERS: [i64; 7] = [0, 1, -1, 200, 40_000, i32::MIN as i64, i64::MIN + 0x1234_5678_9abc];

const FLOAT_ENDINGS: [&str; 9] = ["f", "F", "e", "E", "g", "G", "a", "A", "lf"];
const FLOATS: [f64; 13] = [
    0.0,
    -0.0,
    0.5,
    2.5,
    -1.0 / 3.0,
    0.000_012_345,
    123_456_789.0,
    f64::MAX,
    5e-324,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
    -f64::NAN,
];

fn row(text: &[u8], arguments: &[u64]) -> Vec<u8> {
    // No call returns this.
    let mut row = i64::MIN.to_le_bytes().to_vec();
    row.extend(arguments.iter().flat_map(|argument| argument.to_le_bytes()));
    row.resize(TEXT_OFFSET, 0);
    row.extend(text);
    assert!(row.len() < ROW_SIZE);
    row.resize(ROW_SIZE, 0);
    row
}

pub fn blank(count: usize) -> Vec<u8> {
    row(b"", &[]).repeat(count)
}

/// Every length from 0 to 255, and so every way to end in a word and in a packet.
pub fn strings() -> Vec<u8> {
    let text = |len: usize| Vec::from_iter((b'!'..=b'~').cycle().skip(len).take(len));
    (0..256).flat_map(|len| row(&text(len), &[])).collect()
}

/// Each conversion with each value and each field, twice. The flags take turns.
pub fn table() -> Vec<u8> {
    let kinds: [(&[&str], &[u64]); 3] = [
        (&INTEGER_ENDINGS, &INTEGERS.map(|value| value as u64)),
        (&FLOAT_ENDINGS, &FLOATS.map(f64::to_bits)),
        (&["c"], &[b'a'.into(), 0, 0x1ff]),
    ];
    let mut rows = Vec::new();
    for (endings, values) in kinds {
        for ending in endings {
            for _ in 0..2 * FIELDS.len().max(values.len()) {
                // The lists differ in length, so their combinations keep changing.
                let turn = rows.len() / ROW_SIZE;
                let (flags, field) = (FLAGS[turn % FLAGS.len()], FIELDS[turn % FIELDS.len()]);
                let stars = STARS.iter().cycle().skip(turn).take(field.matches('*').count());
                let mut arguments = Vec::from_iter(stars.map(|&star| u64::from(star as u32)));
                arguments.push(values[turn % values.len()]);
                let conversion = format!("%{flags}{field}{ending}");
                let format = format!("{turn}: %{conversion} [{conversion}]");
                // HIP writes four bytes past its copy of a buffered record. `malloc` leaves room
                // for them at this length.
                rows.extend(row(format!("{format:38}\n").as_bytes(), &arguments));
            }
        }
    }
    // HIP runs only whole workgroups.
    let len = rows.len().next_multiple_of(super::WORKGROUP * ROW_SIZE);
    rows.into_iter().cycle().take(len).collect()
}

/// What each work-item's `printf` returned.
pub fn results(rows: &[u8]) -> impl Iterator<Item = i64> {
    rows.chunks(ROW_SIZE).filter_map(<[u8]>::first_chunk).map(|it| i64::from_le_bytes(*it))
}
