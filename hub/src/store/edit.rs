//! One transaction that changes definitions, all or none. Every such change passes here, and so
//! here the caller's scope is enforced and the change is audited.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::value::to_raw_value;
use vitals_common::{
    Millis,
    api::{Action, Applied, Caller, Role, Source},
    definition::{
        CLUSTER_LABEL, ClusterSpec, Definition, Kind, SilenceSpec, Spec, describe_changes,
    },
    dependencies::Dependencies,
    inventory::Followed,
    limits::DEFINITIONS_PER_KIND,
    selector::{Labels, Selector},
};

use super::{ChangeError, StoreError, Tx, definitions::DefinitionRecord};
use crate::cluster::{ClusterRecord, check_owner, from_inventory};

type Result<T> = std::result::Result<T, ChangeError>;

/// It reads and writes many rows with each statement, since every other write waits meanwhile.
pub struct Edit<'a> {
    pub tx: Tx,
    by: &'a Caller,
    source: Source,
    inventory: Option<&'a Followed>,
    /// Every definition but the Clusters, as the edit leaves them.
    records: BTreeMap<(Kind, String), DefinitionRecord>,
    /// Of each Addon that was stored, or that the edit makes.
    addon_labels: HashMap<String, Labels>,
    /// Those to be saved.
    clusters: Vec<ClusterRecord>,
    changed: Vec<Changed>,
}

/// What became of one definition.
pub struct Changed {
    pub kind: Kind,
    pub name: String,
    pub action: Action,
    pub before: Option<Definition>,
    /// When `before` was written. A Cluster does not say.
    pub(super) before_since: Millis,
    pub after: Option<Definition>,
}

impl Changed {
    pub(super) fn new(
        before: Option<Definition>,
        after: Option<Definition>,
        is_same: bool,
    ) -> Self {
        let any = after.as_ref().or(before.as_ref());
        Self {
            kind: any.map_or(Kind::Cluster, Definition::kind),
            name: any.map(|any| any.metadata.name.clone()).unwrap_or_default(),
            action: match (&before, &after) {
                (None, _) => Action::Created,
                (_, None) => Action::Deleted,
                _ if is_same => Action::Unchanged,
                _ => Action::Updated,
            },
            before,
            before_since: 0,
            after,
        }
    }

    pub fn applied(&self) -> Applied {
        let both = self.before.as_ref().zip(self.after.as_ref());
        let both = both.filter(|_| self.action == Action::Updated);
        Applied {
            kind: self.kind,
            name: self.name.clone(),
            action: self.action,
            changes: both.map_or_else(Vec::new, |(before, after)| describe_changes(before, after)),
        }
    }
}

impl<'a> Edit<'a> {
    pub async fn begin(
        mut tx: Tx,
        by: &'a Caller,
        source: Source,
        inventory: Option<&'a Followed>,
    ) -> Result<Self> {
        let records = tx.definitions().await?;
        let addons = records.iter().filter(|record| record.kind == Kind::Addon);
        let labels =
            |addon: &DefinitionRecord| (addon.metadata.name.clone(), addon.metadata.labels.clone());
        let key = |record: DefinitionRecord| ((record.kind, record.metadata.name.clone()), record);
        Ok(Self {
            tx,
            by,
            source,
            inventory,
            addon_labels: addons.map(labels).collect(),
            records: records.into_iter().map(key).collect(),
            clusters: Vec::new(),
            changed: Vec::new(),
        })
    }

