//! The `idempotency` module on SQLite, with an operation that is not a payment.

use std::sync::Arc;

use axum::http::StatusCode;
use payments_server::database::{Database, Transaction};
use payments_server::deadline::{Deadline, Layer};
use payments_server::idempotency::{
    Effect, Effects, Idempotency, KeyState, KeyedRequest, Operation, ResolveRequest, ScopedKey,
    StoredResponse,
};
use payments_server::problem::Problem;
use payments_server::user::User;
use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe};
use steadfetch::server::ResolveQuery;
use tokio::sync::Barrier;
use tokio::task::JoinHandle;

const MINUTE_MS: u64 = 60_000;
const HOUR_MS: u64 = 60 * MINUTE_MS;

/// Inserts a note, with an injected fault. `IS_TRANSACTIONAL` selects the declared effects.
enum SaveNote<const IS_TRANSACTIONAL: bool> {
    NoFault,
    FailInPrepare,
    FailAfterInsert,
    /// Waits on the barrier twice in `prepare_effect`: to signal its arrival, then to resume.
    Pause(Arc<Barrier>),
}

type Idempotent = SaveNote<false>;
type Transactional = SaveNote<true>;

impl<const IS_TRANSACTIONAL: bool> Operation for SaveNote<IS_TRANSACTIONAL> {
    const NAME: &'static str = "save-note";
    const EFFECTS: Effects =
        if IS_TRANSACTIONAL { Effects::Transaction } else { Effects::Idempotent };
    type Input = String;
    type Effect = Note;

    async fn prepare_effect(
        &self,
        _: &ScopedKey,
        text: String,
        _: Deadline,
    ) -> Result<Note, Problem> {
        match self {
            Self::FailInPrepare => return Err(Problem::from_internal_error("injected fault")),
            Self::Pause(barrier) => {
                barrier.wait().await;
                barrier.wait().await;
            }
            _ => {}
        }
        Ok(Note { text, fails_after_insert: matches!(self, Self::FailAfterInsert) })
    }
}

struct Note {
    text: String,
    fails_after_insert: bool,
}

impl Effect for Note {
    async fn commit_effect(
        self,
        connection: &mut AnyConnection,
        _: &ScopedKey,
    ) -> sqlx::Result<StoredResponse> {
        sqlx::query("INSERT INTO notes VALUES ($1)").bind(&self.text).execute(connection).await?;
        if self.fails_after_insert {
            return Err(sqlx::Error::RowNotFound);
        }
        Ok(StoredResponse::from_json(StatusCode::CREATED, json!(self.text)))
    }
}

/// The result of a request: its `Idempotent-Replayed` value, or the status of its problem.
type SaveResult = Result<bool, u16>;
const FIRST_RESPONSE: SaveResult = Ok(false);
const REPLAY: SaveResult = Ok(true);

#[derive(Clone)]
struct Fixture {
    database: Database,
    idempotency: Idempotency,
}

fn create_key(key: &str) -> ScopedKey {
    ScopedKey::from_header(User::from_id("ada").unwrap(), Some(key)).unwrap()
}

fn create_deadline() -> Deadline {
    Deadline::new(Layer::Api, None)
}

impl Fixture {
    async fn new() -> Self {
        let database = Database::open_pool("sqlite::memory:").await.unwrap();
        database.create_tables("CREATE TABLE notes (text TEXT NOT NULL)").await.unwrap();
        Self { idempotency: Idempotency::new(database.clone()).await.unwrap(), database }
    }

    async fn save_note(
        &self,
        operation: impl Operation<Input = String>,
        key: &str,
        text: &str,
    ) -> SaveResult {
        let (key, fingerprint) = (create_key(key), text.to_owned());
        let request = KeyedRequest { key, fingerprint, multipart_type: None, body: "".into() };
        let run =
            self.idempotency.run_operation(operation, request, text.into(), create_deadline());
        let headers = run.await.map_err(|problem| problem.get_status())?.head.headers;
        let (_, value) = headers.iter().find(|(name, _)| name == "idempotent-replayed").unwrap();
        Ok(value.parse().unwrap())
    }

