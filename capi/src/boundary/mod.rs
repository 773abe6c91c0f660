//! What every exported function does with its input, its output and its failure.

mod failure;
mod input;
mod lock;
mod output;
mod wording;

pub(crate) use self::failure::{Failure, Outcome, element, guard, present, with_last_failure};
pub(crate) use self::input::{
    Extensible, array, check_array, check_flags, extensible, handles, in_place, options,
};
pub(crate) use self::input::{path, required, shared, slice, slice_mut, text, truth};
pub(crate) use self::lock::lock;
pub(crate) use self::output::{Text, answer, clear, create, create_if, destroy, handle};
pub(crate) use self::wording::message_of;
