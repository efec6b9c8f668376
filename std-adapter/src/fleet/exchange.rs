//! The messages of `exchange.lua`.

use leapstat::Duration;
use redis::{Cmd, ErrorKind, RedisResult, Value};

use super::ledger::Shape;

pub(super) const SCRIPT: &str = include_str!("exchange.lua");

/// For how long after asking for it an instance may spend a lease.
pub(super) const TERM: Duration = Duration::from_secs(30);

/// For how long the server keeps a lease open. The rest is for a slow clock, and for the last report.
const SERVERS_TERM: Duration = Duration::from_secs(40);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Order {
    #[default]
    None,
    /// Forgives all that is booked.
    Reset,
    /// Deletes the ledger if nothing in it counts any more, and does nothing else.
    Sweep,
    /// Needs all that any exchange needs of the server.
    Probe,
}

/// Says where on the server some weight is booked, so that it can be given back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Receipt {
    /// It leaves the window no earlier, in microseconds on the server's clock.
    pub(super) leaves: u64,
    /// When the ledger was made or last reset.
    pub(super) epoch: u64,
}

/// The server carries out its parts in this order.
#[derive(Default)]
pub(super) struct Request {
    pub(super) limit: u32,
    /// What the instance has had booked, in case the server has lost that.
    pub(super) own: Option<(Receipt, u32)>,
    /// The lease that is handed in, of which so much was `spent`.
    pub(super) old_lease: u64,
    pub(super) spent: u32,
    /// What is left of it, if the instance goes on spending that. The new lease is at least as large.
    pub(super) kept: u32,
    /// Admitted under the local limit.
    pub(super) alone: u32,
    /// Settled above the calls' estimates.
    pub(super) owed: u32,
    pub(super) refunds: Vec<(Receipt, u32)>,
    pub(super) order: Order,
    /// The weight of each call that waits.
    pub(super) asks: Vec<u32>,
    pub(super) new_lease: u64,
    pub(super) want: u32,
}

impl Request {
    pub(super) fn of(order: Order) -> Self {
        Self {
            order,
            ..Self::default()
        }
    }

    /// The script's argument for a ledger of this `shape`.
    pub(super) fn packed(&self, shape: &Shape, has_ttl: bool) -> Vec<u8> {
        // As doubles in one string, which the script reads much quicker than arguments.
        let double = |number: u64| (number as f64).to_le_bytes();
        let (receipt, own) = self.own.unwrap_or((
            Receipt {
                leaves: 0,
                epoch: 0,
            },
            0,
        ));
        let numbers = [
            shape.length.as_micros(),
            shape.buckets.into(),
            shape.margin.as_micros(),
            shape.old_bucket.as_micros(),
            self.limit.into(),
            SERVERS_TERM.as_micros(),
            receipt.epoch,
            own.into(),
            receipt.leaves,
            self.spent.into(),
            self.kept.into(),
            self.want.into(),
            self.alone.into(),
            self.owed.into(),
        ];
        let leases = [self.old_lease, self.new_lease].map(u64::to_le_bytes);
        let mut bytes = [numbers.map(double).as_flattened(), leases.as_flattened()].concat();
        bytes.extend([self.order as u8, has_ttl.into()]);
        bytes.extend((self.asks.len() as u16).to_le_bytes());
        bytes.extend(self.asks.iter().flat_map(|weight| weight.to_le_bytes()));
        let refunds = self
            .refunds
            .iter()
            .flat_map(|&(it, weight)| [it.leaves, it.epoch, weight.into()]);
        bytes.extend(refunds.flat_map(double));
        bytes
    }
}

/// Runs the script once for these keys, each with its [packed](Request::packed) request.
pub(super) fn command(script_hash: &str, requests: &[(&[u8], Vec<u8>)]) -> Cmd {
    let mut command = redis::cmd("EVALSHA");
    command.arg(script_hash).arg(requests.len());
    requests.iter().for_each(|(key, _)| _ = command.arg(key));
    requests
        .iter()
        .for_each(|(_, request)| _ = command.arg(request));
    command
}

/// The script's `reply`, as one for each of so many keys. An error is that of them all.
pub(super) fn split(reply: Value, keys: usize) -> Vec<Value> {
    match reply {
        Value::Array(replies) if replies.len() == keys => replies,
        other => vec![other; keys],
    }
}

pub(super) struct Answer {
    /// The server's time, in microseconds.
    pub(super) clock: u64,
    /// For what was booked now.
    pub(super) receipt: Receipt,
    /// All that is booked in the window.
    pub(super) used: u64,
    pub(super) lease: u32,
    /// Until the lightest call that was refused fits, or one of weight 1, if no lease is in the way.
    pub(super) until_room: Duration,
    /// Until more of the limit remains.
    pub(super) until_more: Duration,
    /// For each of the asks.
    pub(super) grants: Vec<bool>,
}

impl Answer {
    pub(super) fn parse(reply: Value) -> RedisResult<Self> {
        let bytes: Vec<u8> = redis::from_redis_value(reply.extract_error()?)?;
        let Some((doubles, grants)) = bytes.split_first_chunk::<56>() else {
            return Err((ErrorKind::UnexpectedReturnType, "not the script's answer").into());
        };
        let [clock, leaves, epoch, used, lease, until_room, until_more] =
            std::array::from_fn(|at| f64::from_le_bytes(doubles.as_chunks().0[at]) as u64);
        Ok(Self {
            clock,
            receipt: Receipt { leaves, epoch },
            used,
            lease: lease as u32,
            until_room: Duration::from_micros(until_room),
            until_more: Duration::from_micros(until_more),
            grants: grants.iter().map(|&grant| grant == b'1').collect(),
        })
    }
}

/// The server's time until which a stored ledger counts, if it has the script's own form.
pub(super) fn needed_until(ledger: &[u8]) -> Option<u64> {
    let time = ledger.strip_prefix(&[193, 3])?.first_chunk()?;
    Some(f64::from_le_bytes(*time) as u64)
}