    /// Starts a request for the key `k`, and returns when it holds the lease.
    async fn start_paused_request<const IS_TRANSACTIONAL: bool>(
        &self,
    ) -> (JoinHandle<SaveResult>, Arc<Barrier>) {
        let barrier = Arc::new(Barrier::new(2));
        let operation = SaveNote::<IS_TRANSACTIONAL>::Pause(barrier.clone());
        let fixture = self.clone();
        let request = tokio::spawn(async move { fixture.save_note(operation, "k", "a").await });
        barrier.wait().await;
        (request, barrier)
    }

    async fn resolve_key(&self, key: &str, age_ms: u64) -> KeyState {
        let query = ResolveQuery { key: key.to_owned(), age_ms };
        let request = ResolveRequest { key: create_key(key), query };
        let resolve =
            self.idempotency.resolve_key(Idempotent::NoFault, &request, create_deadline());
        resolve.await.unwrap().0
    }

    async fn run_sql(&self, statement: &str) -> Vec<String> {
        let run_query = |mut transaction: Transaction| async move {
            let query = sqlx::query_scalar(AssertSqlSafe(statement));
            let rows = query.fetch_all(&mut *transaction).await?;
            transaction.commit().await.map(|()| rows)
        };
        self.database.run_transaction(create_deadline(), run_query).await.unwrap()
    }

    async fn list_notes(&self) -> Vec<String> {
        self.run_sql("SELECT text FROM notes").await
    }

    /// Subtracts `elapsed_ms` from every stored lease and expiry time.
    async fn advance_time(&self, elapsed_ms: u64) {
        let shift_field = |path| {
            format!("'$.record.{path}', json_extract(record, '$.record.{path}') - {elapsed_ms}")
        };
        let [expiry, lease] = ["expiresAt", "state.running.leaseExpiresAt"].map(shift_field);
        let statement = format!(
            "UPDATE idempotency_records SET expires_at = expires_at - {elapsed_ms},
                 record = json_replace(record, {expiry}, {lease})"
        );
        self.run_sql(&statement).await;
    }
}

#[tokio::test]
async fn effect_is_rolled_back_if_its_response_is_not_stored() {
    let fixture = Fixture::new().await;
    assert_eq!(fixture.save_note(Idempotent::FailAfterInsert, "k", "a").await, Err(500));
    assert!(fixture.list_notes().await.is_empty());

    assert_eq!(fixture.save_note(Idempotent::NoFault, "k", "a").await, FIRST_RESPONSE);
    assert_eq!(fixture.list_notes().await, ["a"]);
}

#[tokio::test]
async fn interrupted_key_rejects_a_different_request() {
    let fixture = Fixture::new().await;
    assert_eq!(fixture.save_note(Idempotent::FailInPrepare, "k", "a").await, Err(500));
    assert_eq!(fixture.save_note(Idempotent::NoFault, "k", "b").await, Err(422));
}

#[tokio::test]
async fn failed_transactional_operation_frees_its_key() {
    let fixture = Fixture::new().await;
    assert_eq!(fixture.save_note(Transactional::FailAfterInsert, "k", "a").await, Err(500));
    assert_eq!(fixture.resolve_key("k", 0).await, KeyState::Closed);
    assert!(fixture.list_notes().await.is_empty());
}

#[tokio::test]
async fn holder_of_an_expired_lease_cannot_commit_after_a_takeover() {
    let fixture = Fixture::new().await;
    let (stale_request, barrier) = fixture.start_paused_request::<false>().await;
    fixture.advance_time(MINUTE_MS).await;
    assert_eq!(fixture.save_note(Idempotent::NoFault, "k", "a").await, FIRST_RESPONSE);

    barrier.wait().await;
    assert_eq!(stale_request.await.unwrap(), REPLAY);
    assert_eq!(fixture.list_notes().await, ["a"]);
}

