//! `Debug` and `Display` for the many types that one format string describes.

/// Implements the trait for the type. The closure's body is the arguments of a `write!`.
macro_rules! format_as {
    ($(<$generic:ident>)? $trait:ident for $ty:ty, |$this:pat_param| $($format:tt)+) => {
        impl$(<$generic>)? ::std::fmt::$trait for $ty {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                let $this = self;
                write!(f, $($format)+)
            }
        }
    };
}

pub(crate) use format_as;
