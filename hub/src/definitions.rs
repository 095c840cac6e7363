//! Changes definitions, for the API and for custom resources alike.

use std::{collections::HashSet, sync::Arc};

use vitals_common::{
    api::{Caller, Source},
    definition::{Definition, Kind, LabelEdit},
    inventory::{Followed, Origin},
    selector::Selector,
};

use crate::{
    cluster::{Batch, Change, ClusterRecord, Op, Outcome, from_inventory},
    mirror::Mirror,
    store::{
        ChangeError, Durability, Store, StoreError,
        edit::{Changed, Edit},
    },
    writer::Writer,
};

/// Each ends all its verdicts in history, and every other write waits meanwhile.
const CLUSTERS_DELETED_AT_ONCE: usize = 2_000;

type Result<T> = std::result::Result<T, ChangeError>;
/// Who makes a change, and by which way.
pub type Author<'a> = (&'a Caller, Source);

#[derive(Clone)]
pub struct Definitions {
    pub store: Store,
    pub mirror: Arc<Mirror>,
    pub writer: Arc<Writer>,
    pub inventory: Option<Followed>,
}

#[derive(Clone, Debug, Default)]
pub struct ApplyOptions {
    pub dry_run: bool,
    /// Deletes the source's Addons and HealthRules that are not among those given.
    pub prune: bool,
    /// Only what it matches is stored or pruned.
    pub selector: Selector,
}

/// Definitions of one kind.
pub enum Which {
    Named(Kind, Vec<String>),
    Selected(Kind, Selector),
}

impl Definitions {
    /// Stores all of `definitions` or none.
    pub async fn apply(
        &self,
        mut definitions: Vec<Definition>,
        by: Author<'_>,
        options: &ApplyOptions,
    ) -> Result<Vec<Changed>> {
        let given = definitions
            .iter()
            .map(|one| (one.kind(), one.metadata.name.clone()));
        let given: HashSet<_> = given.collect();
        definitions.retain(|one| one.is_selected_by(&options.selector));
        // A mistyped selector must not pass for a success.
        if definitions.is_empty() {
            let why = format!("none of the definitions has {}", options.selector);
            return Err(ChangeError::NotFound(why));
        }
        let mut edit = self.begin(by).await?;
        edit.put(definitions).await?;
        if options.prune {
            edit.prune(&options.selector, &given).await?;
        }
        self.finish(edit, options.dry_run).await
    }

    pub async fn label(
        &self,
        which: &Which,
        labels: &LabelEdit,
        by: Author<'_>,
        dry_run: bool,
    ) -> Result<Vec<Changed>> {
        let mut edit = self.begin(by).await?;
        let relabel = |one| labels.apply(one).map_err(ChangeError::Refused);
        let found = which.find(&mut edit).await?;
        edit.put(found.into_iter().map(relabel).collect::<Result<_>>()?)
            .await?;
        self.finish(edit, dry_run).await
    }

    /// Changes the records of `names`, as `by`. With `creates`, an absent one is made first.
    pub async fn change_clusters(
        &self,
        names: Vec<String>,
        (by, creates): (&Caller, bool),
        change: impl Fn(&mut ClusterRecord),
    ) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let mut edit = self.begin((by, Source::Crd)).await?;
        edit.change_clusters(&names, creates, change).await?;
        self.finish(edit, false).await.map(drop)
    }

    /// Where the cluster comes from, if from the inventory that this hub follows.
    pub fn followed_origin<'a>(&self, cluster: &'a ClusterRecord) -> Option<&'a Origin> {
        cluster.origin_in(self.inventory.as_ref())
    }

    /// Deletes all of them or none.
    pub async fn delete(
        &self,
        which: &Which,
        by: Author<'_>,
        dry_run: bool,
    ) -> Result<Vec<Changed>> {
        let mut edit = self.begin(by).await?;
        let found = which.find(&mut edit).await?;
        if found.iter().any(|one| one.kind() == Kind::Cluster) {
            self.remove_clusters(&mut edit, &found, by.1).await?;
        }
        for definition in found {
            edit.remove(definition)?;
        }
        self.finish(edit, dry_run).await
    }

    async fn remove_clusters(
        &self,
        edit: &mut Edit<'_>,
        clusters: &[Definition],
        by: Source,
    ) -> Result<()> {
        if clusters.len() > CLUSTERS_DELETED_AT_ONCE {
            let limit = format!("at most {CLUSTERS_DELETED_AT_ONCE} clusters are deleted at once");
            return Err(ChangeError::Refused(limit));
        }
        let tx = &mut edit.tx;
        let moment = (self.mirror.sync_for(tx).await?).map_err(|_| StoreError::Reloaded)?;
        let (fleet, mut batch) = (
            self.mirror.read(),
            Batch::new(tx.seq, tx.now, tx.head.resumed_at, tx.head.last_event),
        );
        for Definition { metadata, .. } in clusters {
            let change = Change {
                cluster: metadata.name.as_str().into(),
                epoch: None,
                op: Op::Remove { by },
            };
            let stored = fleet.stored(&metadata.name, &moment);
            let origin = stored.and_then(|(record, ..)| self.followed_origin(record));
            if let (Some(origin), Source::Api) = (origin, by) {
                return Err(ChangeError::Refused(from_inventory(&metadata.name, origin)));
            }
            if let Outcome::Refused(why) = batch.step(stored, &change) {
                return Err(ChangeError::Refused(why));
            }
        }
        drop(fleet);
        Ok(tx.save_batch(batch).await.map(drop)?)
    }

    async fn begin<'a>(&'a self, (by, source): Author<'a>) -> Result<Edit<'a>> {
        let tx = self.store.write(Durability::Synced).await?;
        Edit::begin(tx, by, source, self.inventory.as_ref()).await
    }

    async fn finish(&self, edit: Edit<'_>, dry_run: bool) -> Result<Vec<Changed>> {
        let changed = edit.finish(dry_run).await?;
        // The change stands whether or not this works: it only tells agents sooner.
        let _ = self.mirror.sync().await;
        Ok(changed)
    }
}

impl Which {
    pub fn one(kind: Kind, name: &str) -> Self {
        Self::Named(kind, vec![name.to_owned()])
    }

    async fn find(&self, edit: &mut Edit<'_>) -> Result<Vec<Definition>> {
        match self {
            Self::Named(kind, names) => edit.named(*kind, names).await,
            Self::Selected(kind, selector) => edit.selected(*kind, selector).await,
        }
    }
}
