//! Arguments as lists, bytes and addresses, and buffers that are declared beside them.

use hsa::error::LaunchError;
use hsa::{
    Address, ArgumentList, Arguments, BufferList, Elements, Error, Grid, GroupMemory, RawArguments,
    Submit,
};

use super::rig;
use crate::rig::{LONG, Rig, SHORT, noise_words, one, two_gpus};

tests! {
    a_list_gives_what_a_tuple_does,
    a_list_may_be_longer_than_any_tuple,
    raw_bytes_may_have_any_padding,
    raw_bytes_get_their_hidden_arguments,
    an_address_may_be_null,
    declared_buffers_are_tracked_in_every_form,
    declared_buffers_must_be_within_reach,
    errors_name_the_argument,
    a_recording_takes_a_list_and_learns_of_each_queue,
}

/// The kernels' `View`: an address, a length and a step.
pub fn view(elements: &Elements<u32>, step: u32) -> [u64; 2] {
    let length = (elements.len() as u32).div_ceil(step);
    [Address::from(elements.as_ptr()).0, u64::from(length) | u64::from(step) << 32]
}

fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[track_caller]
fn refusal(rig: &mut Rig, kernel: &str, arguments: impl Arguments) -> LaunchError {
    match rig.try_launch(kernel, one(), arguments) {
        Err(Error::Launch { kernel: named, problem, .. }) if named == kernel => *problem,
        other => panic!("the wrong outcome: {other:?}"),
    }
}

fn a_list_gives_what_a_tuple_does() {
    let mut rig = Rig::new();
    let (mut out, mut list) = (rig.zeros::<u64>(8), ArgumentList::new());
    list.push(&mut out).push(0xf1u8).push(-2i64).push_bytes(&[0xf3; 2]).push(4.5f64).push(5u32);
    rig.launch("echo", one(), list.push([6u64 | 7 << 32, 8]));

    let mut expected = noise_words(200);
    let (mut values, mut list) = (rig.gpu.upload(&expected).unwrap(), list.recycle());
    assert_eq!(out.to_vec().unwrap(), [0xf1, -2i64 as u64, 0xf3f3, 4.5f64.to_bits(), 5, 6, 7, 8]);
    list.push(values.slice_mut(100..).unwrap()).push(GroupMemory(400));
    (0..3).for_each(|_| rig.launch("reverse", Grid::items(100), &mut list));
    expected[100..].reverse();
    assert_eq!(values.to_vec().unwrap(), expected);
}

fn a_list_may_be_longer_than_any_tuple() {
    let mut rig = rig();
    let (mut out, mut list, words) = (rig.zeros::<u32>(30), ArgumentList::new(), noise_words(30));
    words.iter().for_each(|&word| _ = list.push(word));
    let problem = refusal(&mut rig, "thirty", &mut list);
    assert_eq!(problem, LaunchError::ArgumentCount { expected: 31, given: 30 });
    let problem = refusal(&mut rig, "thirty", list.push(0u64)).to_string();
    assert_eq!(problem, "argument 30 (out) must be a buffer, not a value of 8 bytes");

    let mut list = list.recycle();
    words.iter().for_each(|&word| _ = list.push(word));
    rig.launch("thirty", one(), list.push(&mut out));
    assert_eq!(out.to_vec().unwrap(), words);
}

fn raw_bytes_may_have_any_padding() {
    let mut rig = rig();
    let (mut to, from) = (rig.zeros::<u32>(2), rig.gpu.upload(&[10u32, 20, 30]).unwrap());
    let bytes = bytes_of(&[&view(&to, 1)[..], &view(&from, 2), &[0xff03], &[!0; 200]].concat());
    for len in [33, 34, 37, 40, 44, bytes.len()] {
        let arguments = RawArguments(&bytes[..len]).using(&mut to).using(&from);
        rig.launch("gather", Grid::items(2), arguments);
    }
    for given in [0, 32] {
        let problem = refusal(&mut rig, "gather", RawArguments(&bytes[..given]));
        assert_eq!(problem, LaunchError::ArgumentBytes { expected: 33, given });
    }
    assert_eq!(to.to_vec().unwrap(), [6 * 13, 6 * 33]);
}

fn raw_bytes_get_their_hidden_arguments() {
    let mut rig = Rig::new();
    let mut out = rig.zeros::<u32>(17);
    // The padding must not reach them.
    let bytes = [Address::from(out.as_ptr()).0, !0, !0].map(u64::to_le_bytes).concat();
    rig.launch("hidden", Grid::groups([3, 5, 2], [8, 2]), RawArguments(&bytes).using(&mut out));
    assert_eq!(out.to_vec().unwrap()[..5], [3, 5, 2, 8 | 2 << 16, 1]);
}

