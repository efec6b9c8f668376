//! A real `redis-server` on a free loopback port, which leaves nothing on disk.

#![allow(dead_code, reason = "each of its users needs a part of it")]

use std::{
    env, fs,
    net::TcpListener,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

pub(crate) const PASSWORD: &str = "opensesame";

pub(crate) struct RedisServer {
    process: Child,
    pub(crate) port: u16,
    _folder: TempDir,
}

impl RedisServer {
    pub(crate) fn start() -> Self {
        Self::start_with("", &[])
    }

    /// With the lines of `config`, in which `{free}` stands for another free port.
    pub(crate) fn start_with(config: &str, flags: &[&str]) -> Self {
        // Another process can take the port first.
        eventually("a server starts", || {
            let config = config.replace("{free}", &free_port().to_string());
            Self::start_on(free_port(), &config, flags)
        })
    }

    fn start_on(port: u16, config: &str, flags: &[&str]) -> Option<Self> {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("redis.conf");
        let common = format!("bind 127.0.0.1\nport {port}\nsave ''\nrequirepass {PASSWORD}");
        fs::write(&file, format!("{common}\n{config}\n")).unwrap();
        let program = env::var("REDIS_SERVER").unwrap_or("redis-server".into());
        let process = Command::new(program)
            .arg(file)
            .args(flags)
            .current_dir(&folder)
            .stdout(Stdio::null())
            .spawn()
            .expect("redis-server is installed, or REDIS_SERVER names a server");
        let mut server = Self {
            process,
            port,
            _folder: folder,
        };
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

    pub(crate) fn try_run<T: redis::FromRedisValue>(
        &self,
        command: &[&str],
    ) -> redis::RedisResult<T> {
        redis::Cmd::new().arg(command).query(&mut self.connect()?)
    }

    /// One value of `INFO`, or nothing.
    pub(crate) fn info(&self, name: &str) -> String {
        let info: String = self.run(&["INFO"]);
        let value = |line| str::strip_prefix(line, name)?.strip_prefix(':');
        info.lines().find_map(value).unwrap_or_default().into()
    }

    pub(crate) fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Starts again on the same port, empty.
    pub(crate) fn restart(&mut self) {
        self.kill();
        *self = eventually("the server starts again", || {
            Self::start_on(self.port, "", &[])
        });
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}

fn free_port() -> u16 {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    socket.local_addr().unwrap().port()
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
