//! Packets written by hand on a raw queue.

use hsa::aql::{AgentDispatch, BarrierAnd, BarrierOr, Full, KernelDispatch, Packet};
use hsa::{Condition, Error, Order, Pool, RawQueue, Signal, Status};

use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, gpu, runtime};

tests! {
    a_dispatch_by_hand_gives_the_right_answer,
    barrier_and_waits_for_every_signal,
    barrier_or_waits_for_one_signal,
    a_full_ring_is_a_value,
    a_gpu_refuses_agent_dispatch_and_the_process_lives,
    impossible_queue_sizes_are_errors,
}

pub fn signals<const N: usize>() -> [Signal; N] {
    [(); N].map(|()| Signal::new(&runtime(), 1).unwrap())
}

pub fn handle(signal: &Signal) -> u64 {
    signal.raw().handle
}

pub fn submit(queue: &mut RawQueue, packet: impl Into<Packet>, done: &Signal) {
    // SAFETY: each test keeps what its packets refer to until they complete or the queue is gone.
    unsafe { queue.push(packet.into().completion(handle(done))) }.unwrap();
    queue.ring_doorbell();
}

pub fn assert_completes(signal: &Signal) {
    assert_eq!(signal.wait(Condition::Less(1), LONG).unwrap(), 0);
}

pub fn assert_pending(signal: &Signal) {
    assert_error!(signal.wait(Condition::Less(1), SHORT), Error::Timeout { .. });
}

fn a_dispatch_by_hand_gives_the_right_answer() {
    let rig = Rig::new();
    let (store, out, [done]) = (rig.kernel("store"), rig.zeros::<u32>(4), signals());
    let (index, value) = (2, 77);
    let arguments = [out.as_ptr() as u64, index | value << 32];
    let arguments =
        rig.gpu.memory(Pool::for_kernargs(&rig.gpu).unwrap()).unwrap().upload(&arguments).unwrap();
    let dispatch = KernelDispatch {
        dimensions: 1,
        workgroup: [1; 3],
        grid: [1; 3],
        private_segment_size: store.info().private_segment_size,
        group_segment_size: store.info().group_segment_size,
        kernel_object: store.raw(),
        kernarg_address: arguments.as_ptr() as u64,
    };
    let mut queue = RawQueue::new(&rig.gpu, 64).unwrap();
    submit(&mut queue, dispatch, &done);
    assert_completes(&done);
    assert_eq!(out.to_vec().unwrap(), [0, 0, 77, 0]);
}

fn barrier_and_waits_for_every_signal() {
    let [first, second, done, behind] = signals();
    let mut queue = RawQueue::new(&gpu(), 64).unwrap();
    submit(&mut queue, BarrierAnd::new([handle(&first), 0, handle(&second)]), &done);
    submit(&mut queue, BarrierAnd::default(), &behind);
    second.store(0, Order::Release);
    assert_pending(&done);
    assert_pending(&behind);
    first.store(0, Order::Release);
    assert_completes(&behind);
    assert_completes(&done);
}

fn barrier_or_waits_for_one_signal() {
    let [first, second, done] = signals();
    let mut queue = RawQueue::new(&gpu(), 64).unwrap();
    submit(&mut queue, BarrierOr::new([handle(&first), 0, handle(&second)]), &done);
    assert_pending(&done);
    second.store(0, Order::Release);
    assert_completes(&done);
}

fn a_full_ring_is_a_value() {
    let ([gate], count) = (signals(), Signal::new(&runtime(), 0).unwrap());
    let mut queue = RawQueue::new(&gpu(), 64).unwrap();
    let first = queue.next_id();
    let blocked = Packet::from(BarrierAnd::new([handle(&gate)])).completion(handle(&count));
    // SAFETY: both signals outlive the queue.
    let pushed =
        (0..1000).take_while(|_| unsafe { queue.push(blocked) } != Err(Full)).count() as i64;
    assert!((63..1000).contains(&pushed));
    queue.ring_doorbell();
    gate.store(0, Order::Release);
    count.wait(Condition::Equal(-pushed), LONG).unwrap();
    assert_eq!(queue.next_id(), first + pushed as u64);
}

fn a_gpu_refuses_agent_dispatch_and_the_process_lives() {
    Child::faulting().run(|| {
        let [done] = signals();
        let mut queue = RawQueue::new(&gpu(), 64).unwrap();
        submit(
            &mut queue,
            AgentDispatch { function: 0, return_address: 0, arguments: [0; 4] },
            &done,
        );
        while queue.fault().is_none() {
            assert_pending(&done);
        }
        assert_eq!(queue.fault().unwrap().status(), Some(Status::INVALID_PACKET_FORMAT));
    });
}

fn impossible_queue_sizes_are_errors() {
    for slots in [0, 1, 32, 100, 1 << 18, u32::MAX] {
        let options = hsa::QueueOptions::new().slots(slots);
        assert_error!(
            gpu().queue_with(&options),
            Error::QueueSize { .. },
            format!("from 64 to 131072 slots, not {slots}")
        );
    }
}