    /// Each of `names`, once. One outside the caller's scope is answered like one that is absent.
    pub async fn named(&mut self, kind: Kind, names: &[String]) -> Result<Vec<Definition>> {
        self.check_kind(kind)?;
        let mut seen = HashSet::new();
        let names: Vec<_> = names
            .iter()
            .map(String::as_str)
            .filter(|name| seen.insert(*name))
            .collect();
        let clusters = self
            .tx
            .clusters(if kind == Kind::Cluster { &names } else { &[] })
            .await?;
        let (mut found, mut absent) = (Vec::new(), Vec::new());
        for name in names {
            let record = self.records.get(&(kind, name.to_owned()));
            let stored = record.map(DefinitionRecord::definition).transpose()?;
            match stored.or_else(|| clusters.get(name).map(ClusterRecord::definition)) {
                Some(stored) if self.may_write(&stored).is_ok() => found.push(stored),
                _ => absent.push(name),
            }
        }
        if absent.is_empty() {
            return Ok(found);
        }
        let own = if self.by.scope.is_whole() {
            ""
        } else {
            " that you may change"
        };
        let why = format!("there is no {} {}{own}", kind.as_str(), absent.join(" or "));
        Err(ChangeError::NotFound(why))
    }

    /// Those that `selector` matches and the caller may write, by name.
    pub async fn selected(&mut self, kind: Kind, selector: &Selector) -> Result<Vec<Definition>> {
        self.check_kind(kind)?;
        let records = self.records.values().filter(|record| record.kind == kind);
        let mut all = records
            .map(DefinitionRecord::definition)
            .collect::<std::result::Result<Vec<_>, _>>()?;
        if kind == Kind::Cluster {
            all.extend(
                self.tx
                    .all_clusters()
                    .await?
                    .iter()
                    .map(ClusterRecord::definition),
            );
        }
        all.retain(|one| one.is_selected_by(selector) && self.may_write(one).is_ok());
        all.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
        Ok(all)
    }

    /// No two of `definitions` have the same kind and name.
    pub async fn put(&mut self, definitions: Vec<Definition>) -> Result<()> {
        let of_kind = |kind| {
            definitions
                .iter()
                .filter(move |one| one.kind() == kind)
                .map(|one| &one.metadata)
        };
        for addon in of_kind(Kind::Addon) {
            (self.addon_labels.entry(addon.name.clone())).or_insert_with(|| addon.labels.clone());
        }
        for definition in &definitions {
            self.may_write(definition).map_err(ChangeError::Forbidden)?;
            self.check_former_owner(definition).await?;
        }
        let names: Vec<_> = of_kind(Kind::Cluster)
            .map(|cluster| cluster.name.as_str())
            .collect();
        let mut clusters = self.tx.clusters(&names).await?;
        for definition in definitions {
            let changed = match &definition.spec {
                Spec::Cluster(spec) => {
                    let before = clusters.remove(&definition.metadata.name);
                    self.put_cluster(&definition, spec, before)?
                }
                _ => self.put_other(definition)?,
            };
            self.changed.push(changed);
        }
        Ok(())
    }

    /// For the hub's own changes, which no scope limits. With `creates`, an absent one is made first.
    pub async fn change_clusters(
        &mut self,
        names: &[String],
        creates: bool,
        change: impl Fn(&mut ClusterRecord),
    ) -> Result<()> {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let mut stored = self.tx.clusters(&names).await?;
        for name in names {
            let before = stored.remove(name);
            let new = || ClusterRecord::new(name, Source::Api, self.tx.seq, self.tx.now);
            if let Some(mut record) = before.clone().or_else(|| creates.then(new)) {
                change(&mut record);
                let changed = self.save_cluster(before, record);
                self.changed.push(changed);
            }
        }
        Ok(())
    }

    /// Takes what [`Self::named`] or [`Self::selected`] gave. Of a Cluster this is only noted:
    /// the state machine removes it.
    pub fn remove(&mut self, definition: Definition) -> Result<()> {
        let mut changed = Changed::new(Some(definition), None, false);
        if let Some(record) = self.records.remove(&(changed.kind, changed.name.clone())) {
            check_owner(changed.kind, &changed.name, record.source, self.source)
                .map_err(ChangeError::Refused)?;
            changed.before_since = record.changed_at;
        }
        let addon = (changed.kind == Kind::Addon).then(|| changed.name.clone());
        self.changed.push(changed);
        addon.map_or(Ok(()), |addon| self.end_own_silences_of(&addon))
    }

