//! The audit log. An entry is stored by the transaction that makes its change, and then logged.

use std::ops::Range;

use serde_json::json;
use vitals_common::{
    Millis,
    api::{Action, AuditEntry},
    definition::{Definition, Kind, Spec},
    timestamp,
};

use super::{
    Conn, Durability, Store, StoreError, Tx,
    edit::Changed,
    sql::{Row, args, json},
};

/// Refusals are kept among so many of the latest entries, so that a stranger cannot fill the disk.
const REFUSALS_KEPT: i64 = 100_000;
/// PostgreSQL ends a transaction that idles while very many are encoded.
const ENTRIES_AT_ONCE: usize = 1024;

pub struct Audited {
    entry: AuditEntry,
    /// The kind of `entry.before`, and since when that had stood.
    replaced: Option<(Kind, Millis)>,
}

/// A definition as it was before it was changed or deleted.
pub struct Replaced {
    pub definition: Definition,
    pub stood: Range<Millis>,
}

pub fn entry(at: Millis, actor: &str, action: &str, object: &str) -> AuditEntry {
    AuditEntry {
        at: timestamp(at),
        actor: actor.to_owned(),
        action: action.to_owned(),
        object: object.to_owned(),
        refused: None,
        changes: Vec::new(),
        before: None,
        after: None,
    }
}

impl Replaced {
    fn read(kind: Kind, row: &Row) -> Result<Self, StoreError> {
        let mut before = row.json::<AuditEntry>(2)?.before.unwrap_or_default();
        let definition = Definition {
            metadata: serde_json::from_value(before["metadata"].take())?,
            spec: Spec::from_json(kind, &before["spec"].to_string())?,
        };
        let stood = row.int(0)?..row.int(1)?;
        Ok(Self { definition, stood })
    }
}

impl Audited {
    pub(super) fn log(&self) {
        let AuditEntry {
            actor,
            action,
            object,
            ..
        } = &self.entry;
        match &self.entry.refused {
            None => tracing::info!(target: "audit", actor, action, object, "changed"),
            Some(why) => {
                tracing::info!(target: "vitals::refusal", actor, action, object, why, "refused")
            }
        }
    }
}

impl Conn {
    /// The latest `limit` in `range` that come before the entry `before`, latest first, with their ids.
    pub async fn audit_entries(
        &mut self,
        range: &Range<Millis>,
        before: i64,
        limit: usize,
    ) -> Result<Vec<(i64, AuditEntry)>, StoreError> {
        let select = format!(
            "SELECT id, body FROM audit WHERE happened_at >= $1 AND happened_at <= $2 AND id < $3 \
             ORDER BY id DESC LIMIT {limit}"
        );
        let rows = self
            .rows(&select, args![range.start, range.end, before])
            .await?;
        rows.iter()
            .map(|row| Ok((row.int(0)?, row.json(1)?)))
            .collect()
    }

    /// Those of `kind` that stood at any time from `from` on, in order.
    pub async fn replaced_since(
        &mut self,
        kind: Kind,
        from: Millis,
    ) -> Result<Vec<Replaced>, StoreError> {
        let select = "SELECT replaced_since, happened_at, body FROM audit \
             WHERE happened_at >= $1 AND replaced = $2 ORDER BY id";
        let rows = self.rows(select, args![from, kind.as_str()]).await?;
        rows.iter().map(|row| Replaced::read(kind, row)).collect()
    }

    /// The Addon of that name as it was when it was last changed or deleted.
    pub(super) async fn last_replaced_addon(
        &mut self,
        name: &str,
    ) -> Result<Option<Replaced>, StoreError> {
        let select = "SELECT replaced_since, happened_at, body FROM audit WHERE replaced = 'Addon' \
             AND body LIKE $1 ORDER BY happened_at DESC, id DESC LIMIT 1";
        // No name holds what LIKE takes for a wildcard, and a quote within a string is escaped.
        let row = self
            .row(select, args![format!(r#"%"object":"Addon {name}"%"#)])
            .await?;
        row.map(|row| Replaced::read(Kind::Addon, &row)).transpose()
    }
}

impl Store {
    /// For what changes nothing in the store.
    pub async fn audit(&self, actor: &str, action: &str, object: &str) -> Result<(), StoreError> {
        let mut tx = self.write(Durability::Synced).await?;
        tx.audit(actor, action, object);
        tx.commit().await.map(drop)
    }
}

impl Tx {
    pub fn audit(&mut self, actor: &str, action: &str, object: &str) {
        self.audit_entry(entry(self.now, actor, action, object));
    }

    pub fn audit_entry(&mut self, entry: AuditEntry) {
        self.audited.push(Audited {
            entry,
            replaced: None,
        });
    }

    /// Under `action`, or else the verb for what became of the definition.
    pub(super) fn audit_change(&mut self, actor: &str, action: Option<&str>, changed: &Changed) {
        let applied = changed.applied();
        let action = match (action, applied.action) {
            (Some(action), _) => action,
            (None, Action::Created) => "create",
            (None, Action::Updated) => "update",
            (None, Action::Deleted) => "delete",
            (None, Action::Unchanged) => return,
        };
        let object = format!("{} {}", applied.kind.as_str(), applied.name);
        let entry = AuditEntry {
            changes: applied.changes,
            before: changed.before.as_ref().map(|before| json!(before)),
            after: changed.after.as_ref().map(|after| json!(after)),
            ..entry(self.now, actor, action, &object)
        };
        let replaced = changed
            .before
            .as_ref()
            .map(|_| (applied.kind, changed.before_since));
        self.audited.push(Audited { entry, replaced });
    }

    pub(super) async fn append_audit(&mut self) -> Result<Vec<Audited>, StoreError> {
        let insert = "INSERT INTO audit (id, happened_at, refused, replaced, replaced_since, body) VALUES {rows}";
        let all = std::mem::take(&mut self.audited);
        for some in all.chunks(ENTRIES_AT_ONCE) {
            let mut rows = Vec::new();
            for Audited { entry, replaced } in some {
                self.head.last_audit += 1;
                let (at, refused) = (
                    entry.at.as_millisecond(),
                    i64::from(entry.refused.is_some()),
                );
                let (kind, since) =
                    replaced.map_or(("", 0), |(kind, since)| (kind.as_str(), since));
                rows.push(args![
                    self.head.last_audit,
                    at,
                    refused,
                    kind,
                    since,
                    json(entry)?
                ]);
            }
            self.bulk(insert, rows).await?;
        }
        Ok(all)
    }

    pub async fn prune_audit(&mut self, horizon: Millis) -> Result<(), StoreError> {
        let last = self.head.last_audit;
        for (delete, bound) in [
            ("DELETE FROM audit WHERE happened_at < $1", horizon),
            (
                "DELETE FROM audit WHERE refused = 1 AND id <= $1",
                last - REFUSALS_KEPT,
            ),
        ] {
            self.run(delete, args![bound]).await?;
        }
        Ok(())
    }
}
