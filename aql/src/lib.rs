//! AQL, the packets that a GPU's user queue takes, and the protocol of the ring that holds them.
//!
//! This crate needs no runtime and no `std`. Building a [`Packet`] is safe; only
//! [pushing](Ring::push) one is not. A [`Ring`] has one producer, and a [`SharedRing`] any number.
//!
//! ```
//! use hsa_aql::{BarrierAnd, Packet, Scope};
//!
//! let packet = Packet::from(BarrierAnd::new([0x1000])).release(Scope::System).completion(0x2000);
//! assert_eq!(packet.words()[0] & 0xff, 3);
//! ```
#![no_std]

mod packet;
pub mod pm4;
mod registers;
mod reservations;
mod ring;
mod shared;
mod slot;
pub mod stores;
mod sync;

pub use packet::{AgentDispatch, BarrierAnd, BarrierOr, KernelDispatch, Packet, Scope};
pub use registers::{Registers, SharedRegisters};
pub use reservations::Reservations;
pub use ring::{Full, Ring};
pub use shared::{NoRoom, SharedRing};
