//! A bucket's counts: by name in a format that people read, and otherwise as a list.
//!
//! Either way, counts of another set of events are refused where that shows.

use core::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Unexpected, Visitor},
};

use super::{Version, instant};
use crate::leap::{Bucket, Event, zeros};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Bucket", bound = "")]
struct Form<E: Event> {
    version: Version,
    start_us: u64,
    counts: Row<E>,
}

impl<E: Event> Serialize for Bucket<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let form = Form::<E> {
            version: Version,
            start_us: self.start.as_micros(),
            counts: Row(self.counts),
        };
        form.serialize(serializer)
    }
}

impl<'de, E: Event> Deserialize<'de> for Bucket<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let form = Form::<E>::deserialize(deserializer)?;
        Ok(Self {
            start: instant(form.start_us).map_err(Error::custom)?,
            counts: form.counts.0,
        })
    }
}

struct Row<E: Event>(E::Row);

impl<E: Event> Serialize for Row<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match Bucket::<E>::IS_NAMED && serializer.is_human_readable() {
            true => serializer.collect_map(E::NAMES.iter().zip(self.0.as_ref())),
            false => serializer.collect_seq(self.0.as_ref()),
        }
    }
}

impl<'de, E: Event> Deserialize<'de> for Row<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Such a format says itself which of the two it holds.
        match deserializer.is_human_readable() {
            true => deserializer.deserialize_any(Self(zeros())),
            false => deserializer.deserialize_seq(Self(zeros())),
        }
    }
}

impl<'de, E: Event> Visitor<'de> for Row<E> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a count for each of {} events", self.0.as_ref().len())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        let mut found = 0_usize;
        while let Some(count) = list.next_element()? {
            if let Some(place) = self.0.as_mut().get_mut(found) {
                *place = count;
            }
            found = found.saturating_add(1);
        }
        match found == self.0.as_ref().len() {
            true => Ok(self),
            false => Err(Error::invalid_length(found, &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        if !Bucket::<E>::IS_NAMED {
            return Err(Error::invalid_type(Unexpected::Map, &self));
        }
        let mut seen: E::Row = zeros();
        while let Some((index, name)) = map.next_key_seed(Name::<E>(PhantomData))? {
            match (seen.as_mut().get_mut(index), self.0.as_mut().get_mut(index)) {
                (Some(seen @ 0), Some(count)) => (*seen, *count) = (1, map.next_value()?),
                _ => return Err(Error::duplicate_field(name)),
            }
        }
        match E::NAMES
            .iter()
            .zip(seen.as_ref())
            .find(|&(_, &seen)| seen == 0)
        {
            Some((name, _)) => Err(Error::missing_field(name)),
            None => Ok(self),
        }
    }
}

/// Reads an event's name, and finds its position.
struct Name<E>(PhantomData<E>);

impl<'de, E: Event> DeserializeSeed<'de> for Name<E> {
    type Value = (usize, &'static str);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<E: Event> Visitor<'_> for Name<E> {
    type Value = (usize, &'static str);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of an event")
    }

    fn visit_str<Problem: Error>(self, name: &str) -> Result<Self::Value, Problem> {
        let mut names = E::NAMES.iter().copied().enumerate();
        names
            .find(|&(_, known)| known == name)
            .ok_or_else(|| Error::unknown_field(name, E::NAMES))
    }
}
