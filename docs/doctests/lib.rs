//! Makes each Rust example in the README and the manual a test, from outside the crates.
//!
//! With `--cfg released`, it does the same for the last release's pages, which `.ci/compat` copies.

macro_rules! pages {
    ($root:literal: $($name:ident)+) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!($root, "/docs/", stringify!($name), ".md"))]
            mod $name {}
        )+
    };
}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}

pages!("../..": chips clients console core engine firmware metrics overload quotas rules sentinel servers);
#[cfg(feature = "fleet")]
pages!("../..": fleet);

#[cfg(released)]
mod released {
    #[doc = include_str!("../../target/released/README.md")]
    mod readme {}

    pages!("../../target/released": clients core engine firmware fleet metrics overload quotas rules sentinel servers);
}
