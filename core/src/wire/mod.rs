//! Readings as `serde` sees them.
//!
//! The forms here are apart from the types' own fields, so that those can change while what users
//! have sent or stored stays readable. A format such as postcard has no names, so the order of a
//! form's fields is fixed too. Times are whole microseconds.

mod bucket;
mod distribution;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, Unexpected},
};

use crate::{
    sample::Summary,
    stats::{Counts, Metric, Second, Snapshot},
    time::{Duration, Instant},
};

/// The first field of each form. One that a later release has changed is refused, not misread.
#[derive(Clone, Copy)]
struct Version;

impl Version {
    const NUMBER: u8 = 1;
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::NUMBER.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u8::deserialize(deserializer)? {
            Self::NUMBER => Ok(Self),
            other => Err(Error::invalid_value(
                Unexpected::Unsigned(other.into()),
                &"a reading of version 1",
            )),
        }
    }
}

/// Implements both traits for `$reading`, by way of a form that has `new` and `into_reading`.
macro_rules! by_form {
    ($($reading:ty => $form:ty),+ $(,)?) => {$(
        impl Serialize for $reading {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                <$form>::new(self).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $reading {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$form>::deserialize(deserializer)?.into_reading().map_err(Error::custom)
            }
        }
    )+};
}

by_form! {
    Counts => CountsForm,
    Second => SecondForm,
    Snapshot => SnapshotForm,
    Summary => SummaryForm,
}

/// A reading, or why no window can have given it.
type Checked<T> = Result<T, &'static str>;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Counts")]
struct CountsForm {
    version: Version,
    pass: u64,
    block: u64,
    success: u64,
    exception: u64,
    occupied_pass: u64,
    response_us: u64,
    min_response_us: Option<u64>,
}

impl CountsForm {
    fn new(counts: &Counts) -> Self {
        Self {
            version: Version,
            pass: counts.get(Metric::Pass),
            block: counts.get(Metric::Block),
            success: counts.get(Metric::Success),
            exception: counts.get(Metric::Exception),
            occupied_pass: counts.get(Metric::OccupiedPass),
            response_us: counts.get(Metric::ResponseTime),
            min_response_us: counts.min_response_time().map(Duration::as_micros),
        }
    }

    fn into_reading(self) -> Checked<Counts> {
        let totals = [
            self.pass,
            self.success,
            self.response_us,
            self.block,
            self.exception,
            self.occupied_pass,
        ];
        Ok(Counts::of(
            totals,
            self.min_response_us.map(Duration::from_micros),
        ))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Second")]
struct SecondForm {
    version: Version,
    start_us: u64,
    counts: Counts,
}

impl SecondForm {
    fn new(second: &Second) -> Self {
        Self {
            version: Version,
            start_us: second.start.as_micros(),
            counts: second.counts,
        }
    }

    fn into_reading(self) -> Checked<Second> {
        Ok(Second {
            start: instant(self.start_us)?,
            counts: self.counts,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Snapshot")]
struct SnapshotForm {
    version: Version,
    length_us: u64,
    counts: Counts,
    in_flight: u64,
    queued: u64,
    waiting: u64,
}

impl SnapshotForm {
    fn new(snapshot: &Snapshot) -> Self {
        Self {
            version: Version,
            length_us: snapshot.length.as_micros(),
            counts: snapshot.counts,
            in_flight: snapshot.in_flight,
            queued: snapshot.queued,
            waiting: snapshot.waiting,
        }
    }

    fn into_reading(self) -> Checked<Snapshot> {
        Ok(Snapshot {
            length: instant(self.length_us)? - Instant::ZERO,
            counts: self.counts,
            in_flight: self.in_flight,
            queued: self.queued,
            waiting: self.waiting,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Summary")]
struct SummaryForm {
    version: Version,
    count: u64,
    sum: Option<i64>,
    min: i32,
    max: i32,
}

impl SummaryForm {
    fn new(
        &Summary {
            count,
            sum,
            min,
            max,
        }: &Summary,
    ) -> Self {
        Self {
            version: Version,
            count,
            sum,
            min,
            max,
        }
    }

    fn into_reading(self) -> Checked<Summary> {
        let Self {
            count,
            sum,
            min,
            max,
            ..
        } = self;
        match count {
            0 => Err("a summary has at least one value"),
            _ if min > max => Err("a summary's minimum is above its maximum"),
            _ => Ok(Summary {
                count,
                sum,
                min,
                max,
            }),
        }
    }
}

fn instant(micros: u64) -> Checked<Instant> {
    match micros <= Instant::MAX.as_micros() {
        true => Ok(Instant::from_micros(micros)),
        false => Err("a time is over 142 years"),
    }
}
