//! Calls that wait until all their rules admit them at once.

mod inquiry;
mod sleep;
mod waiter;

pub(crate) use self::{
    sleep::{Alarm, Sleep, block_on_alarm, sleep_on_timer},
    waiter::{Progress, Terms, Waiter},
};
