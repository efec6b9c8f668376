//! The database: who is on which plan, and who has a deal. The rules never name a tenant.

use std::{
    collections::HashMap,
    sync::{Arc, RwLock},
};

const PLANS: [&str; 3] = ["free", "pro", "business"];

#[derive(Clone, Copy)]
pub(crate) struct Contract {
    pub(crate) plan: &'static str,
    /// It goes before the plan's.
    pub(crate) daily_limit: Option<u32>,
}

/// Clones share everything.
#[derive(Clone)]
pub(crate) struct Tenants(Arc<RwLock<HashMap<String, Contract>>>);

impl Tenants {
    /// `t0` to `t49999`, who take the plans in turn, and `acme`, which has a deal.
    pub(crate) fn sample() -> Self {
        let names = (0..50_000).map(|number| format!("t{number}"));
        let contracts = PLANS.map(|plan| Contract {
            plan,
            daily_limit: None,
        });
        let contracts = names.zip(contracts.into_iter().cycle()).collect();
        let tenants = Self(Arc::new(RwLock::new(contracts)));
        let (plan, daily_limit) = ("pro", Some(800));
        tenants.sign("acme".into(), Contract { plan, daily_limit });
        tenants
    }

    pub(crate) fn contract(&self, tenant: &str) -> Option<Contract> {
        let contracts = self.0.read().expect("no writer panics");
        contracts.get(tenant).copied()
    }

    pub(crate) fn sign(&self, tenant: String, contract: Contract) {
        let mut contracts = self.0.write().expect("no writer panics");
        contracts.insert(tenant, contract);
    }
}
