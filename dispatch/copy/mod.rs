//! Copies and fills: the public calls, and the way that each takes.
//!
//! | Work | Way |
//! |---|---|
//! | Fills, boxes, copies within a GPU, small copies to and from the host and peers | A [`blit`] |
//! | Larger copies, and everything on a GPU that we have no kernels for | ROCr's copy engines |
//! | Idle memory that the CPU reaches, for a buffer's own calls | The CPU |
//!
//! A queue puts a blit among its launches. A buffer's own calls go through [`route`], and their
//! blits run [`alone`].

mod alone;
mod blit;
mod buffers;
mod code;
mod new_buffers;
mod route;
mod untracked;

pub(crate) use self::blit::{Blit, SubmitBlit, Transfer};
pub(crate) use self::code::{Blits, forget_blits};
pub(crate) use self::route::{copy, download, fill};
