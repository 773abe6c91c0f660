//! The table of ROCr's entry points.

use core::ffi::{CStr, c_void};
use core::{fmt, mem};

use crate::types::*;

macro_rules! c_name {
    ($name:ident) => {
        const {
            match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => panic!("an identifier holds no NUL"),
            }
        }
    };
}

macro_rules! symbol_table {
    (
        required { $(fn $name:ident($($arg:ident: $ty:ty),* $(,)?) $(-> $ret:ty)?;)* }
        optional { $(fn $new:ident($($new_arg:ident: $new_ty:ty),* $(,)?) -> $new_ret:ty;)* }
    ) => {
        /// ROCr's entry points.
        ///
        /// A function that ROCm 5.2 has is a method. A newer one is a public field, which is `None`
        /// when the loaded ROCr lacks it.
        #[non_exhaustive]
        #[allow(non_snake_case)]
        pub struct Api {
            $($name: unsafe extern "C" fn($($ty),*) $(-> $ret)?,)*
            $(
                #[doc = concat!("`", stringify!($new), "`, if this ROCr has it.")]
                pub $new: Option<unsafe extern "C" fn($($new_arg: $new_ty),*) -> $new_ret>,
            )*
        }

        #[allow(non_snake_case, clippy::too_many_arguments, clippy::missing_transmute_annotations)]
        impl Api {
            /// Builds the table from `lookup`, or names the first required symbol that it lacks.
            ///
            /// # Safety
            ///
            /// `lookup` returns null or ROCr's function of that name, which stays loaded for good.
            pub unsafe fn resolve(
                mut lookup: impl FnMut(&CStr) -> *mut c_void,
            ) -> Result<Self, &'static str> {
                // SAFETY: each pointer is null, which is `None`, or has the header's signature.
                unsafe {
                    Ok(Self {
                        $($name: mem::transmute::<_, Option<_>>(lookup(c_name!($name)))
                            .ok_or(stringify!($name))?,)*
                        $($new: mem::transmute(lookup(c_name!($new))),)*
                    })
                }
            }

            $(
                #[doc = concat!("Calls `", stringify!($name), "`.")]
                ///
                /// # Safety
                ///
                /// The caller meets the conditions that ROCr's header states for this function.
                #[inline]
                pub unsafe fn $name(&self, $($arg: $ty),*) $(-> $ret)? {
                    // SAFETY: the caller's promise is the function's whole contract.
                    unsafe { (self.$name)($($arg),*) }
                }
            )*
        }
    };
}

include!("generated/functions.rs");

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Api").finish_non_exhaustive()
    }
}
