//! The keys of an operation's writes, from one run to the next.

use steadfetch::http::key::{DEFAULT_TTL, Effect};
use steadfetch::http::outcome::Outcome::{self, Applied, NotSent, Rejected, Unknown};
use steadfetch::operation::{
    CONFLICT_KEY_TTL, Claim, MAX_WRITE_COUNT, OperationStatus as Status, Refusal, RefusalReason,
};

use super::fixture::*;
use crate::fixture::WALL_TIME;

const UNRESOLVED: Result<(u32, Outcome), Refusal> =
    Err(Refusal { reason: RefusalReason::Unresolved, outcome: Unknown });

/// The second run of an operation whose first run made these keyed POSTs and then threw.
fn create_rerun(writes: &[(char, Outcome)]) -> OperationFixture {
    OperationFixture::create_failed(KEYED_POST, writes).rerun_after(0.0)
}

#[test]
fn each_write_of_a_run_has_its_own_key_even_if_identical() {
    let mut operation = OperationFixture::create_running();
    assert_eq!(['a', 'a'].map(|a| operation.claim_post(a)), [Ok((1, NotSent)), Ok((2, NotSent))]);
}

#[test]
fn a_write_is_unknown_from_its_claim_and_pending_until_its_deadline() {
    let mut operation = OperationFixture::create_running();
    operation.claim_post('a').unwrap();
    operation.now += 44_999.0;
    assert_eq!(operation.get_status(), Status::Pending);
    operation.now += 1.0;
    assert_eq!(operation.get_status(), Status::Unknown);
    assert_eq!(operation.rerun_after(0.0).claim_post('a'), Ok((1, Unknown)));
}

#[test]
fn a_rejected_or_unsent_write_releases_its_key() {
    for outcome in [NotSent, Rejected] {
        for request in ['a', 'b'] {
            let operation = OperationFixture::create_failed(KEYED_POST, &[('a', outcome)]);
            assert_eq!(operation.get_status(), Status::Idle);
            assert!(!operation.record.is_repeatable(WALL_TIME));
            assert_eq!(operation.rerun_after(0.0).claim_post(request), Ok((2, NotSent)));
        }
    }
}

#[test]
fn a_key_that_a_409_rejected_is_reused_by_the_identical_request_for_a_minute() {
    for (request, delay, expected_key) in
        [('a', CONFLICT_KEY_TTL - 1.0, 1), ('a', CONFLICT_KEY_TTL, 2), ('b', 0.0, 2)]
    {
        let mut operation = OperationFixture::create_running();
        operation.claim_post('a').unwrap();
        operation.submit_report(Rejected, |report| report.status = 409);
        operation.finish_run(false);
        assert_eq!(operation.rerun_after(delay).claim_post(request), Ok((expected_key, NotSent)));
    }
}

#[test]
fn of_two_identical_rejected_writes_the_key_of_the_one_with_a_409_is_reused() {
    let mut operation = OperationFixture::create_running();
    for status in [402, 409] {
        operation.claim_post('a').unwrap();
        operation.submit_report(Rejected, |report| report.status = status);
    }
    operation.claim_post('b').unwrap();
    operation.finish_run(false);
    assert_eq!(operation.rerun_after(0.0).claim_post('a'), Ok((2, NotSent)));
}

#[test]
fn a_retained_key_serves_the_identical_request_and_refuses_any_other() {
    for (outcome, status) in [(Unknown, Status::Unknown), (Applied, Status::Applied)] {
        let operation = OperationFixture::create_failed(KEYED_POST, &[('a', outcome)]);
        assert_eq!(operation.get_status(), status);
        let mut operation = operation.rerun_after(1000.0);
        assert_eq!(operation.claim_post('b'), UNRESOLVED);
        assert_eq!(operation.claim_post('a'), Ok((1, outcome)));
    }
}

