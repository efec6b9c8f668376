//! Serializes each reading into a format that can fail at any step.
//!
//! Postcard cannot stand in for that, as its own code keeps a bounds check.

use core::fmt::{Display, Error};

use leapstat::{
    leap::Bucket,
    limit::BreakerState,
    percentile::Distribution,
    sample::Summary,
    stats::{Counts, Second, Snapshot},
};
use proof::{any, apart, keep, unknown};
use serde::{
    Serialize, Serializer,
    ser::{Impossible, SerializeMap, SerializeSeq, SerializeStruct, SerializeTuple},
};

leapstat::events! { enum Frame { Sent, Lost } }

pub fn call_all() {
    send::<Bucket<Frame>>();
    send::<Counts>();
    send::<Second>();
    send::<Snapshot>();
    send::<Summary>();
    send::<Distribution>();
    send::<BreakerState>();
}

fn send<T: Serialize>() {
    apart(|| unknown::<&T>().serialize(Sink));
}

struct Sink;

type Outcome<T = ()> = Result<T, Error>;
type Name = &'static str;
type Unused = Impossible<(), Error>;

/// Declares methods that keep their arguments, and may have any result.
macro_rules! opaque {
    ($($name:ident $(<$value:ident: $bound:ident>)? ($($argument:ident: $type:ty),*) $(-> $result:ty)?;)+) => {$(
        fn $name $(<$value: $bound + ?Sized>)? (self, $($argument: $type),*) -> Outcome<$($result)?> {
            keep(($($argument,)*));
            unknown()
        }
    )+};
}

impl Serializer for Sink {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeTupleStruct = Unused;
    type SerializeTupleVariant = Unused;
    type SerializeStructVariant = Unused;

    opaque! {
        serialize_bool(value: bool); serialize_char(value: char);
        serialize_i8(value: i8); serialize_i16(value: i16);
        serialize_i32(value: i32); serialize_i64(value: i64);
        serialize_u8(value: u8); serialize_u16(value: u16);
        serialize_u32(value: u32); serialize_u64(value: u64);
        serialize_f32(value: f32); serialize_f64(value: f64);
        serialize_str(value: &str); serialize_bytes(value: &[u8]);
        serialize_none(); serialize_unit(); serialize_unit_struct(name: Name);
        serialize_unit_variant(name: Name, index: u32, variant: Name);
        serialize_newtype_struct<T: Serialize>(name: Name, value: &T);
        serialize_newtype_variant<T: Serialize>(name: Name, index: u32, variant: Name, value: &T);
        collect_str<T: Display>(value: &T);
        serialize_seq(length: Option<usize>) -> Self;
        serialize_map(length: Option<usize>) -> Self;
        serialize_tuple(length: usize) -> Self;
        serialize_struct(name: Name, length: usize) -> Self;
        serialize_tuple_struct(name: Name, length: usize) -> Unused;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize) -> Unused;
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize) -> Unused;
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        value.serialize(self)
    }

    fn is_human_readable(&self) -> bool {
        any(true)
    }
}

/// Implements the traits for values that have parts, by serializing each part.
macro_rules! by_parts {
    ($($trait:ident: $($method:ident($($name:ty)?)),+;)+) => {$(
        impl $trait for Sink {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? part: &T) -> Outcome {
                part.serialize(Self)
            })+

            opaque! { end(); }
        }
    )+};
}

by_parts! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeMap: serialize_key(), serialize_value();
    SerializeStruct: serialize_field(Name);
}
