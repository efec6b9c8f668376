//! A real `redis-server` on a free loopback port, which keeps nothing on disk.

#![allow(dead_code, reason = "each of its three users needs a part of it")]

use std::{
    env,
    net::TcpListener,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

pub(crate) const PASSWORD: &str = "opensesame";

pub(crate) struct RedisServer {
    process: Child,
    port: u16,
}

impl RedisServer {
    pub(crate) fn start() -> Self {
        // Another process can take the port first.
        eventually("a server starts", || {
            let free = TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr());
            Self::start_on(free.unwrap().port())
        })
    }

    fn start_on(port: u16) -> Option<Self> {
        let program = env::var("REDIS_SERVER").unwrap_or("redis-server".into());
        let process = Command::new(program)
            .args(["--bind", "127.0.0.1", "--port", &port.to_string()])
            .args(["--save", "", "--requirepass", PASSWORD])
            .stdout(Stdio::null())
            .spawn()
            .expect("redis-server is installed, or REDIS_SERVER names a server");
        let mut server = Self { process, port };
        let identity = format!("process_id:{}\r", server.process.id());
        let is_up = eventually("the server answers or ends", || {
            if server.process.try_wait().unwrap().is_some() {
                return Some(false);
            }
            let info: String = server.try_run(&["INFO", "server"]).ok()?;
            info.contains(&identity).then_some(true)
        });
        is_up.then_some(server)
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    pub(crate) fn connect(&self) -> redis::RedisResult<redis::Connection> {
        redis::Client::open(self.url())?.get_connection_with_timeout(Duration::from_secs(30))
    }

    pub(crate) fn run<T: redis::FromRedisValue>(&self, command: &[&str]) -> T {
        self.try_run(command).unwrap()
    }

    fn try_run<T: redis::FromRedisValue>(&self, command: &[&str]) -> redis::RedisResult<T> {
        redis::Cmd::new().arg(command).query(&mut self.connect()?)
    }

    pub(crate) fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Starts again on the same port, empty.
    pub(crate) fn restart(&mut self) {
        self.kill();
        *self = eventually("the server starts again", || Self::start_on(self.port));
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Polls until `attempt` succeeds. The deadline only keeps a failure from hanging.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}
