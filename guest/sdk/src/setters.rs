//! The constant builder methods that rows of data are written with.

/// Declares methods that each return `self` with one field changed.
macro_rules! setters {
    ($($(#[$doc:meta])+ $name:ident($($argument:ident: $type:ty)?) => $($field:ident).+ = $value:expr;)+) => {$(
        $(#[$doc])+
        pub const fn $name(mut self $(, $argument: $type)?) -> Self {
            self.$($field).+ = $value;
            self
        }
    )+};
}
pub(crate) use setters;