fn an_address_may_be_null() {
    let mut rig = rig();
    let (mut out, value) = (rig.zeros::<u32>(2), rig.gpu.upload(&[7u32]).unwrap());
    let second = Address::from(out.as_ptr().wrapping_add(1));
    rig.launch("store_or", one(), (&mut out, Address::NULL, 5u32));
    rig.launch("store_or", one(), (second, &value, 5u32).using(&mut out));
    assert_eq!(out.to_vec().unwrap(), [5, 7]);
}

fn declared_buffers_are_tracked_in_every_form() {
    let mut rig = Rig::new();
    // The gate holds the launch and this queue, and nothing that other tests share.
    for form in 0..4 {
        let (mut to, mut from) = (rig.host_zeros(1), rig.host_zeros(1));
        from.copy_from(&[form + 1]).unwrap();
        let [target, source] = [&to, &from].map(|buffer| Address::from(buffer.as_ptr()));
        let gate = rig.hold();
        match form {
            0 => rig.launch("copy", one(), (target, source).using(&mut to).using(&from)),
            1 => {
                let mut list = ArgumentList::new();
                list.push(target).push(source);
                rig.launch("copy", one(), list.using(&mut to).using(&from));
            }
            2 => rig.launch("copy", one(), ArgumentList::new().push(&mut to).push(&from)),
            _ => {
                let (bytes, mut buffers) = (bytes_of(&[target.0, source.0]), BufferList::new());
                buffers.push(&from).push(&mut to);
                rig.launch("copy", one(), RawArguments(&bytes).using(&mut buffers));
            }
        }
        assert_error!(to.wait(SHORT / 10), Error::Timeout { .. });
        assert_error!(from.wait_idle(SHORT / 10), Error::Timeout { .. });
        from.wait(SHORT).expect("it is only read");
        gate.open();
        assert_eq!(to.to_vec().unwrap(), [form + 1]);
    }
}

fn declared_buffers_must_be_within_reach() {
    let [mut rig, mut other] = two_gpus().map(|gpu| Rig::on(gpu, LONG));
    let (own, foreign, owner) = (rig.zeros::<u32>(1), other.zeros::<u32>(1), other.gpu.to_string());
    // Neither launch must let the next one skip its checks.
    other.launch("nothing", one(), ().using(&foreign));
    rig.launch("nothing", one(), ().using(&own));
    let expected = LaunchError::ForeignDeclaredBuffer { index: 1, owner };
    assert_eq!(refusal(&mut rig, "nothing", ().using(&own).using(&foreign)), expected);
    let mut list = ArgumentList::new();
    assert_eq!(refusal(&mut rig, "nothing", list.using(&own).using(&foreign)), expected);
    let problem = refusal(&mut rig, "copy", list.recycle().push(Address::NULL).push(&foreign));
    assert!(problem.to_string().starts_with("argument 1 (uint*) is a buffer of "), "{problem}");
}

fn errors_name_the_argument() {
    let mut rig = rig();
    let (mut out, shared) = (rig.zeros::<u32>(1), rig.zeros::<u32>(1));
    let problems = [
        refusal(&mut rig, "store_or", (&mut out, &shared, 1u8)),
        refusal(&mut rig, "store_or", (&mut out, &shared, Address::NULL)),
        refusal(&mut rig, "store_or", (&shared, &shared, 1u32)),
        refusal(&mut rig, "store_or", ArgumentList::new().push(&shared).push(&out).push(1u32)),
        refusal(&mut rig, "gather", ([0u64; 2], [0u64; 3], 1u8)),
    ];
    let expected = [
        "argument 2 (fallback) must be a value of 4 bytes, not a value of 1 byte",
        "argument 2 (fallback) must be a value of 4 bytes, not a buffer",
        "argument 0 (out) is only written to, so it must be borrowed with &mut",
        "argument 0 (out) is only written to, so it must be borrowed with &mut",
        "argument 1 (from) must be a value of 16 bytes, not a value of 24 bytes",
    ];
    assert_eq!(problems.map(|problem| problem.to_string()), expected);
}

fn a_recording_takes_a_list_and_learns_of_each_queue() {
    /// Where `hidden_queue_ptr` is, in a `Sight`'s 64-bit words.
    const QUEUE: usize = 25;
    let rig = rig();
    let (mut sight, mut recording) = (rig.zeros::<u64>(38), rig.gpu.recording().unwrap());
    let mut list = ArgumentList::new();
    list.push(&mut sight);
    // SAFETY: the buffer is as large as a `Sight`.
    unsafe { recording.launch(&rig.kernel("observe"), one(), &mut list) }.unwrap();
    drop(list);
    for mut queue in [rig.gpu.queue().unwrap(), rig.queue] {
        // SAFETY: likewise, and nothing borrows it.
        unsafe { queue.replay(&mut recording) }.unwrap();
        assert_eq!(sight.to_vec().unwrap()[QUEUE], queue.raw().addr() as u64);
    }
}
