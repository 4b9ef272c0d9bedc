//! What the types of Kubernetes' libraries have in common.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt::Debug;

use cel::common::types::{CelBool, CelInt, Type};
use cel::common::value::{StaticVal, Val};

/// A Rust type that CEL knows by a name, and can compare for equality.
pub trait Named: Clone + Debug + PartialEq + Send + Sync + 'static {
    const TYPE: &'static Type;
}

#[derive(Clone, Debug)]
pub struct Opaque<T>(pub T);

impl<T: Named> Val for Opaque<T> {
    fn get_type(&self) -> &Type {
        T::TYPE
    }

    fn cel_type() -> &'static Type {
        T::TYPE
    }

    fn equals(&self, other: &dyn Val) -> bool {
        other.downcast_ref::<Self>().is_some_and(|other| self.0 == other.0)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl<T: Named> StaticVal for Opaque<T> {}

pub fn is_less_than<T: PartialOrd>(left: &Opaque<T>, right: &Opaque<T>) -> CelBool {
    (left.0 < right.0).into()
}

pub fn is_greater_than<T: PartialOrd>(left: &Opaque<T>, right: &Opaque<T>) -> CelBool {
    (left.0 > right.0).into()
}

pub fn compare_to<T: PartialOrd>(left: &Opaque<T>, right: &Opaque<T>) -> CelInt {
    (left.0.partial_cmp(&right.0).unwrap_or(Ordering::Equal) as i64).into()
}
