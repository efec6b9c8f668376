//! Connections that go silent, and addresses that never answer.

use std::net::{TcpListener, TcpStream};

use super::*;
use crate::fleet::{
    endpoint,
    tests::redis_server::{PASSWORD, RedisServer, eventually},
};

const TIMEOUT: Duration = Duration::from_millis(200);

#[test]
fn a_dead_first_address_leaves_time_for_the_second() {
    let (redis, dead) = (
        RedisServer::start(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let server = endpoint::read(redis.url()).unwrap();
    let addresses = [
        dead.local_addr().unwrap(),
        ([127, 0, 0, 1], redis.port).into(),
    ];
    eventually("the second address answers", || {
        first_to_answer(&server, addresses.into_iter(), TIMEOUT).ok()
    });
}

/// Passes on every connection but the first, which it holds open and never reads.
#[cfg(unix)]
fn stall_the_first(listener: &std::os::unix::net::UnixListener, server: SocketAddr) {
    let _stalled = listener.accept().unwrap();
    for mut client in listener.incoming().map(Result::unwrap) {
        let mut server = TcpStream::connect(server).unwrap();
        let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to));
        thread::spawn(move || io::copy(&mut server, &mut client));
    }
}

/// As with TLS, nothing limits the time that it takes to greet a server on a Unix socket.
#[cfg(unix)]
#[test]
fn a_handshake_that_never_ends_is_left_behind() {
    let (redis, folder) = (RedisServer::start(), tempfile::tempdir().unwrap());
    let path = folder.path().join("socket");
    let listener = std::os::unix::net::UnixListener::bind(&path).unwrap();
    let target = ([127, 0, 0, 1], redis.port).into();
    thread::spawn(move || stall_the_first(&listener, target));

    let url = format!("unix://{}?pass={PASSWORD}", path.display());
    let mut contact = Contact::new(endpoint::read(url).unwrap(), TIMEOUT.into());
    assert_eq!(contact.query::<()>("PING"), Err(FleetError::Timeout));
    eventually("another connection is made", || {
        contact.query::<()>("PING").ok()
    });
}
