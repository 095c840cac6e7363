//! The CAs that live in the store.

use super::{Conn, StoreError, Tx, sql::args};

/// A CA's certificate and key, in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct AuthorityPem {
    pub certificate: String,
    pub key: String,
}

impl Conn {
    /// Oldest first.
    pub async fn authorities(&mut self) -> Result<Vec<AuthorityPem>, StoreError> {
        let select = "SELECT certificate, private_key FROM authorities ORDER BY seq";
        let rows = self.rows(select, args![]).await?;
        rows.iter()
            .map(|row| {
                Ok(AuthorityPem {
                    certificate: row.text(0)?.into(),
                    key: row.text(1)?.into(),
                })
            })
            .collect()
    }
}

impl Tx {
    pub async fn add_authority(&mut self, pem: &AuthorityPem) -> Result<(), StoreError> {
        self.head.trust_seq = self.seq;
        let values = args![self.seq, &pem.certificate, &pem.key];
        let insert = "INSERT INTO authorities (seq, certificate, private_key) VALUES ($1, $2, $3)";
        self.run(insert, values).await.map(drop)
    }

    /// Drops all but the newest.
    pub async fn retire_authorities(&mut self) -> Result<(), StoreError> {
        self.head.trust_seq = self.seq;
        let delete = "DELETE FROM authorities WHERE seq < (SELECT MAX(seq) FROM authorities)";
        self.run(delete, args![]).await.map(drop)
    }
}
