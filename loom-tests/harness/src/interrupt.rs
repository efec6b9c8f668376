//! Stops a caller before one of its atomic steps, and runs other code there to completion.

use std::cell::Cell;

struct Pending {
    steps_left: usize,
    handler: Box<dyn FnOnce()>,
}

thread_local! {
    static PENDING: Cell<Option<Pending>> = const { Cell::new(None) };
}

/// Runs `work`, and `handler` once `work` has made `steps` steps and is about to make another.
///
/// If `work` ends first, `handler` runs after it. The flag says whether it was interrupted.
pub(crate) fn interrupted<R>(
    work: impl FnOnce() -> R,
    steps: usize,
    handler: impl FnOnce() + 'static,
) -> (R, bool) {
    PENDING.set(Some(Pending {
        steps_left: steps,
        handler: Box::new(handler),
    }));
    let result = work();
    let too_late = PENDING.take().map(|pending| (pending.handler)());
    (result, too_late.is_none())
}

/// Called before each atomic operation.
pub(crate) fn step() {
    match PENDING.take() {
        Some(pending) if pending.steps_left == 0 => (pending.handler)(),
        Some(pending) => PENDING.set(Some(Pending {
            steps_left: pending.steps_left - 1,
            ..pending
        })),
        None => {}
    }
}