    /// Removes the Addons and HealthRules of this source that `selector` matches, but for `kept`.
    /// Silences are made by whoever is on call, and are in no file.
    pub async fn prune(
        &mut self,
        selector: &Selector,
        kept: &HashSet<(Kind, String)>,
    ) -> Result<()> {
        for kind in [Kind::Addon, Kind::HealthRule] {
            if self.check_kind(kind).is_err() {
                continue;
            }
            for definition in self.selected(kind, selector).await? {
                let key = (kind, definition.metadata.name.clone());
                let is_own = self
                    .records
                    .get(&key)
                    .is_some_and(|record| record.source == self.source);
                if is_own && !kept.contains(&key) {
                    self.remove(definition)?;
                }
            }
        }
        Ok(())
    }

    pub async fn finish(mut self, dry_run: bool) -> Result<Vec<Changed>> {
        self.check_totals()?;
        if dry_run {
            return Ok(self.changed);
        }
        let (mut saved, mut removed) = (BTreeMap::new(), Vec::new());
        for changed in &self.changed {
            self.tx.audit_change(&self.by.name, None, changed);
            let key = (changed.kind, changed.name.clone());
            match changed.action {
                Action::Deleted if changed.kind != Kind::Cluster => removed.push(key),
                Action::Created | Action::Updated => saved.extend(self.records.get_key_value(&key)),
                _ => {}
            }
        }
        self.tx.save_clusters(self.clusters).await?;
        self.tx
            .save_definitions(saved.into_values().collect())
            .await?;
        self.tx.remove_definitions(&removed).await?;
        self.tx.commit().await?;
        Ok(self.changed)
    }

    fn put_other(&mut self, definition: Definition) -> Result<Changed> {
        let (kind, name, now) = (
            definition.kind(),
            definition.metadata.name.clone(),
            self.tx.now,
        );
        let stored = self.records.remove(&(kind, name.clone()));
        let before = stored
            .as_ref()
            .map(DefinitionRecord::definition)
            .transpose()?;
        if before
            .as_ref()
            .is_some_and(|before| self.may_write(before).is_err())
        {
            return Err(taken(kind, &name));
        }
        let mut record = DefinitionRecord {
            kind,
            metadata: definition.metadata.clone(),
            spec: to_raw_value(&definition.spec).map_err(StoreError::from)?,
            source: self.source,
            created_seq: self.tx.seq,
            changed_at: now,
            created_at: now,
            created_by: self.by.name.clone(),
        };
        let (mut is_same, mut before_since) = (false, 0);
        if let Some(stored) = stored {
            check_owner(kind, &name, stored.source, self.source).map_err(ChangeError::Refused)?;
            is_same = (&stored.metadata, stored.spec.get(), stored.source)
                == (&record.metadata, record.spec.get(), record.source);
            (record.created_seq, record.created_at) = (stored.created_seq, stored.created_at);
            (record.created_by, before_since) = (stored.created_by, stored.changed_at);
        }
        self.records.insert((kind, name), record);
        Ok(Changed {
            before_since,
            ..Changed::new(before, Some(definition), is_same)
        })
    }

    fn put_cluster(
        &mut self,
        definition: &Definition,
        spec: &ClusterSpec,
        before: Option<ClusterRecord>,
    ) -> Result<Changed> {
        let (name, source) = (&definition.metadata.name, self.source);
        let new = || ClusterRecord::new(name, source, self.tx.seq, self.tx.now);
        let mut record = before.clone().unwrap_or_else(new);
        check_owner(Kind::Cluster, name, record.source, source).map_err(ChangeError::Refused)?;
        let mut labels = definition.metadata.labels.clone();
        labels.remove(CLUSTER_LABEL);
        match record.origin_in(self.inventory) {
            None => {
                record.labels = labels;
                record.leave_inventory();
            }
            // GitOps tools put labels of their own on a custom resource, so those cannot be refused.
            Some(_) if source == Source::Crd || labels.is_empty() || labels == record.labels => {}
            Some(origin) => return Err(ChangeError::Refused(from_inventory(name, origin))),
        }
        (record.spec, record.source) = (spec.clone(), source);
        Ok(self.save_cluster(before, record))
    }

