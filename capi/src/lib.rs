//! The C interface of hsa-driver. `include/hsadrv.h` is generated from these modules, in order.
//!
//! Every function relies on the contract at the top of that header. By it a `const` pointer is a
//! shared borrow and any other an exclusive one, so most parameters are references here. Those that
//! may alias each other stay raw pointers.
//!
//! A name, a number or a field that has been released never changes.

#![allow(non_camel_case_types, reason = "the types have their C names")]

mod boundary;

mod status;

mod runtime;

mod agent;

mod pool;

mod gpu;

mod allocator;

mod buffer;

mod copy;
mod ends;

mod module;

mod kernel;

mod variable;

mod launch;

mod stream;

mod submit;

mod recording;

mod wait;

mod signal;

mod foreign;

mod fault;
