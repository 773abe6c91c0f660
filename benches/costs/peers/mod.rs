//! The peers, which only this benchmark loads.

mod client;
mod hip;
#[allow(unused, reason = "`call!` looks a function up at each call")]
#[path = "../../../xtask/src/prove/compare/library.rs"]
mod library;
mod raw;

pub use self::client::Client;
pub use self::hip::{Hip, HipSaxpy, HipSide};
pub use self::raw::Raw;

/// Declares a table of C functions, which are looked up once.
macro_rules! functions {
    ($table:ident { $($name:ident($($ty:ty),*) $(-> $result:ty)?;)* }) => {
        #[allow(non_snake_case)]
        struct $table {
            $($name: unsafe extern "C" fn($($ty),*) $(-> $result)?,)*
        }

        impl $table {
            fn load(file: &std::path::Path) -> anyhow::Result<Self> {
                let library = super::library::Library::load(file)?;
                Ok(Self {$(
                    // SAFETY: the types are those of the library's header.
                    $name: unsafe {
                        std::mem::transmute::<
                            super::library::Handle,
                            unsafe extern "C" fn($($ty),*) $(-> $result)?,
                        >(library.symbol(&std::ffi::CString::new(stringify!($name))?)?)
                    },
                )*})
            }
        }
    };
}
use functions;
