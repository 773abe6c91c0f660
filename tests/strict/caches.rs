//! Coarse-grained memory is coherent only at fences of enough scope. None of this is left to
//! chance, so each wrong client is caught at its first try.

use std::fs;

use hsa::aql::{KernelDispatch, Packet, Scope};
use hsa::{Gpu, Grain};

use crate::bench::Bench;
use crate::child::Child;
use crate::client::{Conduct, alone, assert_caught, assert_forgiven};
use crate::harness::skip;
use crate::memory::{Address, device_page, download, host_page};
use crate::rig::{gpu, is_gfx12, peers};

tests! {
    the_host_needs_a_system_release,
    a_copy_engine_needs_a_system_release,
    a_peer_needs_a_system_release,
    a_kernel_needs_a_system_acquire_after_the_host,
    a_kernel_needs_an_agent_release_from_the_last,
    a_kernel_needs_an_agent_acquire_after_the_last,
    an_unrelated_kernel_does_not_hide_a_missing_release,
    arguments_go_stale_like_any_data,
    a_launch_caches_the_arguments_that_share_its_line,
    a_line_is_as_long_as_the_machine_says,
    fine_memory_needs_no_fence,
    on_gfx12_fine_memory_needs_a_system_acquire,
    a_kind_machine_forgives_each_client,
    a_kind_machine_forgives_the_peer,
}

fn the_host_needs_a_system_release() {
    assert_caught(hand_to_the_host, 1);
}

fn a_copy_engine_needs_a_system_release() {
    if !gpu().name().unwrap().starts_with("gfx9") {
        skip("from gfx10 on, ROCr has the copy engine flush the caches");
    }
    assert_caught(hand_to_a_copy_engine, 1);
}

fn a_peer_needs_a_system_release() {
    alone(|| assert_eq!([Scope::System, Scope::Agent].map(peer_sees_a_store()), [true, false]));
}

fn a_kernel_needs_a_system_acquire_after_the_host() {
    assert_caught(reread_after_the_host, 1);
}

fn a_kernel_needs_an_agent_release_from_the_last() {
    assert_caught(hand_to_a_kernel, 1);
}

fn a_kernel_needs_an_agent_acquire_after_the_last() {
    assert_caught(reread_after_a_kernel, 1);
}

fn arguments_go_stale_like_any_data() {
    assert_caught(reuse_argument_space, 1);
}

fn a_launch_caches_the_arguments_that_share_its_line() {
    assert_caught(pack_arguments, 1);
}

fn a_kind_machine_forgives_each_client() {
    assert_forgiven(&[
        hand_to_the_host,
        hand_to_a_copy_engine,
        reread_after_the_host,
        hand_to_a_kernel,
        reread_after_a_kernel,
        reuse_argument_space,
        pack_arguments,
    ]);
}

fn a_kind_machine_forgives_the_peer() {
    Child::simulated(&["--kind"]).run(|| assert!(peer_sees_a_store()(Scope::Agent)));
}

/// The driver's figure, since an old ROCr says 64 for every GPU.
fn line_size(gpu: &Gpu) -> usize {
    let node = gpu.driver_node().unwrap();
    let file = format!("/sys/devices/virtual/kfd/kfd/topology/nodes/{node}/caches/0/properties");
    let properties = fs::read_to_string(file).unwrap();
    let size = properties.lines().find_map(|line| line.strip_prefix("cache_line_size "));
    size.unwrap().parse().unwrap()
}

fn unfenced(packet: Packet) -> Packet {
    packet.acquire(Scope::None).release(Scope::None)
}

fn device_zero(bench: &mut Bench) -> Address {
    let word = device_page(&bench.gpu);
    bench.store(word, 0);
    word
}

fn hand_to_the_host(bench: &mut Bench, conduct: Conduct) -> bool {
    let word = bench.coarse();
    bench.run(&[bench.store_packet(word, 1).release(conduct.pick(Scope::Agent, Scope::System))]);
    word.read() == 1
}

fn hand_to_a_copy_engine(bench: &mut Bench, conduct: Conduct) -> bool {
    let word = device_zero(bench);
    bench.run(&[bench.store_packet(word, 1).release(conduct.pick(Scope::Agent, Scope::System))]);
    download(&bench.gpu, word) == 1
}

fn peer_sees_a_store() -> impl FnMut(Scope) -> bool {
    let [mut peer, mut owner] = peers().map(Bench::on);
    move |release| {
        let word = device_zero(&mut owner).granted_to(&peer.gpu);
        owner.run(&[owner.store_packet(word, 1).release(release)]);
        peer.load(word) == 1
    }
}

fn reread_after_the_host(bench: &mut Bench, conduct: Conduct) -> bool {
    let (word, out) = (bench.coarse(), bench.fine());
    assert_eq!(bench.load(word), 0);
    word.write(1);
    bench.run(&[bench.copy_packet(out, word).acquire(conduct.pick(Scope::Agent, Scope::System))]);
    out.read() == 1
}

