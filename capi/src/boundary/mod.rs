//! What every exported function does with its input, its output and its failure.

mod failure;
mod input;
mod output;

pub(crate) use self::failure::{Failure, Outcome, guard, with_last_failure};
pub(crate) use self::input::{
    Extensible, check_array, check_flags, extensible, handles, in_place, options,
};
pub(crate) use self::input::{path, required, slice, slice_mut, text};
pub(crate) use self::output::{Text, answer, clear, create, create_if, destroy, handle};