#[test]
fn a_run_that_returns_succeeds_only_if_its_write_was_applied() {
    for (outcome, status, next_claim) in [
        (Applied, Status::Succeeded, (2, NotSent)),
        (Rejected, Status::Idle, (2, NotSent)),
        (NotSent, Status::Idle, (2, NotSent)),
        (Unknown, Status::Unknown, (1, Unknown)),
    ] {
        let mut operation = OperationFixture::create_running();
        operation.claim_post('a').unwrap();
        assert_eq!(operation.report_outcome(outcome), outcome);
        operation.finish_run(true);
        assert_eq!(operation.get_status(), status);
        assert_eq!(operation.rerun_after(500.0).claim_post('a'), Ok(next_claim));
    }
}

#[test]
fn a_run_that_returns_refuses_the_next_start_unless_it_applied_none_of_its_writes() {
    for (outcomes, is_refused) in [
        (&[][..], true),
        (&[Rejected, Applied], true),
        (&[Applied, NotSent], true),
        (&[Rejected, NotSent], false),
    ] {
        for once in [false, true] {
            let mut operation = OperationFixture::create_running();
            operation.context.once = once;
            for (request, &outcome) in ('a'..).zip(outcomes) {
                operation.claim_post(request).unwrap();
                operation.report_outcome(outcome);
            }
            operation.finish_run(true);
            assert!(operation.record.writes.is_empty());
            assert_eq!(operation.begin_run().is_err(), is_refused, "{outcomes:?}");
        }
    }
}

#[test]
fn a_run_that_catches_a_refusal_and_returns_has_not_succeeded() {
    let mut operation = create_rerun(&[('a', Applied)]);
    assert_eq!(operation.claim_post('b'), UNRESOLVED);
    operation.finish_run(true);
    assert_eq!(operation.get_status(), Status::Applied);
}

#[test]
fn a_write_repeated_in_its_run_gets_its_key_only_with_idempotency_support() {
    for (write_type, expected) in [(KEYED_POST, Ok((1, Unknown))), (UNKEYED_POST, UNRESOLVED)] {
        let mut operation = OperationFixture::create_running();
        operation.claim_write(write_type, 'a').unwrap();
        operation.report_outcome(Unknown);
        operation.claim_write(write_type, 'b').unwrap();
        assert_eq!(operation.claim_write(write_type, 'a'), expected);
        assert_eq!(operation.record.writes.len(), 2);
    }
}

#[test]
fn identical_parallel_writes_each_keep_their_own_key() {
    let mut operation = OperationFixture::create_running();
    for _ in 0..2 {
        operation.claim_post('a').unwrap();
    }
    for claim_id in 0..2 {
        operation.submit_report(Unknown, |report| report.claim_id = claim_id);
    }
    assert_eq!(['a', 'a'].map(|a| operation.claim_post(a)), [Ok((1, Unknown)), Ok((2, Unknown))]);
}

#[test]
fn a_write_whose_streamed_body_failed_keeps_its_key() {
    let mut operation = OperationFixture::create_running();
    operation.claim_post('a').unwrap();
    operation.report_outcome(Applied);
    operation.submit_report(Applied, |report| report.has_failed = true);
    assert_eq!(operation.claim_post('a'), Ok((1, Applied)));
}

#[test]
fn nothing_is_repeated_unless_both_runs_declared_idempotency_support() {
    for (first, second) in
        [(UNKEYED_POST, UNKEYED_POST), (UNKEYED_POST, KEYED_POST), (KEYED_POST, UNKEYED_POST)]
    {
        let operation = OperationFixture::create_failed(first, &[('a', Unknown)]);
        assert_eq!(operation.record.is_repeatable(WALL_TIME), first == KEYED_POST);
        assert_eq!(operation.rerun_after(0.0).claim_write(second, 'a'), UNRESOLVED);
    }
}

