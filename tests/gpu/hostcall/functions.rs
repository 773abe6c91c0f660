//! The caller's own code, behind AMD's protocol or behind one of its own.

use std::sync::atomic::Ordering;

use hsa::{Arguments, Condition, Grid, Order, Placement, Signal};

use super::{BUFFERED, HOSTCALL, rig};
use crate::rig::LONG;

tests! {
    each_work_item_gets_its_own_answer,
    a_function_can_copy_while_its_kernel_waits,
    a_runtime_can_have_a_protocol_of_its_own,
}

fn each_work_item_gets_its_own_answer() {
    // That build's kernel has a printf buffer too.
    for mut rig in [HOSTCALL, BUFFERED].map(rig) {
        let calls = rig.gpu.host_calls();
        let digits = |rest: [u64; 6]| rest.into_iter().fold(0, |sum, digit| 10 * sum + digit);
        let square = calls.register(move |[item, rest @ ..]| [item * item, digits(rest)]);
        let negate = calls.register(|[item, ..]| [!item, 0]);
        let [mut squares, mut negated] = [(); 2].map(|()| rig.zeros::<[u64; 2]>(384));
        rig.launch("call", Grid::groups(4, 96), (&mut squares, square.token()));
        rig.launch("call", Grid::groups(4, 96), (&mut negated, negate.token()));

        let expected = |reply: fn(u64) -> [u64; 2]| {
            Vec::from_iter((0..384).map(|item| if item % 3 == 2 { [0; 2] } else { reply(item) }))
        };
        assert_eq!(squares.to_vec().unwrap(), expected(|item| [item * item, 234_567]));
        assert_eq!(negated.to_vec().unwrap(), expected(|item| [!item, 0]));
    }
}

fn a_function_can_copy_while_its_kernel_waits() {
    let mut rig = rig(HOSTCALL);
    let (source, mut out) = (rig.gpu.upload(&[7u64; 5000]).unwrap(), rig.zeros::<[u64; 2]>(1));
    let read = move |len| source.slice(..len).unwrap().to_vec().unwrap().iter().sum();
    let reader = rig.gpu.host_calls().register(move |_| [read(1), read(5000)]);
    rig.launch("call", Grid::items(1), (&mut out, reader.token()));
    assert_eq!(out.to_vec().unwrap(), [[7, 35_000]]);
}

/// As AMDGPU.jl does it: a signal holds the state of a mailbox, and variables lead to both.
fn a_runtime_can_have_a_protocol_of_its_own() {
    const FREE: i64 = 0;
    const ASKED: i64 = 2;
    const ANSWERED: i64 = 3;
    let mut rig = rig(HOSTCALL);
    let state = Signal::new(rig.gpu.instance(), FREE).unwrap();
    let mut mailbox = rig.gpu.memory(Placement::coherent()).unwrap().zeros::<u64>(1).unwrap();
    let set = |name, value| rig.module.variable::<u64>(name).unwrap().copy_from(&[value]).unwrap();
    set("mailbox_signal", state.raw().handle);
    set("mailbox_address", mailbox.as_ptr().addr() as u64);

    let mut answers = rig.zeros::<u64>(6);
    rig.launch("ask", Grid::groups(6, 1), (&mut answers,).using(&mut mailbox));
    let word = &mailbox.atomics().unwrap()[0];
    for _ in 0..6 {
        state.wait(Condition::Equal(ASKED), LONG).unwrap();
        word.store(100 + word.load(Ordering::Relaxed), Ordering::Relaxed);
        state.store(ANSWERED, Order::Release);
    }
    assert_eq!(answers.to_vec().unwrap(), [100, 101, 102, 103, 104, 105]);
}
