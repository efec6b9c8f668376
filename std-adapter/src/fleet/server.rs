//! The connection to the server, and the messages of `exchange.lua`.

use std::sync::Arc;

use leapstat::{Duration, Rate};
use redis::{Client, Connection, IntoConnectionInfo, RedisResult, io::tcp::TcpSettings};

use super::FleetError;

pub(super) const SCRIPT: &str = include_str!("exchange.lua");

/// One rule's count on the server.
pub(super) struct Budget {
    key: String,
    bucket_length: Duration,
    pub(super) buckets: usize,
    offers_credit: bool,
    /// Shrinks the lease of an idle instance, which the fleet loses for a window if it crashes.
    reserve_divisor: u32,
}

impl Budget {
    pub(super) fn new(key: String, rate: Rate) -> Self {
        let is_long = rate.window().length() > Duration::from_secs(60);
        Self {
            key,
            bucket_length: rate.window().bucket_length(),
            buckets: rate.window().buckets() + usize::from(rate.is_strict()),
            offers_credit: !rate.is_strict(),
            reserve_divisor: if is_long { 10 } else { 1 },
        }
    }

    /// The key after its prefix. It names all that instances must agree on, and the resource's
    /// length keeps any two pairs of names apart.
    pub(super) fn name(resource: &str, origin: Option<&str>, rate: Rate) -> String {
        let (length, buckets) = (rate.window().length(), rate.window().buckets());
        let strict = if rate.is_strict() { "/strict" } else { "" };
        let (size, origin) = (resource.len(), origin.unwrap_or_default());
        format!("v1:{length}/{buckets}{strict}:{size}:{resource}:{origin}")
    }
}

pub(super) struct Request {
    pub(super) budget: Arc<Budget>,
    pub(super) id: u64,
    pub(super) sequence: u64,
    pub(super) limit: u32,
    /// How long the server must honour the lease. Zero gives it up.
    pub(super) term: Duration,
    /// All that the account has ever admitted.
    pub(super) spent: u64,
    /// The part of that in the instance's own window.
    pub(super) recent: u32,
    /// What is left of the last lease.
    pub(super) kept: u32,
    pub(super) want: u32,
    pub(super) lightest: u32,
    /// A bucket, and the weight to take out of it.
    pub(super) refund: Option<(u64, u32)>,
}

pub(super) struct Answer {
    /// The bucket in which the report was booked.
    pub(super) bucket: u64,
    /// Replaces what was kept.
    pub(super) lease: u32,
    /// The heaviest call that may pass if the whole lease is too small for it.
    pub(super) credit: u32,
    pub(super) until_next_bucket: Duration,
    /// Until the window has room for the lightest call.
    pub(super) until_room: Duration,
}

/// Connects when it is first used, and again after any error.
pub(super) struct Server {
    client: Client,
    timeout: Duration,
    script: &'static str,
    /// With the hash by which the server knows the script.
    connection: Option<(Connection, String)>,
}

impl Server {
    pub(super) fn client(url: &str) -> Result<Client, FleetError> {
        let prompt = TcpSettings::default().set_nodelay(true);
        url.into_connection_info()
            .and_then(|info| Client::open(info.set_tcp_settings(prompt)))
            .map_err(|error| FleetError::of_url(&error))
    }

    pub(super) fn new(client: Client, timeout: Duration, script: &'static str) -> Self {
        Self {
            client,
            timeout,
            script,
            connection: None,
        }
    }

    /// Answers each of `requests`, in one round trip.
    pub(super) fn exchange(&mut self, requests: &[Request]) -> Result<Vec<Answer>, FleetError> {
        self.try_exchange(requests).map_err(FleetError::of_exchange)
    }

    pub(super) fn disconnect(&mut self) {
        self.connection = None;
    }

    fn try_exchange(&mut self, requests: &[Request]) -> RedisResult<Vec<Answer>> {
        let (mut connection, hash) = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        let mut pipeline = redis::pipe();
        for request in requests {
            let budget = &request.budget;
            pipeline
                .cmd("EVALSHA")
                .arg((&hash, 1, &budget.key, request.id))
                .arg((budget.bucket_length.as_micros(), budget.buckets))
                .arg((budget.offers_credit, budget.reserve_divisor))
                .arg((request.sequence, request.limit, request.term.as_micros()))
                .arg((request.spent, request.recent, request.kept))
                .arg((request.want, request.lightest))
                .arg(request.refund.unwrap_or_default());
        }
        let answers: Vec<(u64, u32, u32, u64, u64)> = pipeline.query(&mut connection)?;
        self.connection = Some((connection, hash));
        let answer = |(bucket, lease, credit, until_next_bucket, until_room)| Answer {
            bucket,
            lease,
            credit,
            until_next_bucket: Duration::from_micros(until_next_bucket),
            until_room: Duration::from_micros(until_room),
        };
        Ok(answers.into_iter().map(answer).collect())
    }

    fn connect(&self) -> RedisResult<(Connection, String)> {
        let timeout = self.timeout.into();
        let mut connection = self.client.get_connection_with_timeout(timeout)?;
        connection.set_read_timeout(Some(timeout))?;
        connection.set_write_timeout(Some(timeout))?;
        let mut load = redis::cmd("SCRIPT");
        let hash = load.arg(("LOAD", self.script)).query(&mut connection)?;
        Ok((connection, hash))
    }
}
