//! What the layers that a request has passed leave for those within, so that no rule charges it twice.

use http::Extensions;
use smallvec::SmallVec;

use super::account::Subject;
use crate::{
    Engine, Entry,
    admission::{Facts, Plan, StateId},
    store::Key,
};

/// One layer's judgement of a request.
#[derive(Clone)]
pub(super) struct Passage {
    /// The engine's address.
    engine: usize,
    resource: u64,
    charged: SmallVec<[(StateId, Key); 2]>,
}

/// Among a request's extensions, the outermost first.
#[derive(Clone, Default)]
struct Passages(SmallVec<[Passage; 1]>);

fn address(engine: &Engine) -> usize {
    std::sync::Arc::as_ptr(&engine.0).addr()
}

fn fingerprint(resource: &str) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), resource)
}

impl Passage {
    pub(super) fn new(engine: &Engine, resource: &str, entry: &mut Entry<'_>) -> Self {
        Self {
            engine: address(engine),
            resource: fingerprint(resource),
            charged: entry.holds().1.states().collect(),
        }
    }

    pub(super) fn leave_in(self, extensions: &mut Extensions) {
        extensions.get_or_insert_default::<Passages>().0.push(self);
    }
}

/// What the outer layers of the same engine have done with a request.
pub(super) struct Outer {
    pub(super) has_same_resource: bool,
    /// The positions of the steps under which they have charged the same keys.
    pub(super) charged: Vec<u32>,
}

impl Outer {
    /// `None` if there are none.
    #[inline]
    pub(super) fn of(
        extensions: &Extensions,
        engine: &Engine,
        plan: &Plan,
        subject: Subject<'_>,
    ) -> Option<Self> {
        let passages = extensions.get::<Passages>()?.0.iter();
        let passages = passages.filter(|passage| passage.engine == address(engine));
        passages.clone().next()?;
        let Subject {
            resource,
            origin,
            keys,
            ..
        } = subject;
        let facts = Facts {
            resource,
            origin,
            keys,
            ..Facts::default()
        };
        let mut steps = plan.selection(&facts, true);
        steps.retain(|position| {
            let step = &plan.steps[*position as usize];
            let state = (
                step.state.id,
                step.key(&engine.runtime().hasher, &facts).key,
            );
            passages
                .clone()
                .any(|passage| passage.charged.contains(&state))
        });
        Some(Self {
            has_same_resource: passages
                .clone()
                .any(|it| it.resource == fingerprint(resource)),
            charged: steps.into_vec(),
        })
    }
}
