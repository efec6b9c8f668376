//! Finds out which servers have the ledgers.

use std::{ops::RangeInclusive, time::Instant};

use leapstat::Duration;
use redis::ConnectionInfo;

use super::{Fleet, FleetError, contact::Contact};

/// How many hash slots a cluster has. Any other server has them all.
pub(super) const SLOTS: u16 = 16_384;

/// Each range of slots with its server.
pub(super) type Layout = Vec<(RangeInclusive<u16>, ConnectionInfo)>;

#[derive(Clone)]
pub(super) enum Deployment {
    Single(ConnectionInfo),
    Cluster(Vec<ConnectionInfo>),
    /// The sentinels, and the primary under its name.
    Sentinel(Vec<ConnectionInfo>, ConnectionInfo),
}

impl Deployment {
    pub(super) fn is_cluster(&self) -> bool {
        matches!(self, Self::Cluster(_))
    }

    pub(super) fn slot_of(&self, key: &[u8]) -> u16 {
        match self {
            Self::Cluster(_) => super::cluster::slot_of(key),
            _ => 0,
        }
    }

    /// Whether its layout must be asked for all the time, as an old primary goes on taking writes.
    pub(super) fn needs_watching(&self) -> bool {
        matches!(self, Self::Sentinel(..))
    }
}

pub(super) struct Discovery {
    deployment: Deployment,
    timeout: Duration,
    /// Those that can be asked, each with a time before which it is not, as it has failed.
    informants: Vec<(Contact, Instant)>,
    /// The most failovers that any sentinel has known of.
    epoch: u64,
}

impl Discovery {
    pub(super) fn new(fleet: &Fleet) -> Self {
        let servers = match &*fleet.deployment {
            Deployment::Single(_) => &[][..],
            Deployment::Cluster(seeds) => seeds,
            Deployment::Sentinel(sentinels, _) => sentinels,
        };
        let informant =
            |server: &ConnectionInfo| (Contact::new(server.clone(), fleet.timeout), Instant::now());
        Self {
            deployment: (*fleet.deployment).clone(),
            timeout: fleet.timeout,
            informants: servers.iter().map(informant).collect(),
            epoch: 0,
        }
    }

    /// `None` if all who answer are behind the times.
    pub(super) fn look(&mut self) -> Result<Option<Layout>, FleetError> {
        let whole = |server| vec![(0..=SLOTS - 1, server)];
        match &self.deployment {
            Deployment::Single(server) => Ok(Some(whole(server.clone()))),
            Deployment::Cluster(_) => self.ask_cluster().map(Some),
            Deployment::Sentinel(_, primary) => {
                Ok(self.ask_sentinels(&primary.clone())?.map(whole))
            }
        }
    }

    fn ask_cluster(&mut self) -> Result<Layout, FleetError> {
        let mut answer = Err(FleetError::Timeout);
        for _ in 0..self.informants.len() {
            answer = super::cluster::layout(&mut self.informants[0].0);
            // The next look starts with one that has answered, and never stays with one that is cut off.
            self.informants.rotate_left(1);
            if answer.is_ok() {
                break;
            }
        }
        // The seeds may all be gone one day.
        for (_, server) in answer.iter().flatten() {
            if self
                .informants
                .iter()
                .all(|(known, _)| known.server.addr() != server.addr())
            {
                self.informants.insert(
                    0,
                    (Contact::new(server.clone(), self.timeout), Instant::now()),
                );
            }
        }
        self.informants.truncate(64);
        answer
    }

    /// All are asked, since the one that leads a failover knows of it seconds before the others.
    fn ask_sentinels(
        &mut self,
        primary: &ConnectionInfo,
    ) -> Result<Option<ConnectionInfo>, FleetError> {
        let mut newest = Err(FleetError::Timeout);
        self.informants.sort_by_key(|&(_, rests_until)| rests_until);
        for (contact, rests_until) in &mut self.informants {
            if newest.is_ok() && Instant::now() < *rests_until {
                continue;
            }
            match super::sentinel::ask(contact, primary) {
                Ok((epoch, server)) if epoch >= self.epoch => {
                    (self.epoch, newest) = (epoch, Ok(Some(server)));
                }
                Ok(_) => newest = newest.or(Ok(None)),
                Err(error) => {
                    *rests_until = Instant::now() + 20 * std::time::Duration::from(self.timeout);
                    newest = newest.or(Err(error));
                }
            }
        }
        newest
    }

    /// Lets any sentinel be believed again. Those that have been set up anew count from zero.
    pub(super) fn doubt(&mut self) {
        self.epoch = 0;
    }
}
