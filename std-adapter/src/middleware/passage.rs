//! What the layers that a request has passed leave for those within, so that no rule charges it twice.

use std::sync::Arc;

use http::Extensions;
use smallvec::SmallVec;

use super::{account::Subject, settings::Settings, survey::Survey};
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
    has_weight: bool,
    /// The layer's, if it leaves rules to others. An inner layer notes there that it has come.
    survey: Option<Arc<Survey>>,
}

/// Among a request's extensions, the outermost first.
#[derive(Clone, Default)]
struct Passages(SmallVec<[Passage; 1]>);

fn address(engine: &Engine) -> usize {
    Arc::as_ptr(&engine.0).addr()
}

fn fingerprint(resource: &str) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), resource)
}

impl Passage {
    pub(super) fn new(
        settings: &Settings,
        plan: &Plan,
        subject: Subject<'_>,
        entry: &mut Entry<'_>,
    ) -> Self {
        let survey = || settings.presence().survey(settings, plan).clone();
        Self {
            engine: address(&settings.engine),
            resource: fingerprint(subject.resource),
            charged: entry.holds().1.states().collect(),
            has_weight: settings.weight.is_some(),
            survey: (!subject.spared.is_empty()).then(survey),
        }
    }

    pub(super) fn leave_in(self, extensions: &mut Extensions) {
        extensions.get_or_insert_default::<Passages>().0.push(self);
    }
}

/// What the outer layers of the same engine have done with a request.
pub(super) struct Outer {
    pub(super) has_same_resource: bool,
    pub(super) has_weight: bool,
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
        for survey in passages
            .clone()
            .filter_map(|passage| passage.survey.as_ref())
        {
            survey.missed_other_layer.note(true);
        }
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
            has_weight: passages.clone().any(|it| it.has_weight),
            charged: steps.into_vec(),
        })
    }
}