    fn save_cluster(&mut self, before: Option<ClusterRecord>, record: ClusterRecord) -> Changed {
        let is_same = before.as_ref() == Some(&record);
        let changed = Changed::new(
            before.map(|before| before.definition()),
            Some(record.definition()),
            is_same,
        );
        self.clusters.extend((!is_same).then_some(record));
        changed
    }

    /// A new Addon takes over the history of a deleted one of its name.
    async fn check_former_owner(&mut self, definition: &Definition) -> Result<()> {
        let (key, scope) = (
            (definition.kind(), definition.metadata.name.clone()),
            &self.by.scope.addons,
        );
        if key.0 != Kind::Addon || scope.is_empty() || self.records.contains_key(&key) {
            return Ok(());
        }
        match self.tx.last_replaced_addon(&key.1).await? {
            Some(former) if !former.definition.is_selected_by(scope) => Err(taken(key.0, &key.1)),
            _ => Ok(()),
        }
    }

    /// Otherwise they would be nobody's, and would hold for the next team to use that name.
    fn end_own_silences_of(&mut self, addon: &str) -> Result<()> {
        if self.by.scope.addons.is_empty() {
            return Ok(());
        }
        let records = self.records.values();
        let silences =
            records.filter(|record| record.kind == Kind::Silence && record.source == self.source);
        for stored in silences
            .map(DefinitionRecord::definition)
            .collect::<Vec<_>>()
        {
            let stored = stored?;
            let mut trimmed = stored.clone();
            let Spec::Silence(SilenceSpec {
                addons: Some(names),
                ..
            }) = &mut trimmed.spec
            else {
                continue;
            };
            names.retain(|name| name != addon);
            match names.is_empty() {
                _ if trimmed == stored || self.may_write(&stored).is_err() => {}
                true => self.remove(stored)?,
                false => {
                    let changed = self.put_other(trimmed)?;
                    self.changed.push(changed);
                }
            }
        }
        Ok(())
    }

    fn may_write(&self, definition: &Definition) -> std::result::Result<(), String> {
        self.by
            .may_write(definition, |addon| self.addon_labels.get(addon))
    }

    fn check_kind(&self, kind: Kind) -> Result<()> {
        match self.by.role == Role::Admin || matches!(kind, Kind::Addon | Kind::Silence) {
            true => Ok(()),
            false => Err(ChangeError::Forbidden(format!(
                "only an admin writes a {}",
                kind.as_str()
            ))),
        }
    }

    fn check_totals(&self) -> Result<()> {
        for kind in Kind::ALL {
            if self.records.keys().filter(|key| key.0 == kind).count() > DEFINITIONS_PER_KIND {
                let limit = format!(
                    "a hub holds at most {DEFINITIONS_PER_KIND} {}s",
                    kind.as_str()
                );
                return Err(ChangeError::Refused(limit));
            }
        }
        if !self
            .changed
            .iter()
            .any(|one| one.kind == Kind::Addon && one.after.is_some())
        {
            return Ok(());
        }
        let mut addons = Vec::new();
        for record in self
            .records
            .values()
            .filter(|record| record.kind == Kind::Addon)
        {
            if let Spec::Addon(spec) = record.definition()?.spec {
                addons.push((record.metadata.name.as_str(), spec.depends_on));
            }
        }
        let checked = Dependencies::new(addons.iter().map(|(name, on)| (*name, &on[..]))).check();
        checked.map_err(|mut cycle| {
            for name in &mut cycle.0 {
                if !self
                    .by
                    .scope
                    .has_addon(name, |addon| self.addon_labels.get(addon))
                {
                    *name = "(another team's)".into();
                }
            }
            ChangeError::Refused(cycle.to_string())
        })
    }
}

fn taken(kind: Kind, name: &str) -> ChangeError {
    let kind = kind.as_str();
    ChangeError::Forbidden(format!(
        "{kind} {name}: that name is or was taken outside your scope"
    ))
}