/// Whether a kernel stores `value`, which the host has just put among its arguments at `block`.
fn takes_arguments(bench: &mut Bench, block: Address, value: u32, acquire: Scope) -> bool {
    let out = bench.fine();
    for (index, word) in [out.0 as u32, (out.0 >> 32) as u32, 0, value].into_iter().enumerate() {
        block.plus(4 * index).write(word);
    }
    let dispatch = KernelDispatch { kernarg_address: block.0, ..bench.dispatch("store", &[], &[]) };
    bench.run(&[Packet::from(dispatch).acquire(acquire)]);
    out.read() == value
}

fn reuse_argument_space(bench: &mut Bench, conduct: Conduct) -> bool {
    let block = bench.coarse();
    assert!(takes_arguments(bench, block, 1, Scope::System));
    takes_arguments(bench, block, 2, conduct.pick(Scope::Agent, Scope::System))
}

fn pack_arguments(bench: &mut Bench, conduct: Conduct) -> bool {
    let (first, line) = (bench.coarse(), line_size(&bench.gpu));
    let (second, elsewhere) = (first.plus(conduct.pick(line / 2, line)), bench.fine());
    // A stale pointer must not fault.
    second.write(elsewhere.0 as u32);
    second.plus(4).write((elsewhere.0 >> 32) as u32);
    second.plus(8).write(0);
    assert!(takes_arguments(bench, first, 1, Scope::System));
    takes_arguments(bench, second, 2, Scope::Agent)
}

fn hand_to_a_kernel(bench: &mut Bench, conduct: Conduct) -> bool {
    let (word, out) = (device_zero(bench), bench.fine());
    bench.run(&[
        bench.store_packet(word, 1).release(conduct.pick(Scope::None, Scope::Agent)),
        bench.copy_packet(out, word).acquire(Scope::Agent),
    ]);
    out.read() == 1
}

fn an_unrelated_kernel_does_not_hide_a_missing_release() {
    alone(|| {
        let mut bench = Bench::new();
        for between in 0..4 {
            let (word, out) = (device_zero(&mut bench), bench.fine());
            let mut packets = vec![bench.store_packet(word, 1)];
            packets.extend((0..between).map(|_| bench.store_packet(bench.coarse(), 1)));
            packets.push(bench.copy_packet(out, word));
            bench.run(&packets.into_iter().map(unfenced).collect::<Vec<_>>());
            assert_eq!(out.read(), 0, "with {between} kernels between");
        }
    });
}

/// The first and the third kernel share a first-level cache.
fn reread_after_a_kernel(bench: &mut Bench, conduct: Conduct) -> bool {
    let (word, out) = (device_zero(bench), bench.fine());
    bench.run(&[
        bench.copy_packet(out, word),
        unfenced(bench.store_packet(word, 1)).release(Scope::Agent),
        bench.copy_packet(out, word).acquire(conduct.pick(Scope::None, Scope::Agent)),
    ]);
    out.read() == 1
}

/// A read brings in its neighbours, which then go stale with it.
fn a_line_is_as_long_as_the_machine_says() {
    alone(|| {
        let mut bench = Bench::new();
        let (line, out) = (bench.coarse(), bench.fine());
        let size = line_size(&bench.gpu);
        let words = [line.plus(size - 4), line.plus(size)];
        words.iter().for_each(|word| word.write(1));
        bench.load(line);
        words.iter().for_each(|word| word.write(2));
        let seen = words.map(|word| {
            bench.run(&[unfenced(bench.copy_packet(out, word))]);
            out.read()
        });
        assert_eq!(seen, [1, 2]);
    });
}

fn on_gfx12_fine_memory_needs_a_system_acquire() {
    if !is_gfx12(&gpu()) {
        skip("only gfx12 caches fine-grained memory");
    }
    assert_caught(reread_fine_memory, 1);
}

fn reread_fine_memory(bench: &mut Bench, conduct: Conduct) -> bool {
    let (word, out) = (host_page(&bench.gpu, Grain::Fine), bench.fine());
    word.write(0);
    assert_eq!(bench.load(word), 0);
    word.write(1);
    bench.run(&[bench.copy_packet(out, word).acquire(conduct.pick(Scope::Agent, Scope::System))]);
    out.read() == 1
}

fn fine_memory_needs_no_fence() {
    if is_gfx12(&gpu()) {
        skip("gfx12 caches fine-grained memory");
    }
    alone(|| {
        let mut bench = Bench::new();
        let [first, second, out] = [(); 3].map(|()| host_page(&bench.gpu, Grain::Fine));
        for value in 1..=4 {
            first.write(value);
            let hops = [bench.copy_packet(second, first), bench.copy_packet(out, second)];
            bench.run(&hops.map(unfenced));
            assert_eq!(out.read(), value);
        }
    });
}