#[test]
fn the_ttl_starts_at_the_first_send_and_ends_resending_but_not_the_record() {
    let operation = OperationFixture::create_failed(KEYED_POST, &[('a', Unknown)]);
    let mut operation = operation.rerun_after(DEFAULT_TTL - 1.0);
    assert_eq!(operation.claim_post('a'), Ok((1, Unknown)));
    operation.finish_run(false);
    assert_eq!(operation.get_view().changes_at, WALL_TIME + DEFAULT_TTL);
    assert!(operation.record.is_repeatable(WALL_TIME + DEFAULT_TTL - 1.0));
    assert!(!operation.record.is_repeatable(WALL_TIME + DEFAULT_TTL));
    assert_eq!(operation.rerun_after(1.0).claim_post('a'), UNRESOLVED);
}

#[test]
fn settle_and_discard_release_every_key() {
    for (is_success, status) in [(true, Status::Succeeded), (false, Status::Idle)] {
        let mut operation = OperationFixture::create_failed(KEYED_POST, &[('a', Unknown)]);
        assert_eq!(operation.release_keys(is_success), Ok(()));
        assert_eq!(operation.get_status(), status);
        assert_eq!(operation.rerun_after(500.0).claim_post('a'), Ok((2, NotSent)));
    }
}

#[test]
fn a_rerun_that_reorders_its_writes_finds_their_keys() {
    let mut operation = create_rerun(&[('a', Applied), ('b', Unknown)]);
    let claims = ['b', 'a'].map(|request| operation.claim_post(request));
    assert_eq!(claims, [Ok((2, Unknown)), Ok((1, Applied))]);
}

#[test]
fn a_rerun_may_skip_applied_writes_and_continue_after_the_last_retained_one() {
    let mut operation = create_rerun(&[('a', Applied), ('b', Unknown)]);
    for (request, expected) in [('b', (2, Unknown)), ('c', (4, NotSent))] {
        assert_eq!(operation.claim_post(request), Ok(expected));
        operation.report_outcome(Applied);
    }
    operation.finish_run(true);
    assert_eq!(operation.get_status(), Status::Succeeded);
}

#[test]
fn a_rerun_that_was_refused_a_write_must_repeat_every_retained_one_before_it_makes_that() {
    let mut operation = create_rerun(&[('a', Applied), ('b', Unknown)]);
    let claims = ['c', 'b', 'c', 'a', 'c'].map(|request| operation.claim_post(request));
    let expected = [UNRESOLVED, Ok((2, Unknown)), UNRESOLVED, Ok((1, Applied)), Ok((7, NotSent))];
    assert_eq!(claims, expected);
}

#[test]
fn a_resend_resolves_a_write_but_does_not_allow_new_ones() {
    let mut operation = create_rerun(&[('a', Unknown)]);
    assert_eq!(operation.claim_post('b'), UNRESOLVED);
    assert_eq!(operation.record.list_unresolved_indexes(), [0]);
    let resend = Claim { is_resend: true, ..operation.create_claim(KEYED_POST, 'a') };
    assert_eq!(operation.submit_claim(resend), Ok((1, Unknown)));
    operation.report_outcome(Applied);
    operation.finish_run(true);
    assert_eq!(operation.get_status(), Status::Applied);
    assert_eq!(operation.rerun_after(0.0).claim_post('c'), UNRESOLVED);
}

#[test]
fn identical_writes_keep_their_keys_in_order() {
    let mut operation = create_rerun(&[('a', Applied), ('a', Unknown)]);
    assert_eq!(['a', 'a'].map(|a| operation.claim_post(a)), [Ok((1, Applied)), Ok((2, Unknown))]);
}

#[test]
fn a_put_is_never_refused_and_does_not_displace_a_retained_key() {
    for write_type in [KEYED_POST, (Effect::Write, f64::MAX)] {
        let operation = OperationFixture::create_failed(write_type, &[('a', Unknown)]);
        let mut operation = operation.rerun_after(0.0);
        assert_eq!(operation.claim_write(PUT, 'p'), Ok((2, NotSent)));
        assert_eq!(operation.claim_write(write_type, 'a'), Ok((1, Unknown)));
    }
}

