//! A connection to one server, which is made when needed and never holds its user up for long.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::{Duration, Instant},
};

use redis::{Client, Cmd, Connection, ConnectionAddr, ConnectionInfo, RedisResult, Value};

use super::FleetError;

/// How many timeouts it may take to connect, which is several round trips.
const TIMEOUTS_TO_CONNECT: u32 = 4;

pub(super) struct Contact {
    pub(super) server: ConnectionInfo,
    timeout: Duration,
    connection: Option<Connection>,
    attempts: (
        Sender<RedisResult<Connection>>,
        Receiver<RedisResult<Connection>>,
    ),
    unfinished: u32,
    last_attempt: Instant,
}

impl Contact {
    pub(super) fn new(server: ConnectionInfo, timeout: leapstat::Duration) -> Self {
        Self {
            server,
            timeout: timeout.into(),
            connection: None,
            attempts: mpsc::channel(),
            unfinished: 0,
            last_attempt: Instant::now(),
        }
    }

    pub(super) fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    /// Sends `commands` in one round trip, and adds each one's reply or the server's error to `replies`.
    ///
    /// # Errors
    ///
    /// If the connection fails before all have come. The next use makes another.
    pub(super) fn run_into(
        &mut self,
        commands: &[Cmd],
        replies: &mut Vec<Value>,
    ) -> Result<(), FleetError> {
        if commands.is_empty() {
            return Ok(());
        }
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        // The crate's pipeline would read on after a timeout, once for each command.
        let mut packed = Vec::new();
        commands
            .iter()
            .for_each(|command| command.write_packed_command(&mut packed));
        connection
            .send_packed_command(&packed)
            .map_err(FleetError::of_exchange)?;
        for _ in commands {
            replies.push(
                connection
                    .recv_response()
                    .map_err(FleetError::of_exchange)?,
            );
        }
        self.connection = Some(connection);
        Ok(())
    }

    pub(super) fn run(&mut self, commands: &[Cmd]) -> Result<Vec<Value>, FleetError> {
        let mut replies = Vec::new();
        self.run_into(commands, &mut replies).map(|()| replies)
    }

    /// The reply to a command such as `["INFO", "memory"]`.
    pub(super) fn query<T: redis::FromRedisValue>(
        &mut self,
        words: impl redis::ToRedisArgs,
    ) -> Result<T, FleetError> {
        let mut command = Cmd::new();
        command.arg(words);
        let reply = self.run(&[command])?.remove(0).extract_error();
        reply
            .and_then(|reply| Ok(redis::from_redis_value(reply)?))
            .map_err(FleetError::of_exchange)
    }

    /// Nothing limits a name look-up or a TLS handshake, so each attempt has a thread, which is left
    /// behind when it is late. What it then still connects is as good as any.
    fn connect(&mut self) -> Result<Connection, FleetError> {
        // Each thread that is stuck makes the next one wait longer, so they pile up ever more slowly.
        if self.last_attempt.elapsed() >= TIMEOUTS_TO_CONNECT * self.unfinished * self.timeout {
            let (server, timeout, outcome) =
                (self.server.clone(), self.timeout, self.attempts.0.clone());
            let attempt = move || _ = outcome.send(open(&server, timeout));
            let spawned = thread::Builder::new()
                .name("leapstat-connect".into())
                .spawn(attempt);
            spawned.map_err(|error| FleetError::Connection(error.to_string()))?;
            (self.unfinished, self.last_attempt) = (self.unfinished + 1, Instant::now());
        }
        let outcome = self
            .attempts
            .1
            .recv_timeout(self.timeout)
            .map_err(|_| FleetError::Timeout)?;
        self.unfinished -= 1;
        outcome.map_err(FleetError::of_exchange)
    }
}

/// A server like `model`, with its credentials and certificates, at another address.
pub(super) fn moved(model: &ConnectionInfo, new_host: &str, new_port: u16) -> ConnectionInfo {
    let mut address = model.addr().clone();
    match &mut address {
        // A node that does not know its own address gives none.
        ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
            *port = new_port;
            if !new_host.is_empty() {
                *host = new_host.into();
            }
        }
        _ => address = ConnectionAddr::Tcp(new_host.into(), new_port),
    }
    model.clone().set_addr(address)
}

/// Given a timeout, the `redis` crate shares it among a name's look-up and all its addresses, so
/// that a dead first address leaves no time for the second.
fn open(server: &ConnectionInfo, timeout: Duration) -> RedisResult<Connection> {
    let connection = match server.addr() {
        ConnectionAddr::Tcp(host, port) => {
            let addresses = (host.as_str(), *port).to_socket_addrs()?;
            first_to_answer(server, addresses, TIMEOUTS_TO_CONNECT * timeout)?
        }
        // A certificate is for the name, so TLS cannot go by address. The system's timeouts apply.
        _ => Client::open(server.clone())?.get_connection()?,
    };
    connection.set_read_timeout(Some(timeout))?;
    connection.set_write_timeout(Some(timeout))?;
    Ok(connection)
}

fn first_to_answer(
    server: &ConnectionInfo,
    addresses: impl Iterator<Item = SocketAddr>,
    timeout: Duration,
) -> RedisResult<Connection> {
    let mut outcome = Err(io::Error::from(io::ErrorKind::AddrNotAvailable).into());
    for address in addresses {
        let host = match address {
            SocketAddr::V6(v6) if v6.scope_id() != 0 => format!("{}%{}", v6.ip(), v6.scope_id()),
            _ => address.ip().to_string(),
        };
        let server = (server.clone()).set_addr(ConnectionAddr::Tcp(host, address.port()));
        outcome = Client::open(server)?.get_connection_with_timeout(timeout);
        if !outcome.as_ref().is_err_and(redis::RedisError::is_io_error) {
            break;
        }
    }
    outcome
}

#[cfg(test)]
mod tests;
