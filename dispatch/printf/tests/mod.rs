//! The decoders on what a device might send, sound or not.

mod against_libc;
mod messages;
mod records;

use proptest::test_runner::{Config, RngSeed};

use super::{Messages, Printed};
use crate::dispatch::{ConversionError, PrintfError};

type Outcome = Result<Printed, PrintfError>;

const BEGIN: u64 = 1;
const END: u64 = 2;

fn seeded(cases: u32) -> Config {
    // `PROPTEST_CASES` asks for more.
    let cases = cases.max(Config::default().cases);
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// A string as HIP's compiler stores it.
fn string(text: impl AsRef<[u8]>) -> Vec<u64> {
    let mut bytes = text.as_ref().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(8), 0);
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
}

/// A message for standard output.
fn message(format: &str, arguments: &[u64]) -> Vec<u64> {
    [&[0], &string(format)[..], arguments].concat()
}

/// A work-item that sends one message, as the device libraries do.
struct Sender<'a> {
    /// The last reply, which in the end is what `printf` returns.
    reply: u64,
    unsent: &'a [u64],
}

impl<'a> Sender<'a> {
    fn new(message: &'a [u64]) -> Self {
        Self { reply: BEGIN, unsent: message }
    }

    fn send(&mut self, messages: &mut Messages, count: usize) -> Option<Outcome> {
        let words = self.unsent.split_off(..count.min(self.unsent.len())).unwrap();
        let end = if self.unsent.is_empty() { END } else { 0 };
        let mut lane = [0xdead; 8];
        lane[0] = self.reply & !0xe0 | (words.len() as u64) << 5 | end;
        lane[1..][..words.len()].copy_from_slice(words);
        let ([reply, _], outcome) = messages.receive(lane);
        self.reply = reply;
        outcome
    }

    /// Sends the rest, which must give one outcome that agrees with what `printf` returns.
    fn finish(mut self, messages: &mut Messages) -> Outcome {
        let mut outcomes = Vec::from_iter(self.send(messages, 7));
        while !self.unsent.is_empty() {
            outcomes.extend(self.send(messages, 7));
        }
        let [outcome] = outcomes.try_into().unwrap();
        assert_eq!(self.reply as i32, outcome.as_ref().map_or(-1, |it| it.bytes.len() as i32));
        outcome
    }
}

fn printf(format: &str, arguments: &[u64]) -> Result<Vec<u8>, PrintfError> {
    Ok(Sender::new(&message(format, arguments)).finish(&mut Messages::default())?.bytes)
}

#[track_caller]
fn problem<T: std::fmt::Debug>(outcome: Result<T, PrintfError>) -> ConversionError {
    match outcome {
        Err(PrintfError::Conversion { problem, .. }) => problem,
        other => panic!("{other:?}"),
    }
}
