//! One effect for each key, for any number of copies of a request and a crash at any point.
//!
//! [`steadfetch::server`] makes every decision; this module does the I/O. A write implements
//! [`Operation`], and [`Idempotency::run_operation`] runs it in three steps:
//!
//! 1. **Reserve** the key, with a lease that ends just after the request's deadline.
//! 2. **Prepare**: call other services, passing the key to them. No transaction is open.
//! 3. **Commit** the effect and its response in one transaction, if the key has no newer holder.
//!
//! After a crash the lease expires, and a retry starts again at step 1. The other services then
//! replay step 2, and step 3 has either committed completely or not at all.

mod execution;
mod key;
mod migration;
mod operation;
mod request;
mod response;
mod store;

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use steadfetch::server::{DEFAULT_RETENTION_MS, Resolution, decide_resolution};
pub use steadfetch::server::{Effects, KeyState};
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use self::execution::Execution;
pub use self::key::{KEY_HEADER, ScopedKey};
use self::operation::TransactionOnly;
pub use self::operation::{Effect, Operation};
pub use self::request::{BodyLimit, KeyedRequest, ResolveRequest, SCOPE_HEADER};
pub use self::response::{REPLAYED_HEADER, StoredResponse};
use self::store::KeyRow;
use crate::database::{Database, Transaction, get_timestamp};
use crate::deadline::{Deadline, Layer};
use crate::problem::Problem;

/// An operation is not resumed this close to its key's expiry. Another service may already have
/// deleted the key, and would apply the request again.
const RESUME_MARGIN_MS: u64 = 30 * 60 * 1000;

/// The maximum number of rows that one transaction deletes, so that it holds its locks briefly.
const DELETE_BATCH_SIZE: i64 = 1000;

/// Runs operations under their keys. Clones share all state.
#[derive(Clone)]
pub struct Idempotency {
    database: Database,
    tasks: TaskTracker,
}

impl Idempotency {
    /// Creates or migrates the table.
    pub async fn new(database: Database) -> sqlx::Result<Self> {
        let mut transaction = database.begin_schema_change().await?;
        sqlx::raw_sql(store::SCHEMA).execute(&mut *transaction).await?;
        if database.has_table(&mut transaction, migration::LEGACY_TABLE).await? {
            migration::migrate_legacy_table(&mut transaction).await?;
        }
        transaction.commit().await?;
        Ok(Self { database, tasks: TaskTracker::new() })
    }

    /// Runs `operation`, or responds for the request that has run it or is running it.
    pub async fn run_operation<O: Operation>(
        &self,
        operation: O,
        KeyedRequest { key, fingerprint, .. }: KeyedRequest,
        input: O::Input,
        deadline: Deadline,
    ) -> Result<StoredResponse, Problem> {
        let database = self.database.clone();
        self.spawn_execution(Execution { database, operation, key, fingerprint, deadline }, input)
            .await
    }

    /// Like [`Self::run_operation`], for a write that changes only the database.
    pub async fn run_effect(
        &self,
        request: KeyedRequest,
        effect: impl Effect + Serialize + DeserializeOwned,
        deadline: Deadline,
    ) -> Result<StoredResponse, Problem> {
        self.run_operation(TransactionOnly(PhantomData), request, effect, deadline).await
    }

    /// Returns the state of a key, and the body of its stored response. An unused key is closed.
    ///
    /// If `operation` was interrupted under this key, it is resumed from its stored input, because
    /// a page that has been reloaded cannot repeat the request.
    pub async fn resolve_key<O: Operation>(
        &self,
        operation: O,
        request: &ResolveRequest,
        deadline: Deadline,
    ) -> Result<(KeyState, String), Problem> {
        let read_state = |transaction| read_or_close_key(transaction, request);
        let resolution = self.database.run_transaction(deadline, read_state).await;
        let (state, row) = resolution.map_err(Problem::into_store_failure)?;
        let Some(row) = row else { return Ok((state, String::new())) };
        let is_resumable = state == KeyState::Interrupted
            && row.operation == O::NAME
            && get_timestamp().cast_unsigned() + RESUME_MARGIN_MS < row.record.expires_at;
        if !is_resumable {
            return Ok((state, row.body));
        }

        let input = serde_json::from_str(&row.input).map_err(Problem::from_internal_error)?;
        let (database, key) = (self.database.clone(), request.key.clone());
        let fingerprint = row.record.fingerprint;
        let execution = Execution { database, operation, key, fingerprint, deadline };
        if let Err(problem) = self.spawn_execution(execution, input).await {
            let is_running = problem.get_status() == 409;
            return Ok((if is_running { KeyState::Running } else { state }, String::new()));
        }
        let (state, row) = self.database.run_transaction(deadline, read_state).await?;
        Ok((state, row.map(|row| row.body).unwrap_or_default()))
    }

    /// Deletes expired keys, and returns their count. Expiry itself does not depend on this.
    pub async fn delete_expired_keys(&self) -> Result<u64, Problem> {
        let delete_batch = |mut transaction: Transaction| async move {
            let row_count = store::delete_expired_rows(&mut transaction, DELETE_BATCH_SIZE).await?;
            transaction.commit().await.map(|()| row_count)
        };
        let mut total_count = 0;
        loop {
            let deadline = Deadline::new(Layer::Api, None);
            match self.database.run_transaction(deadline, delete_batch).await? {
                0 => return Ok(total_count),
                row_count => total_count += row_count,
            }
        }
    }

    /// Waits for operations whose clients have disconnected. Call it before the process exits.
    pub async fn drain_tasks(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// A handler is dropped when its client disconnects, but a task is not. So the operation
    /// finishes within its deadline, and the retry receives its response.
    async fn spawn_execution<O: Operation>(
        &self,
        execution: Execution<O>,
        input: O::Input,
    ) -> Result<StoredResponse, Problem> {
        let task = async move { execution.deadline.run_future(execution.run_steps(input)).await? };
        self.tasks.spawn(task).await.map_err(Problem::from_internal_error)?
    }
}

async fn read_or_close_key(
    mut transaction: Transaction,
    ResolveRequest { key, query }: &ResolveRequest,
) -> sqlx::Result<(KeyState, Option<KeyRow>)> {
    let (id, token) = ((key.get_user_id(), key.as_str()), Uuid::new_v4().to_string());
    loop {
        let row = store::find_row(&mut transaction, id).await?;
        let existing = row.as_ref().map(|row| &row.record);
        let now_ms = get_timestamp().cast_unsigned();
        match decide_resolution(query, existing, &token, now_ms, DEFAULT_RETENTION_MS) {
            Resolution::Report(state) => return Ok((state, row)),
            // An expired row with an input still shows that another service may have applied it.
            Resolution::Close(_) if row.as_ref().is_some_and(|row| !row.input.is_empty()) => {
                return Ok((KeyState::Interrupted, row));
            }
            Resolution::Close(record) => {
                let closed = KeyRow::from_record(record);
                if store::compare_and_swap(&mut transaction, id, existing, &closed).await? {
                    return transaction.commit().await.map(|()| (KeyState::Closed, None));
                }
            }
        }
    }
}
