//! The encoding of the index's values: varints, counted lists, and the fields of a record one after another.
//!
//! No record names its fields, so changing a `record!` or a `choice!` changes the format.

mod types;

use std::sync::Arc;

pub(crate) trait Codec: Sized {
    fn put(&self, out: &mut Vec<u8>);
    /// Reads from the front of `bytes`.
    fn get(bytes: &mut &[u8]) -> Option<Self>;

    fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.put(&mut out);
        out
    }

    fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        Self::get(&mut bytes).filter(|_| bytes.is_empty())
    }
}

/// Implements [`Codec`] for a struct, as these fields in this order.
macro_rules! record {
    ($name:ty { $($field:ident),* }) => {
        impl $crate::codec::Codec for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::codec::Codec::put(&self.$field, out);)*
            }

            fn get(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::codec::Codec::get(bytes)?),* })
            }
        }
    };
}

/// Implements [`Codec`] for an enum, as a tag and then the variant's fields.
macro_rules! choice {
    ($name:ty { $($tag:literal => $variant:ident $(($($field:ident),*))?),* }) => {
        impl $crate::codec::Codec for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {$(
                    Self::$variant $(($($field),*))? => {
                        out.push($tag);
                        $($($crate::codec::Codec::put($field, out);)*)?
                    }
                )*}
            }

            fn get(bytes: &mut &[u8]) -> Option<Self> {
                Some(match *bytes.split_off_first()? {
                    $($tag => {
                        $($(let $field = $crate::codec::Codec::get(bytes)?;)*)?
                        Self::$variant $(($($field),*))?
                    })*
                    _ => return None,
                })
            }
        }
    };
}

pub(crate) use {choice, record};

impl Codec for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn get(bytes: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *bytes.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

/// Implements [`Codec`] for a type that is stored as another.
macro_rules! stored_as {
    ($name:ty, $stored:ty, $put:expr, $get:expr) => {
        impl Codec for $name {
            fn put(&self, out: &mut Vec<u8>) {
                let convert: fn(&Self) -> $stored = $put;
                convert(self).put(out);
            }

            fn get(bytes: &mut &[u8]) -> Option<Self> {
                let convert: fn($stored) -> Option<Self> = $get;
                convert(<$stored>::get(bytes)?)
            }
        }
    };
}

use stored_as;

stored_as!(i64, u64, |n| ((n << 1) ^ (n >> 63)) as u64, |n| Some((n >> 1) as i64 ^ -((n & 1) as i64)));
stored_as!(u32, u64, |n| u64::from(*n), |n| n.try_into().ok());
stored_as!(usize, u64, |n| *n as u64, |n| n.try_into().ok());
stored_as!(bool, u64, |yes| u64::from(*yes), |n| (n < 2).then_some(n == 1));
stored_as!(String, Vec<u8>, |text| text.clone().into_bytes(), |bytes| String::from_utf8(bytes).ok());
stored_as!(Arc<str>, String, |text| text.to_string(), |text| Some(text.into()));

impl Codec for () {
    fn put(&self, _: &mut Vec<u8>) {}

    fn get(_: &mut &[u8]) -> Option<Self> {
        Some(())
    }
}

impl Codec for Vec<u8> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        out.extend_from_slice(self);
    }

    fn get(bytes: &mut &[u8]) -> Option<Self> {
        let len = usize::get(bytes)?;
        Some(bytes.split_off(..len)?.to_vec())
    }
}

impl<T: Codec> Codec for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn get(bytes: &mut &[u8]) -> Option<Self> {
        (0..usize::get(bytes)?).map(|_| T::get(bytes)).collect()
    }
}

impl<T: Codec> Codec for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn get(bytes: &mut &[u8]) -> Option<Self> {
        Some(if bool::get(bytes)? { Some(T::get(bytes)?) } else { None })
    }
}

impl<A: Codec, B: Codec> Codec for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn get(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::get(bytes)?, B::get(bytes)?))
    }
}
