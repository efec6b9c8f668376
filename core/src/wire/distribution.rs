//! A distribution as pairs of a response time and how many calls took about that long.
//!
//! Bins without calls are left out, so a usual one takes tens of bytes and not thousands.

use core::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, SeqAccess, Visitor},
    ser::SerializeSeq,
};

use super::{Version, instant};
use crate::{
    leap::Event,
    percentile::{
        Distribution,
        bin::{BINS, Bin},
    },
    time::Duration,
};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Distribution")]
struct Form<Pairs> {
    version: Version,
    start_us: u64,
    calls_by_us: Pairs,
}

impl Serialize for Distribution {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let form = Form {
            version: Version,
            start_us: self.start.as_micros(),
            calls_by_us: Bins(&self.counts),
        };
        form.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Distribution {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let form = Form::<Bins<[u64; BINS]>>::deserialize(deserializer)?;
        Ok(Self {
            start: instant(form.start_us).map_err(Error::custom)?,
            counts: form.calls_by_us.0,
        })
    }
}

/// The count of each bin. They are borrowed for writing, which spares the stack a copy.
struct Bins<Counts>(Counts);

impl Serialize for Bins<&[u64; BINS]> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let used = || Bin::all().zip(self.0).filter(|&(_, &calls)| calls > 0);
        // Postcard needs the length first.
        let length = used().fold(0, |length, _| usize::wrapping_add(length, 1));
        let mut pairs = serializer.serialize_seq(Some(length))?;
        for (bin, calls) in used() {
            pairs.serialize_element(&(bin.middle().as_micros(), calls))?;
        }
        pairs.end()
    }
}

impl<'de> Deserialize<'de> for Bins<[u64; BINS]> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self([0; BINS]))
    }
}

impl<'de> Visitor<'de> for Bins<[u64; BINS]> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("pairs of a response time and a number of calls")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut pairs: A) -> Result<Self, A::Error> {
        while let Some((micros, calls)) = pairs.next_element()? {
            let bin = Bin::of(Duration::from_micros(micros));
            if let Some(count) = self.0.get_mut(bin.index()) {
                *count = count.saturating_add(calls);
            }
        }
        Ok(self)
    }
}
