//! The encoding of the index's values, which is postcard's: varints, counted lists, and fields one after another.
//!
//! No record names its fields or its cases, so their order in each type that derives `Serialize` is the format.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

pub(crate) trait Codec: Serialize + DeserializeOwned {
    #[expect(clippy::expect_used, reason = "only a list of unknown length can fail, and no record has one")]
    fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("every record can be encoded")
    }

    /// Reads from the front of `bytes`, and gives the rest too.
    fn from_front(bytes: &[u8]) -> Option<(Self, &[u8])> {
        postcard::take_from_bytes(bytes).ok()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::from_front(bytes).and_then(|(value, rest)| rest.is_empty().then_some(value))
    }
}

impl<T: Serialize + DeserializeOwned> Codec for T {}

/// For a list that is last in its record, and is left out when it is empty.
pub(crate) fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Ok(Vec::deserialize(from).unwrap_or_default())
}

/// For a field of bytes, which are then copied at once and not one by one. The encoding is the same.
pub(crate) mod bytes {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        <&[u8]>::deserialize(from).map(<[u8]>::to_vec)
    }
}
