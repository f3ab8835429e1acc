//! An idempotency key together with the user who owns it.

use axum::http::HeaderName;
use sha2::{Digest, Sha256};
use steadfetch::server::{self, MAX_KEY_LENGTH};

use crate::problem::Problem;
use crate::user::User;

/// The request header that carries the key.
pub const KEY_HEADER: HeaderName = HeaderName::from_static(server::KEY_HEADER);

/// One user's key. Two users who send the same key never receive each other's responses.
#[derive(Clone, Debug)]
pub struct ScopedKey {
    user: User,
    key: String,
}

impl ScopedKey {
    /// Parses the value of the `Idempotency-Key` header.
    pub fn from_header(user: User, header: Option<&str>) -> Result<Self, Problem> {
        Ok(Self { user, key: server::parse_key(header)? })
    }

    /// Returns the id of the owner.
    pub fn get_user_id(&self) -> &str {
        self.user.as_str()
    }

    /// Returns the key, without quotes.
    pub fn as_str(&self) -> &str {
        &self.key
    }

    /// Returns `user:key`, or its hash if that is too long, for a service that sees all users as
    /// one account. That service retains the value, so a change of format would duplicate the
    /// effect of every interrupted request.
    pub fn to_downstream_key(&self) -> String {
        let key = format!("{}:{}", self.get_user_id(), self.key);
        if key.len() > MAX_KEY_LENGTH { format!("{:x}", Sha256::digest(key)) } else { key }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_downstream_key(user_id: &str, header: &str) -> String {
        ScopedKey::from_header(User::from_id(user_id).unwrap(), Some(header))
            .unwrap()
            .to_downstream_key()
    }

    #[test]
    fn downstream_key_differs_between_users_and_fits_the_length_limit() {
        assert_eq!(get_downstream_key("ada", "\"k\""), "ada:k");
        let longest_key = "k".repeat(MAX_KEY_LENGTH);
        let [ada, bob] = ["ada", "bob"].map(|user_id| get_downstream_key(user_id, &longest_key));
        assert_ne!(ada, bob);
        assert!(ada.len() <= MAX_KEY_LENGTH);
    }
}
