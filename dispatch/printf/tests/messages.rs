//! Host calls.

use proptest::collection::vec;
use proptest::prelude::*;

use super::{BEGIN, END, Sender, message, printf, problem, seeded, string};
use crate::dispatch::printf::{Messages, StandardStream, limits};
use crate::dispatch::{ConversionError, PrintfError};

fn passed(limit: limits::Limit) -> PrintfError {
    limit.check(usize::MAX).unwrap_err()
}

#[test]
fn a_string_is_passed_by_its_stored_length() {
    let arguments = [string("longer than a word"), string(""), string("12345678"), vec![7]];
    let text = printf("%.2s|%12s|%s|%d%%", &arguments.concat()).unwrap();
    assert_eq!(text, b"lo|            |12345678|7%");
}

#[test]
fn what_c_libraries_disagree_on() {
    assert_eq!(printf("%Lf %'d", &[1.5f64.to_bits(), 1234567]).unwrap(), b"1.500000 1234567");
    assert_eq!(printf("%#g", &[999999.9f64.to_bits()]).unwrap(), b"1.00000e+06");
    assert_eq!(printf("%lc", &['é'.into()]).unwrap(), "é".as_bytes());
    assert_eq!(printf("%d", &[1, 2, 3]).unwrap(), b"1");
    assert_eq!(printf("%.99999999999999999999s", &string("all")).unwrap(), b"all");
}

#[test]
fn the_first_word_names_the_stream() {
    let send = |words: &[u64]| Sender::new(words).finish(&mut Messages::default());
    assert_eq!(send(&[0, 0]).unwrap().stream, StandardStream::Output);
    assert_eq!(send(&[1, 0]).unwrap().stream, StandardStream::Error);
    assert_eq!(send(&[2, 0]), Err(PrintfError::UnknownStream { control: 2 }));
    for words in [&[][..], &[0], &[0, u64::MAX]] {
        assert_eq!(send(words), Err(PrintfError::UnterminatedFormat));
    }
}

#[test]
fn bad_conversions_are_errors() {
    use ConversionError::*;
    let too_wide = TooWide { limit: limits::FIELD };
    for (format, arguments, expected) in [
        ("%n", &[0x1000][..], WritesMemory),
        ("%-5hhn", &[0x1000], WritesMemory),
        ("%", &[1], Unknown),
        ("%5", &[1], Unknown),
        ("%5%", &[1], Unknown),
        ("%m", &[1], Unknown),
        ("%1$d", &[1], Unknown),
        ("%***d", &[1, 1, 1, 1], Unknown),
        ("%v2d", &[1], Unknown),
        ("%ls", &[0], Wide),
        ("%lc", &[0xd800], Wide),
        ("%d %d", &[1], MissingArgument),
        ("%*.*f", &[1, 1], MissingArgument),
        ("%s", &[], MissingArgument),
        ("%s", &[u64::MAX], UnterminatedString),
        ("%65537d", &[1], too_wide),
        ("%.99999999999999999999f", &[1], too_wide),
        ("%*s", &[i32::MIN as u64, 0], too_wide),
        ("%.*x", &[i32::MAX as u64, 0], too_wide),
    ] {
        assert_eq!(problem(printf(format, arguments)), expected, "{format}");
    }
}

#[test]
fn an_error_quotes_the_start_of_the_format_with_escapes() {
    let error = printf(&format!("\x1b[2J%5n{}", "x".repeat(9000)), &[]).unwrap_err().to_string();
    assert!(error.starts_with(r#"cannot print "%5n" in the printf format "\u{1b}[2J%5nxx"#));
    assert!(error.ends_with(r#"xx...": it would write to memory"#) && error.len() < 400);
}

#[test]
fn a_call_may_print_up_to_the_limit() {
    let format = "%65536d".repeat(limits::TEXT.max / limits::FIELD);
    assert_eq!(printf(&format, &[1; 99]).unwrap().len(), limits::TEXT.max);
    assert_eq!(printf(&(format + "."), &[1; 99]), Err(passed(limits::TEXT)));
}

#[test]
fn an_endless_message_is_refused_once_and_forgotten() {
    let mut messages = Messages::default();
    let mut words = message("ok", &[]);
    words.resize(limits::MESSAGE.max / 8, 0);
    assert_eq!(Sender::new(&words).finish(&mut messages).unwrap().bytes, b"ok");
    words.extend([0; 100]);
    assert_eq!(Sender::new(&words).finish(&mut messages), Err(passed(limits::MESSAGE)));
    assert_eq!(format!("{messages:?}"), "Messages { open: {}, last_id: 2, held_bytes: 0 }");
}

#[test]
fn past_the_limits_on_open_messages_a_call_fails_until_others_end() {
    let words = message("ok", &[0; 20]);
    let mut messages = Messages::default();
    messages.open = (100..).take(limits::OPEN.max).map(|id| (id, Vec::new())).collect();
    assert_eq!(Sender::new(&words).finish(&mut messages), Err(passed(limits::OPEN)));
    messages.receive([100 << 8 | END; 8]);
    assert!(Sender::new(&words).finish(&mut messages).is_ok());

    messages.held_bytes = limits::HELD.max - size_of_val(&words[1..]);
    assert_eq!(Sender::new(&words).finish(&mut messages), Err(passed(limits::HELD)));
    assert!(Sender::new(&words[..words.len() - 1]).finish(&mut messages).is_ok());
}

#[test]
fn a_message_that_is_not_open_cannot_be_continued() {
    let mut messages = Messages::default();
    let ([ended, _], _) = messages.receive([BEGIN; 8]);
    messages.receive([ended | END; 8]);
    messages.receive([BEGIN; 8]);
    for reply in [0, ended, 99 << 8] {
        let outcome = Sender { reply, unsent: &[0; 20] }.finish(&mut messages);
        assert_eq!(outcome, Err(PrintfError::UnknownMessage { id: reply >> 8 }));
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn messages_interleave(
        texts in vec("[a-z]{0,150}", 1..9),
        turns in vec((0..9usize, 0..8usize), 0..99),
    ) {
        let all: Vec<_> = texts.iter().map(|text| message("<%s>", &string(text))).collect();
        let mut senders: Vec<_> = all.iter().map(|words| Sender::new(words)).collect();
        let mut messages = Messages::default();
        for (index, count) in turns {
            if let Some(sender) = senders.get_mut(index).filter(|it| it.unsent.len() > count) {
                prop_assert_eq!(sender.send(&mut messages, count), None);
            }
        }
        for (sender, text) in senders.into_iter().zip(&texts) {
            prop_assert_eq!(sender.finish(&mut messages)?.bytes, format!("<{text}>").into_bytes());
        }
    }

    #[test]
    fn any_format_gives_one_outcome(
        format in "(%[-+ #0-9.*vhlLjzt]{0,4}[a-zA-Z%]?){0,4}",
        arguments in vec(prop_oneof![any::<u64>(), 0..70_000u64], 0..8),
    ) {
        // The sender checks the outcome against the reply.
        if let Err(error) = printf(&format, &arguments) {
            prop_assert!(error.to_string().contains(&format));
        }
    }
}
