//! A connection pool for SQLite or PostgreSQL. All access is by transactions with a deadline.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sqlx::any::AnyPoolOptions;
use sqlx::{Any, AnyPool, AssertSqlSafe};

use crate::deadline::{Deadline, Layer, to_millis};
use crate::problem::Problem;

/// An open transaction. Dropping it rolls it back.
pub type Transaction = sqlx::Transaction<'static, Any>;

/// The database. Clones share one pool.
#[derive(Clone)]
pub struct Database {
    pool: AnyPool,
    is_postgres: bool,
}

impl Database {
    /// Connects to a `sqlite:` or `postgres:` URL.
    pub async fn open_pool(url: &str) -> sqlx::Result<Self> {
        sqlx::any::install_default_drivers();
        let is_postgres = url.starts_with("postgres");
        // SQLite has one writer at a time. Queueing for one connection is fair; its lock is not.
        let connection_count = if is_postgres { 10 } else { 1 };
        let options = AnyPoolOptions::new().max_connections(connection_count);
        let pool = options.connect(url).await?;
        if !is_postgres {
            sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&pool).await?;
        }
        Ok(Self { pool, is_postgres })
    }

    /// Runs `CREATE ... IF NOT EXISTS` statements. Several processes may do so at once.
    pub async fn create_tables(&self, schema: &'static str) -> sqlx::Result<()> {
        let mut transaction = self.begin_schema_change().await?;
        sqlx::raw_sql(schema).execute(&mut *transaction).await?;
        transaction.commit().await
    }

    /// Begins a transaction, with no deadline, that excludes other processes' schema changes.
    pub async fn begin_schema_change(&self) -> sqlx::Result<Transaction> {
        let mut transaction = self.pool.begin().await?;
        if self.is_postgres {
            // PostgreSQL's IF NOT EXISTS can fail when it races with itself.
            sqlx::raw_sql("DO $$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('schema')); END $$")
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction)
    }

    /// Returns true if the table `name` exists.
    pub async fn has_table(&self, transaction: &mut Transaction, name: &str) -> sqlx::Result<bool> {
        let statement = if self.is_postgres {
            "SELECT 1 WHERE to_regclass($1) IS NOT NULL"
        } else {
            "SELECT 1 FROM sqlite_schema WHERE name = $1"
        };
        Ok(sqlx::query(statement).bind(name).fetch_optional(&mut **transaction).await?.is_some())
    }

    /// Runs `callback` in a transaction that times out before `parent`. `callback` must commit it.
    ///
    /// The database enforces the timeout, so that it cancels the query too. The timer here fires
    /// slightly later, for what the database cannot report: an exhausted pool or a dead connection.
    pub async fn run_transaction<T, F>(
        &self,
        parent: Deadline,
        callback: impl FnOnce(Transaction) -> F,
    ) -> Result<T, Problem>
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        let deadline = parent.create_child(Layer::Query);
        let future = async { callback(self.begin_transaction(deadline).await?).await };
        match tokio::time::timeout(deadline.get_timeout() / 8 * 9, future).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) if !self.is_timeout(&error) => Err(Problem::from_internal_error(error)),
            _ => Err(deadline.report_timeout()),
        }
    }

    async fn begin_transaction(&self, deadline: Deadline) -> sqlx::Result<Transaction> {
        let mut transaction = self.pool.begin().await?;
        // To PostgreSQL, 0 means no limit.
        let timeout_ms = to_millis(deadline.get_remaining_time()).max(1);
        let statements = if self.is_postgres {
            // The idle timeout releases the row locks of a suspended or disconnected process.
            let idle_ms = to_millis(Layer::Api.get_max_timeout());
            format!(
                "SET LOCAL statement_timeout = {timeout_ms}; \
                 SET LOCAL idle_in_transaction_session_timeout = {idle_ms}"
            )
        } else {
            format!("PRAGMA busy_timeout = {timeout_ms}")
        };
        // Neither statement takes parameters, and only integers were formatted into them.
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut *transaction).await?;
        Ok(transaction)
    }

    fn is_timeout(&self, error: &sqlx::Error) -> bool {
        const QUERY_CANCELED: &str = "57014";
        const SQLITE_BUSY: &str = "5";
        let timeout_code = if self.is_postgres { QUERY_CANCELED } else { SQLITE_BUSY };
        let code = error.as_database_error().and_then(|error| error.code());
        code.is_some_and(|code| code == timeout_code)
    }
}

/// Returns the current time in milliseconds since the Unix epoch.
pub fn get_timestamp() -> i64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    to_millis(elapsed.unwrap_or(Duration::ZERO))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn sqlite_lock_wait_times_out_before_the_request() {
        let directory = std::env::temp_dir().join(uuid::Uuid::new_v4().to_string());
        std::fs::create_dir(&directory).unwrap();
        let url = format!("sqlite:{}?mode=rwc", directory.join("test.db").display());
        let holder = Database::open_pool(&url).await.unwrap();
        let waiter = Database::open_pool(&url).await.unwrap();
        let schema = "CREATE TABLE t (n BIGINT)";
        holder.create_tables(schema).await.unwrap();
        let insert_row = |mut transaction: Transaction| async move {
            let insert = sqlx::query("INSERT INTO t VALUES (1)");
            insert.execute(&mut *transaction).await.map(|_| transaction)
        };

        let api = Deadline::new(Layer::Api, None);
        let lock = holder.run_transaction(api, insert_row).await.unwrap();
        let api = Deadline::new(Layer::Api, Some(Duration::from_secs(1)));
        let problem = waiter.run_transaction(api, insert_row).await.unwrap_err();
        lock.rollback().await.unwrap();
        std::fs::remove_dir_all(directory).unwrap();

        let body: serde_json::Value = serde_json::from_str(&problem.into_parts().1).unwrap();
        assert_eq!(body["layer"], "query");
        assert!(body["limitMs"].as_i64().unwrap() < to_millis(api.get_timeout()));
    }
}
