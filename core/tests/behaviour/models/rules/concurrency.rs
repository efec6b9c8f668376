use leapstat::{
    Call, Reason, Refusal,
    limit::{Outcome, Retry},
};

use super::{AT_ONCE, Adjustable, Answer, Model};

#[derive(Clone, Debug)]
pub(crate) struct ConcurrencyModel {
    limit: u32,
    holders: Vec<u32>,
}

impl ConcurrencyModel {
    pub(crate) fn new(limit: u32) -> Self {
        let holders = Vec::new();
        Self { limit, holders }
    }

    pub(crate) fn in_use(&self) -> u32 {
        self.holders.len() as u32
    }
}

impl Model for ConcurrencyModel {
    fn judge(&self, _: &Call) -> Answer {
        match self.limit {
            0 => Err(Refusal::new(Reason::Concurrency, Retry::Never)),
            limit if self.in_use() < limit => Ok(AT_ONCE),
            _ => Err(Refusal::new(Reason::Concurrency, Retry::Unknown)),
        }
    }

    fn admit(&mut self, id: u32, _: &Call) {
        self.holders.push(id);
    }

    fn end(&mut self, id: u32, _: &Call, _: Outcome) {
        self.holders.retain(|&holder| holder != id);
    }
}

impl Adjustable for ConcurrencyModel {
    fn set_limit(&mut self, limit: u32) {
        self.limit = limit;
    }
}
