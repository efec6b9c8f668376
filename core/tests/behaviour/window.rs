//! Shapes. That a bad constant one fails the build is shown by `compile_fail` doctests.

use leapstat::{
    Breaker, BreakerPolicy, Duration, Instant, LeapArray, Node, Rate, RateLimit, Window,
    leap::WindowError,
};

use crate::ms;

fn shape(micros: u64, buckets: usize) -> Result<Window, WindowError> {
    Window::try_new(Duration::from_micros(micros), buckets)
}

#[test]
fn a_window_knows_its_shape() {
    let window = Window::new(ms(1_500), 3);
    assert_eq!(window.length(), ms(1_500));
    assert_eq!(window.buckets(), 3);
    assert_eq!(window.bucket_length(), ms(500));
}

#[test]
fn a_bad_shape_is_a_typed_error() {
    assert_eq!(shape(1_000, 0), Err(WindowError::NoBuckets));
    assert_eq!(shape(1_000, 3), Err(WindowError::Uneven));
    assert_eq!(shape(0, 1), Err(WindowError::BucketTooShort));
    assert_eq!(shape(u64::MAX, 1), Err(WindowError::TooLong));
}

#[test]
fn the_bounds_on_a_shape_are_inclusive() {
    assert!(shape(200, 2).is_ok());
    assert_eq!(shape(198, 2), Err(WindowError::BucketTooShort));

    let longest = Instant::MAX.as_micros();
    assert!(shape(longest, 1).is_ok());
    assert_eq!(shape(longest + 1, 1), Err(WindowError::TooLong));

    let most = u64::from(u32::MAX);
    assert!(shape(most * 100, most as usize).is_ok());
    if let Ok(more) = usize::try_from(most + 1) {
        assert_eq!(
            shape((most + 1) * 100, more),
            Err(WindowError::TooManyBuckets)
        );
    }
}

#[test]
fn every_owner_of_a_window_refuses_a_bad_one() {
    let uneven = Some(WindowError::Uneven);
    assert_eq!(LeapArray::<(), 3>::try_new(ms(1_000)).err(), uneven);
    assert_eq!(Node::<3, 0>::try_with_window(ms(1_000)).err(), uneven);

    let too_many = Some(WindowError::TooManyBuckets);
    let quarters = Window::new(ms(1_000), 4);
    let rate = Rate::over(1, quarters);
    assert!(RateLimit::<4>::try_sized(rate).is_ok());
    assert_eq!(RateLimit::<3>::try_sized(rate).err(), too_many);
    assert_eq!(RateLimit::<4>::try_sized(rate.strict()).err(), too_many);

    let policy = BreakerPolicy::error_count(1).with_window(quarters);
    assert!(Breaker::<(), 4>::try_with_observer(policy, ()).is_ok());
    assert_eq!(
        Breaker::<(), 3>::try_with_observer(policy, ()).err(),
        too_many
    );
}

#[test]
#[should_panic = "the window does not divide evenly into its buckets"]
fn a_const_constructor_panics_with_the_cause() {
    let _ = LeapArray::<(), 3>::new(Duration::SECOND);
}

#[test]
fn an_error_names_its_cause() {
    for (error, cause) in [
        (WindowError::NoBuckets, "at least one bucket"),
        (WindowError::Uneven, "does not divide evenly"),
        (WindowError::BucketTooShort, "at least 100 microseconds"),
        (WindowError::TooLong, "at most 142 years"),
        (WindowError::TooManyBuckets, "more buckets than"),
    ] {
        assert!(error.to_string().contains(cause), "{error}");
    }
}