#[tokio::test]
async fn holder_of_an_expired_lease_cannot_commit_after_its_key_is_closed() {
    let fixture = Fixture::new().await;
    let (stale_request, barrier) = fixture.start_paused_request::<true>().await;
    fixture.advance_time(MINUTE_MS).await;
    assert_eq!(fixture.resolve_key("k", MINUTE_MS).await, KeyState::Closed);

    barrier.wait().await;
    assert_eq!(stale_request.await.unwrap(), Err(410));
    assert!(fixture.list_notes().await.is_empty());
}

#[tokio::test]
async fn operation_finishes_after_its_handler_is_dropped() {
    let fixture = Fixture::new().await;
    let (request, barrier) = fixture.start_paused_request::<false>().await;
    request.abort();
    assert!(request.await.unwrap_err().is_cancelled());
    assert_eq!(fixture.resolve_key("k", 0).await, KeyState::Running);

    barrier.wait().await;
    fixture.idempotency.drain_tasks().await;
    assert_eq!(fixture.list_notes().await, ["a"]);
    assert!(matches!(fixture.resolve_key("k", 0).await, KeyState::Completed(_)));
}

#[tokio::test]
async fn key_is_retained_for_24_hours() {
    let fixture = Fixture::new().await;
    assert_eq!(fixture.save_note(Idempotent::NoFault, "k", "a").await, FIRST_RESPONSE);
    fixture.advance_time(24 * HOUR_MS).await;
    assert_eq!(fixture.save_note(Idempotent::NoFault, "k", "b").await, Err(422));

    fixture.advance_time(HOUR_MS).await;
    assert_eq!(fixture.save_note(Idempotent::NoFault, "k", "b").await, FIRST_RESPONSE);
    assert_eq!(fixture.save_note(Idempotent::NoFault, "k", "b").await, REPLAY);
    assert_eq!(fixture.list_notes().await, ["a", "b"]);
}

#[tokio::test]
async fn cleanup_retains_unexpired_and_interrupted_keys() {
    let fixture = Fixture::new().await;
    fixture.save_note(Idempotent::NoFault, "expired", "a").await.unwrap();
    fixture.save_note(Idempotent::FailInPrepare, "interrupted", "b").await.unwrap_err();
    fixture.advance_time(25 * HOUR_MS).await;
    fixture.save_note(Idempotent::NoFault, "unexpired", "c").await.unwrap();

    assert_eq!(fixture.idempotency.delete_expired_keys().await.unwrap(), 1);
    let keys = fixture.run_sql("SELECT key FROM idempotency_records ORDER BY key").await;
    assert_eq!(keys, ["interrupted", "unexpired"]);
}

#[tokio::test]
async fn resolution_resumes_an_interrupted_operation_and_deletes_its_input() {
    let fixture = Fixture::new().await;
    fixture.save_note(Idempotent::FailInPrepare, "k", "a").await.unwrap_err();

    assert!(matches!(fixture.resolve_key("k", 0).await, KeyState::Completed(_)));
    assert_eq!(fixture.list_notes().await, ["a"]);
    assert_eq!(fixture.run_sql("SELECT input FROM idempotency_records").await, [""]);
}

#[tokio::test]
async fn resolution_never_resumes_an_operation_after_the_retention() {
    let fixture = Fixture::new().await;
    fixture.save_note(Idempotent::FailInPrepare, "k", "a").await.unwrap_err();
    fixture.advance_time(24 * HOUR_MS).await;
    assert_eq!(fixture.resolve_key("k", 24 * HOUR_MS).await, KeyState::Interrupted);
    fixture.advance_time(HOUR_MS).await;
    assert_eq!(fixture.resolve_key("k", 25 * HOUR_MS).await, KeyState::Expired);
    // A client whose clock was set back understates the age.
    assert_eq!(fixture.resolve_key("k", 0).await, KeyState::Interrupted);
    assert!(fixture.list_notes().await.is_empty());
}
