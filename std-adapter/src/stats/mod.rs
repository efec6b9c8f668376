//! The statistics of resources and origins. No limit depends on there being room for them.

mod directory;
mod record;
mod recorder;

pub(crate) use self::{
    directory::Directory,
    record::{Direction, NameTest, ObserverFactory, Record, Recording, Stripe},
    recorder::{Others, Recorder},
};
