//! The C interface of hsa-driver. `include/hsadrv.h` is generated from these modules, in order.
//!
//! Every function relies on the contract at the top of that header. By it threads share handles, so
//! a `const` pointer is a shared borrow here, and `shared!` makes one of any other. Only the calls
//! that destroy a handle or remap a buffer borrow it exclusively.
//!
//! A name, a number or a field that has been released never changes.

#![allow(non_camel_case_types, reason = "the types have their C names")]

mod boundary;

mod status;

mod topology;

mod runtime;

mod agent;

mod pool;

mod link;

mod gpu;

mod allocator;

mod buffer;

mod copy;
mod ends;

mod rect;

mod module;

mod kernel;

mod parameter;

mod occupancy;

mod variable;

mod launch;

mod stream;

mod submit;

mod recording;

mod capture;

mod raw;

mod pointer;

mod sharing;

mod host_calls;

mod trace;

mod wait;

mod signal;

mod foreign;

mod fault;
