//! Packets are read back through the structs and constants that bindgen made from `hsa.h`.

use hsa_aql::{AgentDispatch, BarrierAnd, BarrierOr, KernelDispatch, Packet, Scope};
use hsa_sys::*;

fn as_c<T>(packet: impl Into<Packet>) -> T {
    assert_eq!(size_of::<T>(), 64);
    // SAFETY: the C packets are 64 bytes of integers and raw pointers.
    unsafe { std::mem::transmute_copy(&packet.into().words()) }
}

fn header(kind: hsa_packet_type_t, barrier: u32, scopes: [hsa_fence_scope_t; 2]) -> u16 {
    (kind.0 << HSA_PACKET_HEADER_TYPE.0
        | barrier << HSA_PACKET_HEADER_BARRIER.0
        | scopes[0].0 << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE.0
        | scopes[1].0 << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE.0) as u16
}

const SYSTEM: [hsa_fence_scope_t; 2] = [HSA_FENCE_SCOPE_SYSTEM; 2];

#[test]
fn kernel_dispatch() {
    let packet = Packet::from(KernelDispatch {
        dimensions: 3,
        workgroup: [1, 2, 3],
        grid: [4, 5, u32::MAX],
        private_segment_size: 7,
        group_segment_size: 8,
        kernel_object: 9 << 32,
        kernarg_address: 10,
    });
    let packet = packet.barrier(false).acquire(Scope::Agent).release(Scope::None).completion(11);
    let c: hsa_kernel_dispatch_packet_t = as_c(packet);
    let first = packet.words()[0];
    let scopes = [HSA_FENCE_SCOPE_AGENT, HSA_FENCE_SCOPE_NONE];
    assert_eq!(first as u16, header(HSA_PACKET_TYPE_KERNEL_DISPATCH, 0, scopes));
    assert_eq!(first >> 16, 3);
    assert_eq!([c.workgroup_size_x, c.workgroup_size_y, c.workgroup_size_z], [1, 2, 3]);
    assert_eq!([c.grid_size_x, c.grid_size_y, c.grid_size_z], [4, 5, u32::MAX]);
    assert_eq!([c.private_segment_size, c.group_segment_size], [7, 8]);
    assert_eq!(
        [c.kernel_object, c.kernarg_address as u64, c.completion_signal.handle],
        [9 << 32, 10, 11]
    );
    assert_eq!((c.reserved0, c.reserved2), (0, 0));
    assert_eq!(Packet::from_words(packet.words()), packet);
}

#[test]
fn agent_dispatch() {
    let c: hsa_agent_dispatch_packet_t =
        as_c(AgentDispatch { function: 0x8001, return_address: 2, arguments: [3, 4, 5, u64::MAX] });
    assert_eq!(c.header, header(HSA_PACKET_TYPE_AGENT_DISPATCH, 1, SYSTEM));
    assert_eq!((c.type_, c.return_address as u64, c.arg), (0x8001, 2, [3, 4, 5, u64::MAX]));
    assert_eq!((c.reserved0, c.reserved2, c.completion_signal.handle), (0, 0, 0));
}

#[test]
fn barriers() {
    let and: hsa_barrier_and_packet_t =
        as_c(Packet::from(BarrierAnd::new([1, 2, 3, 4, 5])).completion(6));
    assert_eq!(and.header, header(HSA_PACKET_TYPE_BARRIER_AND, 1, SYSTEM));
    assert_eq!(and.dep_signal.map(|signal| signal.handle), [1, 2, 3, 4, 5]);
    assert_eq!(
        (and.reserved0, and.reserved1, and.reserved2, and.completion_signal.handle),
        (0, 0, 0, 6)
    );

    let or: hsa_barrier_or_packet_t = as_c(BarrierOr::new([7]));
    assert_eq!(or.header, header(HSA_PACKET_TYPE_BARRIER_OR, 1, SYSTEM));
    assert_eq!(or.dep_signal.map(|signal| signal.handle), [7, 0, 0, 0, 0]);
}
