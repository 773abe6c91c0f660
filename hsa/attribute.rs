//! Typed access to HSA's untyped `get_info` and `iterate` calls.

use std::ffi::c_void;
use std::fmt::Display;
use std::sync::Arc;

use bytemuck::AnyBitPattern;
use hsa_sys::{
    Api, HSA_AGENT_INFO_NAME, HSA_AGENT_INFO_NODE, HSA_STATUS_SUCCESS, hsa_agent_t, hsa_status_t,
};

use crate::hsa::{Status, process};
use crate::{Error, Result};

/// The getters take no length, and some have written past their documented type, so every one of
/// them gets twice the room of the largest attribute.
#[derive(Debug)]
#[repr(align(8))]
pub(crate) struct Answer(pub [u8; 256]);

impl Answer {
    pub(crate) fn read<T: AnyBitPattern>(&self) -> T {
        bytemuck::pod_read_unaligned(&self.0[..size_of::<T>()])
    }
}

/// The type of an attribute.
pub(crate) trait Decode: Sized {
    /// How many bytes ROCr writes, at most.
    #[cfg(test)]
    const SIZE: usize = size_of::<Self>();
    /// Reads the value from what ROCr wrote.
    fn decode(answer: &Answer) -> Self;
}

/// Something with a `get_info` call.
pub(crate) trait Subject: Display {
    /// Whether ROCr looks the attribute `id` up in its table of ISAs.
    fn is_in_isa_table(&self, _id: u32) -> bool {
        false
    }

    /// Calls `get_info` for the attribute `id`.
    ///
    /// # Safety
    ///
    /// The attribute's value fits an [`Answer`].
    unsafe fn get_info(&self, id: u32, answer: *mut c_void) -> hsa_status_t;
}

/// One line of an `attributes!` table: its name, its number and its size.
#[cfg(test)]
pub(crate) type Row = (&'static str, u32, usize);

/// Asks `subject` for an attribute.
///
/// # Safety
///
/// The attribute's value fits an [`Answer`].
pub(crate) unsafe fn get<T: Decode>(
    subject: &impl Subject,
    name: &'static str,
    id: u32,
) -> Result<T> {
    let _call = process::Call::begin()?;
    if subject.is_in_isa_table(id) {
        process::check_isas()?;
    }
    let mut answer = Answer([0; 256]);
    // SAFETY: the caller's promise.
    let status = unsafe { subject.get_info(id, answer.0.as_mut_ptr().cast()) };
    let refused = |status| Error::Attribute { subject: subject.to_string(), name, status };
    Status::check(status).map_err(refused)?;
    Ok(T::decode(&answer))
}

/// What errors call an agent of the running ROCr, such as `gfx942 (node 4)`.
pub(crate) fn name_of_agent(api: &Api, agent: hsa_agent_t) -> Arc<str> {
    let ask = |attribute| {
        let _call = process::Call::begin().ok()?;
        let mut answer = Answer([0; 256]);
        // SAFETY: both attributes fit, and ROCr checks the handle.
        let status =
            unsafe { api.hsa_agent_get_info(agent, attribute, answer.0.as_mut_ptr().cast()) };
        Status::check(status).ok().map(|()| answer)
    };
    // A GPU's name is in ROCr's table of ISAs, which exit destroys.
    let name = if process::leaks_on_drop() { None } else { ask(HSA_AGENT_INFO_NAME) };
    let name = name.map(|name| String::decode(&name));
    let name = name.filter(|name| !name.is_empty()).unwrap_or("agent".into());
    let name = name.replace(char::is_control, "?");
    match ask(HSA_AGENT_INFO_NODE) {
        Some(node) => format!("{name} (node {})", u32::decode(&node)).into(),
        None => name.into(),
    }
}

/// The callback of an `iterate` call.
pub(crate) type Visitor<T> = unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t;

/// Gathers what an `iterate` call visits.
///
/// # Safety
///
/// `iterate` calls the visitor only with the pointer beside it, from this thread, before it
/// returns.
pub(crate) unsafe fn collect<T>(
    iterate: impl FnOnce(Option<Visitor<T>>, *mut c_void) -> hsa_status_t,
) -> Result<Vec<T>, Status> {
    unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> hsa_status_t {
        // SAFETY: the pointer is to `items` below, which nothing else uses meanwhile.
        unsafe { (*items.cast::<Vec<T>>()).push(item) };
        HSA_STATUS_SUCCESS
    }
    let _call = process::Call::begin().map_err(|_| Status::NOT_INITIALIZED)?;
    let mut items: Vec<T> = Vec::new();
    Status::check(iterate(Some(push::<T>), (&raw mut items).cast()))?;
    Ok(items)
}

macro_rules! decode_plain {
    ($($ty:ty),*) => {$(
        impl Decode for $ty {
            fn decode(answer: &Answer) -> Self {
                answer.read()
            }
        }
    )*};
}
decode_plain!(u8, u16, u32, u64, usize);

impl Decode for bool {
    fn decode(answer: &Answer) -> Self {
        answer.0[0] != 0
    }
}

impl<T: AnyBitPattern + Decode, const N: usize> Decode for [T; N]
where
    Self: AnyBitPattern,
{
    fn decode(answer: &Answer) -> Self {
        answer.read()
    }
}

impl Decode for String {
    #[cfg(test)]
    const SIZE: usize = 64;
    fn decode(answer: &Answer) -> Self {
        let text = answer.0.split(|&byte| byte == 0).next().unwrap_or_default();
        Self::from_utf8_lossy(text).into_owned()
    }
}

/// Ties each attribute's number to its type, as a method of a [`Subject`].
macro_rules! attributes {
    ($subject:ty; $($(#[$meta:meta])* $vis:vis $name:ident: $ty:ty = $id:ident;)*) => {
        impl $subject {
            $(
                $(#[$meta])*
                #[doc = concat!("\n\nThis is `", stringify!($id), "`.")]
                $vis fn $name(&self) -> $crate::Result<$ty> {
                    // SAFETY: the table names no attribute of more than 128 bytes.
                    unsafe { $crate::hsa::attribute::get(self, stringify!($id), hsa_sys::$id.0) }
                }
            )*

            #[cfg(test)]
            pub(crate) const ATTRIBUTES: &[$crate::hsa::attribute::Row] = &[$(
                (stringify!($id), hsa_sys::$id.0, <$ty as $crate::hsa::attribute::Decode>::SIZE)
            ),*];
        }
    };
}

/// A C enum as an integer newtype, so that a value from a newer runtime is still a value.
macro_rules! open_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$value_meta:meta])* $value:ident = $raw:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(pub u32);

        impl $name {
            $($(#[$value_meta])* pub const $value: Self = Self(hsa_sys::$raw.0);)*
        }

        impl ::std::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                match *self {
                    $(Self::$value => f.pad(stringify!($value)),)*
                    Self(other) => write!(f, "{}({other})", stringify!($name)),
                }
            }
        }

        impl $crate::hsa::attribute::Decode for $name {
            fn decode(answer: &$crate::hsa::attribute::Answer) -> Self {
                Self(answer.read())
            }
        }
    };
}

pub(crate) use {attributes, open_enum};
