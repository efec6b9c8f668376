//! All calls of an input, in the order in which they arrive.

use std::io::Read;

use indexmap::IndexSet;
use leapstat_std::Instant;

use crate::read::{self, Details, Format, Omissions, ReadError};

/// It has at least one call.
pub(super) struct Traffic {
    pub(super) calls: Vec<Call>,
    pub(super) resources: Names,
    /// The empty name stands for no origin.
    pub(super) origins: Names,
}

#[derive(Clone, Copy)]
pub(super) struct Call {
    pub(super) row: u32,
    pub(super) resource: NameId,
    pub(super) origin: NameId,
    pub(super) details: Details,
}

/// Keeps each name once.
#[derive(Default)]
pub(super) struct Names(IndexSet<Box<str>, foldhash::fast::RandomState>);

/// A position in [`Names`]. There are no more names than rows, so it fits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct NameId(u32);

impl Traffic {
    pub(super) fn read(format: Format, input: impl Read) -> Result<(Self, Omissions), ReadError> {
        let (mut resources, mut origins) = (Names::default(), Names::default());
        let mut calls = Vec::new();
        let omissions = read::read(format, input, |row, record| {
            calls.push(Call {
                row,
                resource: resources.add(&record.resource),
                origin: origins.add(&record.origin),
                details: record.details,
            });
        })?;
        // A server logs a request when it ends, so even a log is out of order.
        calls.sort_unstable_by_key(|call| (call.details.arrival, call.row));
        let traffic = Self {
            calls,
            resources,
            origins,
        };
        Ok((traffic, omissions))
    }

    pub(super) fn first_arrival(&self) -> Instant {
        self.calls[0].details.arrival
    }

    pub(super) fn last_arrival(&self) -> Instant {
        self.calls[self.calls.len() - 1].details.arrival
    }
}

impl Names {
    fn add(&mut self, name: &str) -> NameId {
        let known = self.0.get_index_of(name);
        NameId(known.unwrap_or_else(|| self.0.insert_full(name.into()).0) as u32)
    }

    pub(super) fn get(&self, id: NameId) -> &str {
        &self.0[id.index()]
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// In the order of their ids.
    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(Box::as_ref)
    }
}

impl NameId {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}
