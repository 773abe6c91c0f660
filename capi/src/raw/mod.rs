//! Bare pointers, under HIP's contract: only the order of a stream protects their memory.

mod allocation;

mod transfer;