#[test]
fn a_put_replaces_an_unknown_put_or_a_rejected_post() {
    for (write_type, outcome) in [(PUT, Unknown), (KEYED_POST, Rejected)] {
        let operation = OperationFixture::create_failed(write_type, &[('p', outcome)]);
        let mut operation = operation.rerun_after(0.0);
        operation.claim_write(PUT, 'q').unwrap();
        assert_eq!(operation.record.writes.len(), 1);
        operation.report_outcome(Applied);
        operation.finish_run(true);
        assert_eq!(operation.get_status(), Status::Succeeded);
    }
}

#[test]
fn the_write_to_look_up_is_the_first_unknown_one_or_else_the_last_applied() {
    for (outcomes, index) in [
        ([Applied, Unknown, Unknown], Some(1)),
        ([Unknown, Applied, Rejected], Some(0)),
        ([Applied, Applied, Rejected], Some(1)),
        ([Rejected, NotSent, Rejected], None),
    ] {
        let writes: Vec<_> = ('a'..).zip(outcomes).collect();
        let record = OperationFixture::create_failed(KEYED_POST, &writes).record;
        assert_eq!(record.find_shown_index(), index);
        assert_eq!(record.get_outcome(), index.map_or(NotSent, |index| outcomes[index]));
        assert_eq!(record.is_repeatable(WALL_TIME), index.is_some());
    }
}

#[test]
fn a_run_that_has_lost_the_record_changes_nothing_and_reports_no_rejection() {
    let mut operation = OperationFixture::create_running();
    operation.claim_post('a').unwrap();
    operation.finish_run(false);
    let record = operation.record.clone();
    let outcomes = [NotSent, Rejected, Applied].map(|outcome| operation.report_outcome(outcome));
    assert_eq!(outcomes, [Unknown, Unknown, Applied]);
    assert_eq!(operation.claim_post('b'), Err(RUNNING));
    assert_eq!(operation.record, record);
}

#[test]
fn a_report_about_another_claim_does_not_release_the_key() {
    let mut operation = OperationFixture::create_running();
    operation.claim_post('a').unwrap();
    operation.submit_report(NotSent, |report| report.claim_id = 1);
    assert_eq!(operation.record.get_outcome(), Unknown);
}

#[test]
fn a_changed_post_is_refused_at_whichever_index_its_retained_form_is() {
    for outcome in [Unknown, Applied] {
        let mut operation = create_rerun(&[('a', outcome)]);
        operation.claim_write(PUT, 'p').unwrap();
        operation.report_outcome(Applied);
        operation.finish_run(false);
        assert_eq!(operation.rerun_after(0.0).claim_post('b'), UNRESOLVED);
    }
}

#[test]
fn before_a_retained_write_only_an_identical_rejected_one_is_sent_again_with_its_key() {
    let mut operation = create_rerun(&[('a', Rejected), ('b', Unknown)]);
    assert_eq!(operation.claim_post('c'), UNRESOLVED);
    let claims = ['a', 'b'].map(|request| operation.claim_post(request));
    assert_eq!(claims, [Ok((1, NotSent)), Ok((2, Unknown))]);
}

#[test]
fn rejected_writes_at_later_indexes_refuse_nothing() {
    assert_eq!(create_rerun(&[('a', Rejected), ('b', Rejected)]).claim_post('c'), Ok((3, NotSent)));
}

#[test]
fn a_put_refuses_a_post_only_while_it_is_unknown() {
    for (outcome, expected) in [(Unknown, UNRESOLVED), (Applied, Ok((2, NotSent)))] {
        let operation = OperationFixture::create_failed(PUT, &[('p', outcome)]);
        assert_eq!(operation.rerun_after(0.0).claim_post('a'), expected);
    }
}

#[test]
fn a_run_is_refused_writes_beyond_the_limit() {
    let mut operation = OperationFixture::create_running();
    for _ in 0..MAX_WRITE_COUNT {
        operation.claim_post('a').unwrap();
    }
    let expected = Refusal { reason: RefusalReason::TooManyWrites, outcome: NotSent };
    assert_eq!(operation.claim_post('a'), Err(expected));
}
