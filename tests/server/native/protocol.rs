//! The individual rules: headers, state transitions and the stored format.

use steadfetch::server::*;

const RETENTION_MS: u64 = 10_000;

fn create_claim(token: &str, effects: Effects, now_ms: u64) -> Claim {
    Claim::new(token.to_owned(), "f".to_owned(), effects, now_ms, 100, RETENTION_MS)
}

fn create_result(status: u16, headers: &[(&str, &str)]) -> HandlerResult {
    let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    HandlerResult::Responded { head: ResponseHead { status, headers }, is_body_too_large: false }
}

#[test]
fn bare_and_quoted_keys_are_equal() {
    for header in ["k 1", "\"k 1\"", " k 1\t"] {
        assert_eq!(parse_key(Some(header)).as_deref(), Ok("k 1"));
    }
    assert_eq!(parse_key(Some(r#""a\"b\\""#)).as_deref(), Ok(r#"a"b\"#));
    assert!(parse_key(Some(&"k".repeat(255))).is_ok());
    assert_eq!(parse_key(None), Err(Problem::KeyMissing));
    for header in ["", "\"\"", "\"k", "\"k\"x", "é", "a\u{7f}", "a, b", &"k".repeat(256)] {
        assert!(matches!(parse_key(Some(header)), Err(Problem::KeyInvalid(_))), "{header}");
    }
}

#[test]
fn declared_scope_must_match_the_authenticated_scope() {
    assert_eq!(check_scope(Some("é 5%"), Some("%C3%A9%205%25")), Ok("é 5%"));
    assert_eq!(check_scope(Some("a"), None), Ok("a"));
    assert_eq!(check_scope(Some("a"), Some("b")), Err(Problem::ScopeMismatch));
    assert_eq!(check_scope(Some(""), Some("")), Err(Problem::ScopeMissing));
    assert_eq!(check_scope(Some("a\0"), None), Err(Problem::ScopeInvalid));
    assert_ne!(derive_scoped_key("a:b", "c"), derive_scoped_key("a", "b:c"));
}

#[test]
fn timeout_follows_the_client_up_to_the_maximum() {
    for (header, expected_ms) in
        [("2000", 1600), ("2000.5, 9", 1600), ("99999", 8000), ("-1", 8000)]
    {
        assert_eq!(compute_timeout_ms(Some(header), 8000), expected_ms);
    }
}

#[test]
fn completion_depends_on_the_status_and_the_effects() {
    let (external, transaction) = (Effects::External, Effects::Transaction);
    let complete_claim = |effects, status| {
        decide_completion(&create_claim("a", effects, 0), create_result(status, &[]))
    };
    for status in [200, 303, 402, 404, 409, 422] {
        assert!(matches!(complete_claim(external, status), Completion::Store(_)), "{status}");
    }
    for status in [400, 401, 403, 408, 429] {
        assert_eq!(complete_claim(external, status), Completion::Release);
    }
    assert!(matches!(complete_claim(external, 503), Completion::Interrupt(_)));
    assert_eq!(complete_claim(transaction, 503), Completion::Release);
}

#[test]
fn expired_lease_is_taken_over_only_if_both_handlers_allow_it() {
    use Effects::{External, Idempotent, Transaction};
    for previous in [External, Idempotent, Transaction] {
        for next in [External, Idempotent, Transaction] {
            let existing = create_claim("a", previous, 0).to_record();
            let reserve_key =
                |now_ms| decide_reservation(&create_claim("b", next, now_ms), &existing, now_ms);
            assert_eq!(reserve_key(99), Reservation::Reject(Problem::KeyInUse));
            let is_expected =
                previous == Transaction || (previous, next) == (Idempotent, Idempotent);
            assert_eq!(matches!(reserve_key(100), Reservation::TakeOver(_)), is_expected);
        }
    }
}

#[test]
fn unseen_key_is_closed_only_within_the_retention() {
    let resolve_key = |age_ms| {
        decide_resolution(&ResolveQuery { key: "k".into(), age_ms }, None, "t", 0, RETENTION_MS)
    };
    assert!(matches!(resolve_key(RETENTION_MS - 1), Resolution::Close(_)));
    assert_eq!(resolve_key(RETENTION_MS), Resolution::Report(KeyState::Expired));
    for body in [r#"{"key":"k"}"#, r#"{"key":"k","ageMs":-1}"#, r#"{"key":1,"ageMs":1}"#, ""] {
        assert_eq!(ResolveQuery::from_json(body.as_bytes()), Err(Problem::QueryInvalid));
    }
}

#[test]
fn stored_format_is_stable_and_omits_cookies() {
    let result = create_result(201, &[("Set-Cookie", "a=1"), ("Location", "/1")]);
    let Completion::Store(record) =
        decide_completion(&create_claim("a", Effects::External, 0), result)
    else {
        panic!("the response was not stored");
    };
    let data = r#"{"format":1,"record":{"token":"a","fingerprint":"f","expiresAt":11000,"state":{"completed":{"status":201,"headers":[["location","/1"]]}}}}"#;
    assert_eq!(record.to_json(), data);
    assert_eq!(Record::from_json(data), Ok(record));
    assert_eq!(Record::from_json(&data.replacen(":1,", ":2,", 1)), Err(Problem::StoreUnavailable));
}
