//! Changes definitions, for the API and for custom resources alike, and audits each change.

use std::sync::Arc;

use vitals_common::{
    api::{Action, Applied, Source},
    definition::{Definition, Kind},
};

use crate::{
    audit,
    cluster::{Change, Op, Outcome},
    mirror::Mirror,
    store::{ChangeError, Store, StoreError, definitions::ApplyOptions},
    writer::Writer,
};

#[derive(Clone)]
pub struct Definitions {
    pub store: Store,
    pub mirror: Arc<Mirror>,
    pub writer: Arc<Writer>,
}

impl Definitions {
    /// Stores all of `definitions` or none.
    pub async fn apply(
        &self,
        definitions: &[Definition],
        (actor, source): (&str, Source),
        options: ApplyOptions,
    ) -> Result<Vec<Applied>, ChangeError> {
        let applied = self
            .store
            .apply(definitions, (actor, source), options)
            .await?;
        if !options.dry_run {
            self.announce(actor, &applied).await;
        }
        Ok(applied)
    }

    pub async fn delete(
        &self,
        kind: Kind,
        name: &str,
        (actor, source): (&str, Source),
    ) -> Result<Applied, ChangeError> {
        let existed = match kind {
            Kind::Cluster => self.delete_cluster(name, source).await?,
            _ => self.store.delete(kind, name, source).await?,
        };
        if !existed {
            let absent = format!("there is no {} {name}", kind.as_str());
            return Err(ChangeError::NotFound(absent));
        }
        let deleted = Applied {
            kind,
            name: name.to_owned(),
            action: Action::Deleted,
        };
        self.announce(actor, std::slice::from_ref(&deleted)).await;
        Ok(deleted)
    }

    /// Through the writer, since it ends each of the cluster's verdicts in history.
    async fn delete_cluster(&self, name: &str, by: Source) -> Result<bool, ChangeError> {
        let change = Change {
            cluster: name.into(),
            epoch: None,
            op: Op::Remove { by },
        };
        match self.writer.write(change).await {
            Ok(Outcome::Done { .. }) => Ok(true),
            Ok(Outcome::Superseded) => Ok(false),
            Ok(Outcome::Refused(why)) => Err(ChangeError::Refused(why)),
            Err(_) => Err(StoreError::Timeout.into()),
        }
    }

    async fn announce(&self, actor: &str, applied: &[Applied]) {
        for Applied { kind, name, action } in applied {
            let verb = match action {
                Action::Created => "create",
                Action::Updated => "update",
                Action::Deleted => "delete",
                Action::Unchanged => continue,
            };
            audit::record(actor, verb, &format!("{} {name}", kind.as_str()));
        }
        // The change stands whether or not this works: it only tells agents sooner.
        let _ = self.mirror.sync().await;
    }
}
